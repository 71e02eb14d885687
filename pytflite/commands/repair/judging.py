"""What the changes gain on the samples that were held out, and what they cost."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from pytflite.commands.repair.attribution import attribute
from pytflite.commands.repair.plan import Change, Plan, combined
from pytflite.commands.repair.records import (
    BeforeAfter,
    LayerError,
    MadeChange,
    OutputQuality,
    Parameters,
    RescaledEnd,
    SignatureRepair,
)
from pytflite.commands.repair.running import Runner
from pytflite.commands.repair.samples import Example
from pytflite.commands.repair.scoring import Score, sqnr_of
from pytflite.commands.repair.trials import Trials
from pytflite.commands.repair.work import work_by_type
from pytflite.format.entry_points import EntryPoint
from pytflite.format.enums import TensorType as T
from pytflite.format.records import Model

_LEAST_GAIN = 1.0  # dB, below which a new file is not worth having
_NOTICEABLE = 0.5  # dB
_TOLERATED_LOSS = 0.5  # dB of the worst output, for a gain in the others


def judge(
    trials: Trials, point: EntryPoint, changes: list[Change], held_out: Sequence[Example]
) -> tuple[Model, SignatureRepair]:
    """The model to keep, which is the old one unless the changes surely help."""
    old, plan, notes = trials.network.model, combined(changes), []
    new = trials.build(plan).model
    before = trials.score_of(old, held_out)
    after = trials.score_of(new, held_out) if trials.runs(plan) else before
    is_better = after.sqnr >= before.sqnr + _LEAST_GAIN
    is_better &= after.worst >= before.worst - _TOLERATED_LOSS
    if is_better and not after.is_surely_above(before):
        is_better = False
        notes.append(
            f"Changes gained {after.sqnr - before.sqnr:.1f} dB, but on so few of the "
            f"{len(held_out)} held-out samples that it may be chance. More samples would tell."
        )
    layers = _layer_errors(trials, Plan(), held_out)
    if not is_better:
        new, after, plan = old, before, Plan()
    shares = [_shares_of_work(trials, model, held_out[0]) for model in (old, new)]
    return new, SignatureRepair(
        signature=point.signature,
        searched_samples=len(trials.examples),
        held_out_samples=len(held_out),
        sqnr=BeforeAfter(before.worst, after.worst),
        outputs=list(_outputs(trials, before, after)),
        changes=list(_gains(trials, changes, held_out, before, after)) if is_better else [],
        rescaled=list(_rescaled(trials, point, plan)),
        float_share=BeforeAfter(*(share[T.FLOAT32] for share in shares)),
        int16_share=BeforeAfter(*(share[T.INT16] for share in shares)),
        layers=BeforeAfter(layers, _layer_errors(trials, plan, held_out) if is_better else layers),
        notes=notes,
    )


def _gains(
    trials: Trials, changes: list[Change], held_out: Sequence[Example], before: Score, after: Score
) -> Iterator[MadeChange]:
    """What is lost without each. Added up in turn, one fault would hide what mends another."""

    @cache
    def sqnr_with(*made: Change) -> float:
        if not trials.runs(plan := combined(made)):
            return before.sqnr
        return trials.score_of(trials.build(plan).model, held_out).sqnr

    # Building keeps the specification even with no change, and that may be the remedy.
    if (gain := sqnr_with() - before.sqnr) >= _NOTICEABLE:
        yield MadeChange("constraints", [], gain)
    for change in changes:
        gain = after.sqnr - sqnr_with(*(other for other in changes if other is not change))
        yield MadeChange(change.remedy, sorted(layer.node for layer in change.layers), gain)


def _outputs(trials: Trials, before: Score, after: Score) -> Iterator[OutputQuality]:
    for at, part in enumerate(trials.parts):
        sqnrs = [sqnr_of(float(score.errors[at])) for score in (before, after)]
        shares = [float(score.agreement[:, at].mean()) for score in (before, after)]
        agreement = None if np.isnan(shares).any() else BeforeAfter(*shares)
        yield OutputQuality(part.name, BeforeAfter(*sqnrs), agreement)


def _rescaled(trials: Trials, point: EntryPoint, plan: Plan) -> Iterator[RescaledEnd]:
    for name, index in (*point.inputs.items(), *point.outputs.items()):
        if index in plan.ends:
            forms = trials.network.form(index), plan.ends[index]
            parameters = (Parameters(*form.affine) for form in forms if form.affine)
            is_input = index in trials.network.inputs
            yield RescaledEnd("input" if is_input else "output", name, *parameters)


def _shares_of_work(trials: Trials, model: Model, example: Example) -> dict[T, float]:
    runner = Runner(model, replace(trials.options, invokes=1))
    runner.run(example.inputs)
    work = work_by_type(runner.subgraph)
    return {type_: work[type_] / max(work.total(), 1) for type_ in (T.FLOAT32, T.INT16)}


def _layer_errors(trials: Trials, plan: Plan, held_out: Sequence[Example]) -> list[LayerError]:
    errors, tensors = attribute(trials, plan, held_out), trials.network.tensors
    total = sum(errors.values()) or 1
    return [
        LayerError(
            [layer.node for layer in run],
            run[0].operator.op,
            tensors[run[0].operator.outputs[0]].name,
            sqnr_of(error),
            error / total,
        )
        for run, error in errors.items()
    ]

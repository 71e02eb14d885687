"""Turns a finished measurement into its result, and refuses a pass that rests on too little."""

import math
from collections.abc import Sequence

from pytflite.commands.compare.feeding import Feeder
from pytflite.commands.compare.measuring import causes
from pytflite.commands.compare.measuring.measurement import Measurement
from pytflite.commands.compare.measuring.native_faults import native_fault
from pytflite.commands.compare.measuring.pair_measurement import PairMeasurement
from pytflite.commands.compare.records import Comparison, Coverage, Layer
from pytflite.commands.compare.sides.side import INPUT, Side
from pytflite.errors import BadValueError
from pytflite.render.text import counted

_RANKED = 5
_ARRAYS_NAMED = 3


def result_of(done: Measurement, feeder: Feeder) -> Comparison:
    thresholds, measured = done.thresholds, done.measured_pairs
    if not done.failure:
        _require_evidence(done)
    if passed := done.passes():
        _require_known_arrays(done)
    excuses = done.excuses()
    shown = sorted(filter(_is_worth_a_row, measured.values()), key=lambda m: m.first_seen)
    faults = {m: m.fault(thresholds.allow_rearranged) for m in shown}
    faulty = [m for m in shown if faults[m] and m.pair.subject not in excuses]
    first = min(faulty, key=_precedence, default=None)
    poor = [m for m in shown if m.own and m.own_sqnr < causes.POOR_SQNR]
    explained = {first, *sorted(poor, key=lambda m: m.own_sqnr)[:_RANKED]}
    layers = {}
    for node in shown:
        tensor, found = node.pair.subject, list(causes.range_causes(node))
        if node in explained:
            found += causes.node_causes(done.reference, done.subject, tensor, measured)
        layers[node] = node.layer(faults[node], excuses.get(tensor), found)
    coverage = Coverage(
        signature=done.subject.signature,
        passed=passed,
        samples=done.samples,
        unreadable_samples=feeder.unreadable,
        is_made_up=feeder.is_made_up,
        tensors=len(layers),
        uncompared_outputs=tuple(
            n for s, n in done.subject.output_names.items() if s not in measured
        ),
    )
    gates = [
        *dict.fromkeys(m.rule.text for m in shown),
        *["outputs only"] * thresholds.outputs_only,
    ]
    return Comparison(
        reference=done.reference.label,
        subject=done.subject.label,
        samples=done.samples,
        gate="; ".join(gates),
        passed=passed,
        first_divergence=layers[first] if first else None,
        failure=done.failure,
        layers=list(layers.values()),
        worst=worst_layers(list(layers.values())),
        unpaired=list(done.unpaired()) if done.samples else [],
        coverage=[coverage],
        collapse=causes.find_collapse(done.subject, measured) if done.is_lossy else None,
        native_fault=_native_fault(done, first) if first else None,
    )


def worst_layers(layers: Sequence[Layer]) -> list[Layer]:
    has_own = any(layer.own_error for layer in layers)

    def sqnr(layer: Layer) -> float:
        metrics = layer.own_error if has_own and layer.op != INPUT else layer.error
        return math.inf if metrics is None or metrics.sqnr is None else metrics.sqnr

    return sorted((layer for layer in layers if sqnr(layer) < math.inf), key=sqnr)[:_RANKED]


def _native_fault(done: Measurement, first: PairMeasurement) -> str | None:
    pair = first.pair
    return native_fault(done.subject, pair.subject) or native_fault(done.reference, pair.reference)


def _require_evidence(done: Measurement) -> None:
    """Some value that a side computed must have been held to the gate."""
    reference, subject, thresholds = done.reference, done.subject, done.thresholds
    results = [m for s, m in done.measured_pairs.items() if s.op != INPUT or m.output is not None]
    if not results:
        misfits = [f"; {a.name!r}: {g.reason}" for a, g in done.gaps.items() if g.kind == "misfit"]
        raise BadValueError(
            f"nothing could be paired: {reference.label} gives {_ends(reference)}, and "
            f"{subject.label} gives {_ends(subject)}{''.join(misfits[:1])}"
        )
    if not any(m.total.values or m.is_misshapen for m in results):
        raise BadValueError("nothing was compared, as every paired tensor is empty")
    if thresholds.outputs_only and all(m.output is None for m in results):
        raise BadValueError(f"--outputs-only leaves nothing, as {reference.label} has no output")
    gated = [m for m in results if m.output is not None or not thresholds.outputs_only]
    if all(thresholds.ignores(m.pair.subject, m.pair.reference) for m in gated):
        raise BadValueError("--ignore leaves nothing to compare")


def _require_known_arrays(done: Measurement) -> None:
    """Labels may lie beside a recording, but most of it must have been compared."""
    thresholds, measured = done.thresholds, done.measured_pairs
    gaps = {array: gap for array, gap in done.gaps.items() if gap.kind != "harmless"}
    left = {a: gap.reason for a, gap in gaps.items() if not thresholds.ignores(a)}
    if not done.subject.is_model:
        others = [
            s for s in done.subject.tensors if s not in measured and not thresholds.ignores(s)
        ]
        left |= dict.fromkeys(others, "the other side has no such array")
    has_misfit = any(gaps[array].kind == "misfit" for array in left if array in gaps)
    if thresholds.outputs_only or not (has_misfit or len(left) > len(measured)):
        return
    named = [f"{array.name!r}: {reason}" for array, reason in list(left.items())[:_ARRAYS_NAMED]]
    raise BadValueError(
        f"there is no verdict, as {counted(len(left), 'array')} could not be compared, against "
        f"{len(measured):,} that could ({'; '.join(named)}). Record each tensor under the "
        "name of its layer or as t12 for tensor 12, or leave arrays out with --ignore NAME or "
        "--outputs-only"
    )


def _ends(side: Side) -> dict[str, list[int]]:
    return {name: list(tensor.record.shape) for name, tensor in side.outputs.items()}


def _is_worth_a_row(measured: PairMeasurement) -> bool:
    """An input that both sides got alike is not."""
    if measured.pair.subject.op != INPUT or measured.output is not None or measured.problem():
        return True
    return bool(measured.total.differing or measured.total.metrics().max_steps)


def _precedence(measured: PairMeasurement) -> tuple[bool, int]:
    """Wrong values come before right ones in the wrong place."""
    time = measured.first_seen if measured.first_fault is None else measured.first_fault
    return measured.problem() is None, time

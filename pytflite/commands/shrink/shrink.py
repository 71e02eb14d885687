"""Writes a model that gives the same answers in less RAM and flash on TFLite Micro."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pytflite.commands.shrink import proof
from pytflite.commands.shrink.flash import dropped_parts, for_the_device
from pytflite.files import FilePath, write_whole
from pytflite.format.containers.opening import model_bytes
from pytflite.format.offline_plan import OFFLINE_PLAN
from pytflite.format.reader import load_model
from pytflite.format.records import Model
from pytflite.format.writer import require_writable, write_model
from pytflite.interpreter.custom import OpsSource
from pytflite.interpreter.options import run_options
from pytflite.micro.arena import size_arena
from pytflite.micro.offline_planner import with_packed_head
from pytflite.micro.overlaps import harmful_overlaps
from pytflite.micro.plan import plan_head
from pytflite.micro.targets import ARENA_TARGETS, Target, target_named
from pytflite.runtime.entry import ModelSource
from pytflite.runtime.planner import most_alive
from pytflite.runtime.support import is_accelerator_program
from pytflite.runtime.wiring import require_sound_indices

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Change:
    before: int
    after: int


@dataclass(frozen=True)
class RamSaving:
    target: str
    head_bytes: Change
    lower_bound_bytes: int  # of the head, if no two buffers share bytes while both are in use
    arena_bytes: Change | None  # None where it depends on the device


@dataclass(frozen=True)
class Shrunk:
    model: str
    file_bytes: Change
    ram: list[RamSaving]
    plan: str  # "new", "kept" or "none"
    dropped: list[str]
    invokes_compared: int  # 0 if pytflite cannot run the model on random inputs
    unknown_operators: list[str]  # with any, `arena_bytes` is a lower bound


def shrink(
    model: ModelSource,
    *,
    output: FilePath,
    target: str | None = None,
    custom_ops: OpsSource | None = None,
) -> Shrunk:
    """Write the smaller model to `output`, once it is shown to compute the same.

    It is right on every build. Its plan is made for `target` or, with none, for the reference
    kernels first and then for each processor.
    """
    names = ARENA_TARGETS if target is None else [target]
    targets = [target_named(name, ARENA_TARGETS) for name in names]
    options = run_options(targets[0].profile.name, "numpy", custom_ops=custom_ops)
    with write_whole(output, ".tflite", inputs=[model, custom_ops]) as file:
        original = load_model(given := model_bytes(model))
        require_sound_indices(original)
        require_writable(original)
        plan, planned = _best_plan(for_the_device(original), targets)
        smaller = load_model(content := write_model(planned))
        proof.require_same_program(original, smaller)
        proof.require_sound_plan(smaller)
        invokes = proof.require_same_answers(original, smaller, options)
        ram = [_saving(original, smaller, each) for each in targets]
        build = targets[-1].build
        unknown = size_arena(smaller, build).unknown_operators if build else []
        file.write(content)
    dropped = list(dropped_parts(original, smaller))
    return Shrunk(
        str(output), Change(len(given), len(content)), ram, plan, dropped, invokes, unknown
    )


def _best_plan(model: Model, targets: Sequence[Target]) -> tuple[str, Model]:
    builds, unplanned = [target.scratch_rules for target in targets], replace(model, metadata={})
    if _depends_on_offsets(model):
        return "kept" if OFFLINE_PLAN in model.metadata else "none", model
    choices = {"none": unplanned}  # the first of equals wins, and a plan costs flash
    if OFFLINE_PLAN in model.metadata:
        if any(harmful_overlaps(model, plan_head(model))):
            log.warning("the model's own plan overwrites tensors that are in use, and is dropped")
        else:
            choices["kept"] = model
    choices["new"] = with_packed_head(unplanned, builds)

    def cost(choice: tuple[str, Model]) -> tuple[int, int]:
        first, *others = (_ram(choice[1], target) for target in targets)
        return first, sum(others)

    return min(choices.items(), key=cost)


def _depends_on_offsets(model: Model) -> bool:
    """An accelerator's commands hold offsets, and CIRCULAR_BUFFER keeps state in its output."""
    return any(
        is_accelerator_program(operator)
        or (
            operator.op == "CIRCULAR_BUFFER"
            and not all(subgraph.tensors[index].is_variable for index in operator.outputs)
        )
        for subgraph in model.subgraphs
        for operator in subgraph.operators
    )


def _ram(model: Model, target: Target) -> int:
    return size_arena(model, target.build).size if target.build else plan_head(model).size


def _saving(original: Model, smaller: Model, target: Target) -> RamSaving:
    before, after = (plan_head(model, target.scratch_rules) for model in (original, smaller))
    bound = min(most_alive([block.request for block in after.blocks]), after.size)
    arena = Change(_ram(original, target), _ram(smaller, target)) if target.build else None
    return RamSaving(target.name, Change(before.size, after.size), bound, arena)

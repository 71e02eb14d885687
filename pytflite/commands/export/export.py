"""Writes the C++ sources that put a model into firmware, and that test it there."""

import logging
from dataclasses import dataclass
from pathlib import Path

from pytflite.commands.check.check import Finding, check
from pytflite.commands.check.rules import RULES
from pytflite.commands.export.sources import Firmware, c_name, render_sources
from pytflite.commands.export.vectors import make_vectors
from pytflite.errors import BadValueError, UnsupportedError
from pytflite.files import FilePath, Outputs
from pytflite.format.containers.opening import model_bytes
from pytflite.inputs.request import Inputs, files_of
from pytflite.interpreter.custom import OpsSource
from pytflite.interpreter.options import run_options
from pytflite.micro.arena import size_arena, size_for_speed
from pytflite.micro.plan import plan_head
from pytflite.micro.targets import MICRO_TARGETS, target_named
from pytflite.numerics.profile import profile_named
from pytflite.runtime.entry import Entry, ModelSource

log = logging.getLogger(__name__)

# Besides the rules that are TFLite Micro's alone. It takes stored shapes on trust.
_FAIL_ON_THE_DEVICE = ("micro-variant", "stored-shape")


@dataclass(frozen=True)
class Exported:
    files: list[str]
    namespace: str
    target: str
    numerics: str  # of the vectors' outputs
    model_bytes: int
    arena_bytes: int
    arena_bytes_for_speed: int  # with KERNELS_OPTIMIZED_FOR_SPEED
    is_lower_bound: bool  # the target is no processor, or some operators are unknown
    unknown_operators: list[str]
    vectors: int


def export(
    model: ModelSource,
    inputs: Inputs | None = None,
    *,
    target: str,
    output: FilePath,
    name: str | None = None,
    vectors: int | None = None,
    numerics: str | None = None,
    custom_ops: OpsSource | None = None,
) -> Exported:
    """Write the sources to the folder `output`. `name` starts their names, and is the model's.

    `numerics` replaces the target's, for a build with other arithmetic.
    """
    device = target_named(target, MICRO_TARGETS)
    profile = profile_named(numerics or device.profile.name)
    if profile.runtime != "micro":
        raise BadValueError(f"{profile.name!r} is not the numerics of a build of TFLite Micro")
    if vectors is not None and vectors < 1:
        raise BadValueError(f"--vectors must be 1 or more, not {vectors}")
    inputs, content = inputs or Inputs(), model_bytes(model)
    name = c_name(name or ("model" if isinstance(model, bytes) else Path(model).stem))
    with Outputs(inputs=[model, custom_ops, *files_of(inputs)]) as outputs:
        folder = outputs.folder(output)
        faults = _require_micro_runs(content, target, custom_ops)
        entry = Entry.open(content, run_options(profile.name, "numpy", custom_ops=custom_ops))
        record = entry.graph.model
        arena = size_arena(record, device.build) if device.build else None
        size = arena.size if arena else plan_head(record).size
        unknown = arena.unknown_operators if arena else []
        is_bound = bool(unknown) or not arena
        for_speed = size_for_speed(record, device.build) if device.build else size
        made = make_vectors(entry, inputs, vectors)
        firmware = Firmware(
            name, target, profile.name, content, record, size, for_speed, is_bound, made
        )
        files = [str(folder.write(file, text.encode())) for file, text in render_sources(firmware)]
    if faults:
        rules = ", ".join(dict.fromkeys(fault.rule for fault in faults))
        log.warning("the model fails `pytflite check --target %s`, on %s", target, rules)
    return Exported(
        files=files,
        namespace=f"{name}_tflite",
        target=target,
        numerics=profile.name,
        model_bytes=len(content),
        arena_bytes=size,
        arena_bytes_for_speed=for_speed,
        is_lower_bound=is_bound,
        unknown_operators=unknown,
        vectors=len(made),
    )


def _require_micro_runs(content: bytes, target: str, custom_ops: OpsSource | None) -> list[Finding]:
    """Gives `check`'s other errors, which are the model's own on every runtime."""
    errors = check(content, target=target, custom_ops=custom_ops).errors
    for error in errors:
        if RULES[error.rule].target == "micro" or error.rule in _FAIL_ON_THE_DEVICE:
            where = "" if error.node is None else f"node {error.node}: "
            raise UnsupportedError(
                f"the model would not run correctly on the device: {where}{error.message}. "
                f"`pytflite check --target {target}` lists every fault, with its remedy"
            )
    return errors

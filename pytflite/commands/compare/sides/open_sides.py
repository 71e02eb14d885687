"""From what the user names to the two sides."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from numpy.typing import ArrayLike

from pytflite.commands.compare.sides.native_child import NATIVE_RUNTIMES
from pytflite.commands.compare.sides.native_side import NativeSide
from pytflite.commands.compare.sides.onnx_side import OnnxSide
from pytflite.commands.compare.sides.recorded_sides import ArraysSide, TraceSide
from pytflite.commands.compare.sides.side import Side, labelling_errors
from pytflite.commands.compare.sides.tflite_side import InterpretedSide
from pytflite.commands.debug.trace.manifest import load_trace
from pytflite.commands.debug.trace.records import Trace
from pytflite.errors import BadTypeError, BadValueError
from pytflite.format.reader import read_file
from pytflite.inputs.readers.numpy_files import read_npy, read_npz
from pytflite.inputs.readers.trace_files import read_manifest
from pytflite.numerics.profile import numerics_names, profile_named
from pytflite.runtime.entry import Entry, ModelSource
from pytflite.runtime.options import RunOptions

RUNTIMES = (*numerics_names(), *NATIVE_RUNTIMES)

SideSource = ModelSource | Trace | Mapping[str, ArrayLike]


def open_sides(a: SideSource, b: SideSource, options: RunOptions) -> tuple[Side, Side]:
    """The reference, then the subject. A is the reference, unless B is nearer to the original."""
    sources = (a, b)
    others = [_open_other(source, options.threads) for source in sources]
    signature = options.signature
    if signature is None:  # a model is run where its trace began
        signature = next((side.signature for side in others if side and side.subgraph), None)
    first, second = (
        side or _open_model(source, signature, options)
        for side, source in zip(others, sources, strict=True)
    )
    return (second, first) if _remoteness(second) < _remoteness(first) else (first, second)


def _remoteness(side: Side) -> tuple[object, ...]:
    width, is_reduced = side.precision
    return side.is_model, side.is_tflite, is_reduced, width == 1, isinstance(side, InterpretedSide)


def _open_other(source: SideSource, threads: int) -> Side | None:
    """Any side but a .tflite model."""
    if isinstance(source, Trace):
        return TraceSide(str(source.path), source)
    if isinstance(source, Mapping):
        return ArraysSide("the given arrays", None, source)
    if isinstance(source, bytes):
        return None
    if not isinstance(source, str | os.PathLike):
        raise BadTypeError(
            "a side is a path, a model's bytes, a trace or a dict of arrays, "
            f"not {type(source).__name__}"
        )
    path, runtime = _split(os.fspath(source))
    suffix = Path(path).suffix.lower()
    if suffix not in (".npz", ".npy", ".onnx"):
        return None
    if runtime:
        raise BadValueError(f"@{runtime} runs a .tflite model, which {path!r} is not")
    if suffix == ".onnx":
        return OnnxSide(path, path, threads)
    if suffix == ".npy":
        return ArraysSide(path, path, {Path(path).stem: read_npy(path)})
    is_trace = read_manifest(Path(path)) is not None
    return TraceSide(path, load_trace(path)) if is_trace else ArraysSide(path, path, read_npz(path))


def _open_model(source: SideSource, signature: str | None, options: RunOptions) -> Side:
    path = runtime = None
    if isinstance(source, str | os.PathLike):
        path, runtime = _split(os.fspath(source))
        source = read_file(path)
    assert isinstance(source, bytes)
    content = source
    label = f"{path or 'the given model'}@{runtime or options.profile.name}"

    def open_entry(numerics: str | None) -> Entry:
        profile = profile_named(numerics) if numerics else options.profile
        return Entry.open(content, replace(options, profile=profile, signature=signature))

    with labelling_errors(label):
        if runtime and runtime in NATIVE_RUNTIMES:
            return NativeSide(label, path, content, signature, runtime, options.threads, open_entry)
        return InterpretedSide(label, path, content, open_entry(runtime))


def _split(argument: str) -> tuple[str, str | None]:
    """A path may hold "@" too, so a file of the whole name comes first."""
    path, _, runtime = argument.rpartition("@")
    if not path or os.path.lexists(argument):
        return argument, None
    if runtime in RUNTIMES:
        return path, runtime
    if os.path.isfile(path):  # noqa: PTH113  (Path.is_file raises on a long name)
        raise BadValueError(f"there is no runtime {runtime!r}: use one of {', '.join(RUNTIMES)}")
    return argument, None

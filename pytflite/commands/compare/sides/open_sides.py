"""From what the user names to the two sides."""

import os
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from numpy.typing import ArrayLike

from pytflite.commands.compare.sides.native_child import NATIVE_RUNTIMES
from pytflite.commands.compare.sides.native_side import NativeSide
from pytflite.commands.compare.sides.onnx_side import OnnxSide
from pytflite.commands.compare.sides.recorded_sides import ArraysSide, TraceSide
from pytflite.commands.compare.sides.serial_log.side import LogSide
from pytflite.commands.compare.sides.side import Side
from pytflite.commands.compare.sides.tflite_side import InterpretedSide, TfliteSide
from pytflite.commands.debug.trace.manifest import load_trace
from pytflite.commands.debug.trace.records import Trace
from pytflite.errors import BadTypeError, BadValueError, labelling_errors
from pytflite.files import outermost_file
from pytflite.format.containers.c_arrays import C_SUFFIXES
from pytflite.format.containers.opening import model_bytes
from pytflite.format.identify import IDENTIFIER
from pytflite.format.reader import load_model
from pytflite.format.records import Model
from pytflite.inputs.readers.numpy_files import read_npy, read_npz
from pytflite.inputs.readers.trace_files import read_manifest
from pytflite.numerics.profile import numerics_names, profile_named
from pytflite.runtime.entry import Entry, ModelSource
from pytflite.runtime.options import RunOptions

RUNTIMES = (*numerics_names(), *NATIVE_RUNTIMES)
_MODEL_SUFFIXES = (".tflite", ".lite", ".task", ".litertlm", ".h5", ".keras", ".pb", ".zip", ".gz")

SideSource = ModelSource | Trace | Mapping[str, ArrayLike]


class Sides:
    """What the user named, read once. `opened` gives the two sides at one entry point.

    `signatures` are the entry points to compare, where None is the first subgraph.
    `lone_signatures` gives the role of the side that has one which the other lacks.
    """

    def __init__(
        self, a: SideSource, b: SideSource, options: RunOptions, stream: bool | None = None
    ) -> None:
        self._options, self._stream = options, stream
        self._sources = [_open_source(source, options) for source in (a, b)]
        self.paths = [source.path for source in self._sources]
        others = [source for source in self._sources if not isinstance(source, _ModelFile)]
        # An ONNX file stands for one signature, as a recording does.
        self.has_recording = bool(others)
        self.signatures: list[str | None] = [options.signature]
        self._lone: list[str] = []
        self.lone_signatures: dict[str, str] = {}
        if options.signature is not None:
            return
        if traces := [side for side in others if isinstance(side, TraceSide)]:
            # A model is run where its trace began.
            self.signatures = [traces[0].signature if traces[0].subgraph else None]
        elif files := [source for source in self._sources if isinstance(source, _ModelFile)]:
            self._find_signatures(files)

    @contextmanager
    def opened(self, signature: str | None) -> Iterator[tuple[Side, Side]]:
        """The reference, then the subject. A is the reference, unless B is nearer the original."""
        logs = [source for source in self._sources if isinstance(source, _LogFile)]
        if len(logs) > 1:
            raise BadValueError(
                f"neither {logs[0].path!r} nor {logs[1].path!r} is a model, and a log must be "
                "compared with one"
            )
        others = (source for source in self._sources if not isinstance(source, _LogFile))
        sides = [s if isinstance(s, Side) else s.open(signature) for s in others]
        sides += [LogSide(log.path, log.content, sides[0]) for log in logs]
        # A board carries its state from one invoke to the next, as a stream's trace did.
        is_stream = any(s.invokes > 1 for s in sides) if self._stream is None else self._stream
        for side in sides:
            side.is_stream = is_stream
        reference, subject = sorted(sides, key=_remoteness)
        for key in self._lone:
            is_in_reference = isinstance(reference, TfliteSide) and key in _keys(reference.model)
            self.lone_signatures[key] = "reference" if is_in_reference else "subject"
        with closing(reference), closing(subject):
            yield reference, subject

    def _find_signatures(self, files: list["_ModelFile"]) -> None:
        keys = [_keys(file.model) for file in files]
        shared = [key for key in keys[0] if key in keys[-1]]
        if shared:
            has_first = any(0 in own.values() for own in keys)
            self.signatures = [*[None] * (not has_first), *sorted(shared, key=keys[0].__getitem__)]
        # With no name in common, the two first subgraphs stand for each other.
        for own in keys:
            self._lone += [key for key in own if key not in shared and (shared or own[key])]


class _LogFile(NamedTuple):
    path: str
    content: bytes


class _ModelFile:
    """A .tflite model, and the runtime that is to run it."""

    def __init__(self, source: SideSource, options: RunOptions) -> None:
        self.path = self._runtime = None
        if isinstance(source, str | os.PathLike):
            self.path, self._runtime = _split(os.fspath(source))
            source = self.path
        assert isinstance(source, str | bytes)
        source = model_bytes(source)
        self._content, self._options = source, options
        self._label = f"{self.path or 'the given model'}@{self._runtime or options.profile.name}"
        with labelling_errors(self._label):
            self.model = load_model(source)

    def open(self, signature: str | None) -> Side:
        label, path, content, runtime = self._label, self.path, self._content, self._runtime
        options = replace(self._options, signature=signature)
        with labelling_errors(label):
            if runtime and runtime in NATIVE_RUNTIMES:
                return NativeSide(label, path, content, runtime, options)
            if runtime:
                options = replace(options, profile=profile_named(runtime))
            return InterpretedSide(label, path, content, Entry.open(content, options))


def _keys(model: Model) -> dict[str, int]:
    return {signature.key: signature.subgraph for signature in model.signatures}


def _remoteness(side: Side) -> tuple[object, ...]:
    width, is_reduced = side.precision
    return side.is_model, side.is_tflite, is_reduced, width == 1, isinstance(side, InterpretedSide)


def _open_source(source: SideSource, options: RunOptions) -> Side | _ModelFile | _LogFile:
    if other := _open_other(source, options.threads):
        return other
    if isinstance(source, str | os.PathLike) and _may_be_log(path := os.fspath(source)):
        content = model_bytes(path)
        if content[4:8] != IDENTIFIER:
            return _LogFile(path, content)
    return _ModelFile(source, options)


def _may_be_log(path: str) -> bool:
    """Serial monitors save under any name, so a log is a file that is not named as a model."""
    is_model = Path(path).suffix.lower() in (*_MODEL_SUFFIXES, *C_SUFFIXES)
    return not is_model and os.path.isfile(path)  # noqa: PTH113  (is_file raises on a long name)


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


def _split(argument: str) -> tuple[str, str | None]:
    """A path may hold "@" too, so a file of the whole name comes first."""
    path, _, runtime = argument.rpartition("@")
    if not path or os.path.lexists(argument):
        return argument, None
    if runtime in RUNTIMES:
        return path, runtime
    if os.path.isfile(outermost_file(Path(path))):  # noqa: PTH113  (is_file raises on a long name)
        raise BadValueError(f"there is no runtime {runtime!r}: use one of {', '.join(RUNTIMES)}")
    return argument, None

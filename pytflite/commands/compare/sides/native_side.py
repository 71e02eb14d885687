"""A .tflite model under one of the native wheels, in a child process."""

import importlib.util
import math
import pickle
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pytflite.commands.compare.sides.native_child import NATIVE_RUNTIMES
from pytflite.commands.compare.sides.side import INPUT, Feed, SideTensor, Values
from pytflite.commands.compare.sides.tflite_side import InterpretedSide, TfliteSide
from pytflite.errors import BadValueError, MissingExtraError
from pytflite.files import FilePath
from pytflite.format import edit
from pytflite.format.offline_plan import OFFLINE_PLAN
from pytflite.format.writer import write_model
from pytflite.numerics.profile import profile_named
from pytflite.runtime.entry import Entry
from pytflite.runtime.options import RunOptions

_CHILD = Path(__file__).with_name("native_child.py")
_SPARE_ARENA = 64 << 20
_LINES_QUOTED = 6


class NativeFailure(Exception):
    def __init__(self, side: "NativeSide", message: str, crashed: bool) -> None:
        super().__init__(message)
        self.side, self.crashed = side, crashed


class NativeSide(TfliteSide):
    """The wheel takes only the threads and the signature from the `options`."""

    def __init__(
        self,
        label: str,
        path: FilePath | None,
        content: bytes,
        runtime: str,
        options: RunOptions,
    ) -> None:
        signature = options.signature
        super().__init__(label, path, content, signature)
        self._native = native = NATIVE_RUNTIMES[runtime]
        if importlib.util.find_spec(native.package) is None:
            raise MissingExtraError(
                f'@{runtime} needs {native.package}: install pytflite with its "native" extra, '
                "on a platform that has that wheel"
            )
        if self.subgraph and not native.has_signatures:
            raise BadValueError(f"@{runtime} runs only the first subgraph, not {signature!r}")
        self.runtime = runtime
        self._options = replace(options, profile=profile_named(native.numerics))
        self._cleanup = ExitStack()

    def run(self, feed: Feed, row: int, rows: int) -> Values:
        child = self._child
        assert child.stdin and child.stdout
        try:
            arrays = {tensor.index: values for tensor, values in feed.items()}
            pickle.dump((arrays, self.is_stream and row > 0), child.stdin)
            child.stdin.flush()
            answer = pickle.load(child.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise self._failure(f"crashed ({_ending(child.wait())})", crashed=True) from None
        if isinstance(answer, str):
            raise self._failure(f"refused the model ({answer.strip()})", crashed=False)
        computed = {
            (tensor, 0): answer[tensor.index] for tensor in self.tensors if tensor.index in answer
        }
        return {(tensor, 0): values for tensor, values in feed.items()} | computed

    def close(self) -> None:
        self._cleanup.close()

    @property
    def options(self) -> RunOptions:
        return self._options

    def interpreted(self) -> InterpretedSide:
        entry = Entry.open(self.content, self.options)
        return InterpretedSide(self.label, self.path, self.content, entry)

    @cached_property
    def _child(self) -> "subprocess.Popen[bytes]":
        self._log = self._cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        # Unlike multiprocessing, this does not run the caller's script again. -P keeps the
        # child's neighbours from hiding the modules that it imports.
        child = subprocess.Popen(
            [sys.executable, "-P", _CHILD],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
        )
        self._cleanup.callback(child.communicate)
        self._cleanup.callback(child.kill)
        assert child.stdin
        with suppress(OSError):  # `run` reports a child that has died
            pickle.dump(self._job(), child.stdin)
        return child

    def _job(self) -> dict[str, Any]:
        records = [record for subgraph in self.model.subgraphs for record in subgraph.tensors]
        stored = sum(abs(math.prod(t.shape)) * t.type.dtype.itemsize for t in records)
        job = {
            "runtime": self.runtime,
            "content": self.content,
            "threads": self.options.threads,
            "signature": self.signature,
            "subgraph": self.subgraph,
            "inputs": self.model.subgraphs[self.subgraph].inputs,
            "tensors": [tensor.index for tensor in self.tensors if self._is_computed(tensor)],
            "outputs": [tensor.index for tensor in self.outputs.values()],
            # When every tensor is preserved, neither they nor scratch buffers share memory.
            "arena_size": 8 * stored + _SPARE_ARENA,
        }
        if self._native.reads_offline_plan:
            job |= self._unplanned()
        return job | self._exposed() if self._native.keeps_only_outputs else job

    def _is_computed(self, tensor: SideTensor) -> bool:
        """LiteRT does not write those outputs of a loop that nothing reads."""
        is_read = bool(self.readers[tensor]) or tensor in self.outputs.values()
        return tensor.op != INPUT and (is_read or tensor.op != "WHILE")

    def _unplanned(self) -> dict[str, Any]:
        if OFFLINE_PLAN not in self.model.metadata:
            return {"unplanned": None}
        metadata = {k: v for k, v in self.model.metadata.items() if k != OFFLINE_PLAN}
        copy = replace(self.model, metadata=metadata, attached_zip=b"", losses=())
        return {"unplanned": write_model(copy), "graph_outputs": self.model.subgraphs[0].outputs}

    def _exposed(self) -> dict[str, Any]:
        """Unpacked weights stay inside, or the delegate would turn their layers down."""
        varying: dict[SideTensor, None] = dict.fromkeys(self.inputs.values())
        for tensor in self.tensors:
            if any(source in varying for source in tensor.reads):
                varying[tensor] = None
        entry = self.model.subgraphs[self.subgraph]
        inner = [s.index for s in varying if self._is_computed(s) and s.index not in entry.outputs]
        model = edit.replace_ends(self.model, self.subgraph, entry.inputs, [*entry.outputs, *inner])
        # The copy only has to run, so it may lose what no runtime reads.
        exposed = write_model(replace(model, attached_zip=b"", losses=()))
        return {"exposed": exposed, "inner": inner}

    def _failure(self, what: str, crashed: bool) -> NativeFailure:
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").splitlines()
        said = [line for line in lines if line.strip() and not line.startswith("INFO:")]
        message = "\n".join([f"{self.runtime} {what}", *said[-_LINES_QUOTED:]])
        return NativeFailure(self, message, crashed)


def _ending(status: int) -> str:
    return f"signal {-status}, {signal.strsignal(-status)}" if status < 0 else f"status {status}"

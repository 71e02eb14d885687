"""Sides whose values already exist: a saved trace, and arrays from anywhere."""

import zipfile
from collections.abc import Collection, Mapping
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.lib.format import read_array
from numpy.typing import ArrayLike

from pytflite.arrays import Array
from pytflite.commands.compare.sides.side import INPUT, Feed, Side, SideTensor, Values
from pytflite.commands.debug.trace.records import Trace, TracedInvoke, TracedTensor
from pytflite.errors import BadValueError
from pytflite.files import FilePath
from pytflite.format.enums import TensorType
from pytflite.format.records import Quantization, TensorRecord
from pytflite.inputs.readers.numpy_files import reading
from pytflite.inputs.shapes import rows_of

K = TypeVar("K")


class TraceSide(Side):
    """A saved trace, with a sample for each invoke: its inputs, and all that the nodes gave."""

    is_recorded = True

    def __init__(self, label: str, trace: Trace) -> None:
        super().__init__(label, trace.path)
        if trace.path is None:
            raise BadValueError("this trace has only statistics: make it with output=FILE")
        self.digest, self.signature = trace.model_sha256, trace.signature
        self.subgraph, self._trace = trace.subgraph, trace
        self.invokes = len(trace.invokes)
        ends = trace.invokes or [TracedInvoke(trace.inputs, trace.outputs)]
        self._visits: list[dict[tuple[SideTensor, int], TracedTensor]] = [{} for _ in ends]
        made: dict[tuple[int, int], SideTensor] = {}

        def end(traced: TracedTensor, op: str, row: int) -> SideTensor:
            place = self.subgraph, traced.index
            tensor = made.setdefault(place, SideTensor(*place, _record(traced), op))
            self._visits[row].setdefault((tensor, 0), traced)
            return tensor

        for row, invoke in enumerate(ends):
            self.inputs = {name: end(traced, INPUT, row) for name, traced in invoke.inputs.items()}
        for node in trace.nodes:
            reads = tuple(made[p] for i in node.inputs if (p := (node.subgraph, i)) in made)
            for position, traced in enumerate(node.outputs):
                is_variable = traced.index in node.inputs
                if not is_variable and not _record(traced).type.is_opaque:
                    place = node.subgraph, traced.index
                    tensor = SideTensor(
                        *place, _record(traced), node.op, node.index, reads, position
                    )
                    self._visits[node.invoke][made.setdefault(place, tensor), node.visit] = traced
        for row, invoke in enumerate(ends):
            self.outputs = {
                name: end(traced, "constant", row)
                for name, traced in invoke.outputs.items()
                if not _record(traced).type.is_opaque
            }
        self.tensors = list(made.values())

    def given_inputs(self) -> list[dict[SideTensor, Array]]:
        """For each invoke."""
        inputs = self.inputs.values()
        return [self._read({s: visits[s, 0] for s in inputs}) for visits in self._visits]

    def run(self, feed: Feed, row: int, rows: int) -> Values:
        if rows > len(self._visits):
            raise BadValueError(f"the trace {self.label} holds one sample, and {rows} are given")
        return self._read(self._visits[row])

    def close(self) -> None:
        if archive := vars(self).pop("_archive", None):
            archive.close()

    @cached_property
    def _archive(self) -> zipfile.ZipFile:
        """The trace opens its file for each tensor, which is too slow for a loop or a stream."""
        assert self.path is not None
        return zipfile.ZipFile(self.path)

    def _read(self, wanted: Mapping[K, TracedTensor]) -> dict[K, Array]:
        assert self.path is not None
        with reading(self.path):
            return {key: self._array(traced) for key, traced in wanted.items()}

    def _array(self, traced: TracedTensor) -> Array:
        member = self._archive.NameToInfo.get(f"{traced.key}.npy")
        if member and member.compress_type == zipfile.ZIP_STORED and traced.type != "string":
            return read_array(self._archive.open(member), allow_pickle=False)
        return self._trace.values(traced)


class ArraysSide(Side):
    """Named arrays. With several samples, each has a row for each."""

    is_tflite = is_model = False
    is_recorded = True

    def __init__(self, label: str, path: FilePath | None, arrays: Mapping[str, ArrayLike]) -> None:
        super().__init__(label, path)
        self.arrays = {name: np.asarray(values) for name, values in arrays.items()}
        for index, (name, values) in enumerate(self.arrays.items()):
            try:
                record = TensorRecord(name, TensorType.of(values.dtype), values.shape)
            except KeyError:
                raise BadValueError(f"{name!r} in {label} holds {values.dtype}") from None
            self.outputs[name] = SideTensor(0, index, record, "array")
        self.tensors, self._all = list(self.outputs.values()), self.outputs

    def set_aside(self, names: Collection[str]) -> None:
        """Leave out the arrays that serve as inputs."""
        self.outputs = {name: tensor for name, tensor in self._all.items() if name not in names}
        self.tensors = list(self.outputs.values())

    def run(self, feed: Feed, row: int, rows: int) -> Values:
        return {(s, 0): rows_of(self.arrays[name], row, rows) for name, s in self.outputs.items()}


def _record(traced: TracedTensor) -> TensorRecord:
    quantization = None
    if q := traced.quantization:
        quantization = Quantization(np.array(q.scales, np.float32), np.array(q.zero_points), q.axis)
    return TensorRecord(
        traced.name, TensorType[traced.type.upper()], traced.shape, None, quantization
    )

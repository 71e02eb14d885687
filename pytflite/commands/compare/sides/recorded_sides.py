"""Sides whose values already exist: a saved trace, and arrays from anywhere."""

import zipfile
from collections.abc import Collection, Mapping

import numpy as np
from numpy.lib.format import read_array
from numpy.typing import ArrayLike

from pytflite.arrays import Array
from pytflite.commands.compare.sides.side import INPUT, Feed, Side, SideTensor, Values
from pytflite.commands.debug.trace.records import Trace, TracedTensor
from pytflite.errors import BadValueError
from pytflite.files import FilePath
from pytflite.format.enums import TensorType
from pytflite.format.records import Quantization, TensorRecord
from pytflite.inputs.readers.numpy_files import reading
from pytflite.inputs.shapes import rows_of


class TraceSide(Side):
    """A saved trace, which holds one sample: its inputs, and all that the nodes gave."""

    is_recorded = True

    def __init__(self, label: str, trace: Trace) -> None:
        super().__init__(label, trace.path)
        if trace.path is None:
            raise BadValueError("this trace has only statistics: make it with output=FILE")
        self.digest, self.signature = trace.model_sha256, trace.signature
        self.subgraph, self._trace = trace.subgraph, trace
        self._visits: dict[tuple[SideTensor, int], TracedTensor] = {}
        made: dict[tuple[int, int], SideTensor] = {}

        def end(traced: TracedTensor, op: str) -> SideTensor:
            place = self.subgraph, traced.index
            tensor = made.setdefault(place, SideTensor(*place, _record(traced), op))
            self._visits.setdefault((tensor, 0), traced)
            return tensor

        self.inputs = {name: end(traced, INPUT) for name, traced in trace.inputs.items()}
        for node in trace.nodes:
            reads = tuple(made[p] for i in node.inputs if (p := (node.subgraph, i)) in made)
            for position, traced in enumerate(node.outputs):
                is_variable = traced.index in node.inputs
                if not is_variable and not _record(traced).type.is_opaque:
                    place = node.subgraph, traced.index
                    tensor = SideTensor(
                        *place, _record(traced), node.op, node.index, reads, position
                    )
                    self._visits[made.setdefault(place, tensor), node.visit] = traced
        self.outputs = {
            name: end(traced, "constant")
            for name, traced in trace.outputs.items()
            if not _record(traced).type.is_opaque
        }
        self.tensors = list(made.values())

    def given_inputs(self) -> list[dict[SideTensor, Array]]:
        return [
            {tensor: self._trace.values(self._visits[tensor, 0]) for tensor in self.inputs.values()}
        ]

    def run(self, feed: Feed, row: int, rows: int) -> Values:
        if rows > 1:
            raise BadValueError(f"the trace {self.label} holds one sample, and {rows} are given")
        assert self.path is not None
        with reading(self.path), zipfile.ZipFile(self.path) as archive:
            # The trace opens its file for each tensor, which is too slow for a long loop.
            plain = {m.filename for m in archive.filelist if m.compress_type == zipfile.ZIP_STORED}
            return {
                key: read_array(archive.open(f"{traced.key}.npy"), allow_pickle=False)
                if f"{traced.key}.npy" in plain and traced.type != "string"
                else self._trace.values(traced)
                for key, traced in self._visits.items()
            }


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

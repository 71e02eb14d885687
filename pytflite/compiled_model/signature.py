"""One signature of a CompiledModel, and how buffers are bound to its tensors."""

from collections.abc import Mapping
from dataclasses import dataclass

from pytflite.arrays import Array
from pytflite.compiled_model.tensor_buffer import TensorBuffer
from pytflite.errors import BadStateError, BadTypeError, UnsupportedError
from pytflite.format.enums import PACKED_BITS
from pytflite.interpreter.resizing import fits_signature
from pytflite.runtime.budget import zeros
from pytflite.runtime.entry import Entry
from pytflite.runtime.graph import Graph
from pytflite.runtime.tensor import Tensor

_NO_KEY = "<placeholder signature>"  # LiteRT's key for a model that has no signature


@dataclass(frozen=True)
class Signature:
    """Its tensors are in the subgraph's order, which positions count by."""

    key: str
    entry: Entry
    inputs: dict[str, Tensor]
    outputs: dict[str, Tensor]

    def sized_outputs(self) -> dict[str, Tensor]:
        """With the shapes that follow from the inputs' present ones."""
        self.entry.allocate()
        return self.outputs

    def buffer_for(self, tensor: Tensor) -> TensorBuffer:
        _require_plain(tensor)
        self.entry.graph.context.budget.require_possible(byte_size(tensor), tensor)
        return TensorBuffer(zeros(tensor.shape, tensor.dtype))

    def run(self, inputs: Mapping[str, TensorBuffer], outputs: Mapping[str, TensorBuffer]) -> None:
        """All inputs are read before an output is written, so one buffer may serve as both."""
        given = {t: _values(inputs[name], t) for name, t in self.inputs.items() if name in inputs}
        wanted = [
            (tensor, _checked(outputs[name], tensor)) for name, tensor in self.outputs.items()
        ]
        with self.entry.subgraph.guard:
            self.entry.feed_tensors(given)
            self.entry.subgraph.invoke()
            for tensor, buffer in wanted:
                if byte_size(tensor) > (size := buffer._array.nbytes):
                    raise BadStateError(f"a buffer of {size:,} bytes cannot hold {tensor}")
                buffer._store(tensor.data)


def signatures_of(graph: Graph) -> list[Signature]:
    found = []
    for stored in graph.model.signatures:
        entry = Entry(graph, stored.key)
        inputs = _in_order(stored.inputs, entry.subgraph.inputs, entry)
        outputs = _in_order(stored.outputs, entry.subgraph.outputs, entry)
        found.append(Signature(stored.key, entry, inputs, outputs))
    return found or [Signature(_NO_KEY, first := Entry(graph), first.inputs, first.outputs)]


def _in_order(names: Mapping[str, int], ends: list[Tensor], entry: Entry) -> dict[str, Tensor]:
    places = {tensor.index: place for place, tensor in enumerate(ends)}
    ordered = sorted(names, key=lambda name: places.get(names[name], len(ends)))
    return {name: entry.subgraph.tensors[names[name]] for name in ordered}


def byte_size(tensor: Tensor) -> int:
    return tensor.size * tensor.dtype.itemsize


def _values(buffer: TensorBuffer, tensor: Tensor) -> Array:
    """A buffer of another shape resizes the axes that are free. A flat one may fit as it is."""
    array = _checked(buffer, tensor)._array
    if array.shape == tensor.shape or fits_signature(tensor, array.shape):
        return buffer._start(array.size, tensor.dtype).reshape(array.shape)
    if array.ndim != 1 or array.nbytes != byte_size(tensor):
        raise BadStateError(f"a buffer of {array.dtype}{list(array.shape)} does not fit {tensor}")
    return buffer._start(tensor.size, tensor.dtype).reshape(tensor.shape)


def _checked(buffer: object, tensor: Tensor) -> TensorBuffer:
    if not isinstance(buffer, TensorBuffer):
        raise BadTypeError(f"{tensor} needs a TensorBuffer, not {type(buffer).__name__}")
    _require_plain(tensor)
    return buffer


def _require_plain(tensor: Tensor) -> None:
    if tensor.dtype.hasobject or tensor.type in PACKED_BITS:
        raise UnsupportedError(f"no TensorBuffer can hold {tensor}: use an Interpreter")

"""Takes out of a model what TFLite Micro never reads, and stores equal things once."""

from collections.abc import Iterator
from dataclasses import replace

from pytflite.arrays import Array
from pytflite.format import edit
from pytflite.format.offline_plan import OFFLINE_PLAN
from pytflite.format.records import Model, TensorRecord
from pytflite.format.topology import producers
from pytflite.render.text import counted


def for_the_device(model: Model) -> Model:
    """It keeps the offline plan, if there is one."""
    plan = {name: data for name, data in model.metadata.items() if name == OFFLINE_PLAN}
    model = edit.prune(replace(edit.strip(model), signatures=(), metadata=plan))
    store = _Store()
    for position, subgraph in enumerate(model.subgraphs):
        written = producers(subgraph.operators).keys() | subgraph.inputs
        bare = {i: store.bare(t, i in written) for i, t in enumerate(subgraph.tensors)}
        model = edit.replace_tensors(model, position, bare)
    return replace(model, subgraphs=tuple(replace(graph, name="") for graph in model.subgraphs))


def dropped_parts(model: Model, smaller: Model) -> Iterator[str]:
    tensors, kept = _tensors(model), _tensors(smaller)
    if names := sum(bool(tensor.name) for tensor in tensors):
        yield counted(names, "name")
    if subgraphs := len(model.subgraphs) - len(smaller.subgraphs):
        yield f"{counted(subgraphs, 'subgraph')} that the first one never calls"
    if unused := len(tensors) - len(kept):
        yield counted(unused, "unused tensor")
    if buffers := _buffer_count(tensors) - _buffer_count(kept):
        yield counted(buffers, "repeated or unused buffer")
    if model.signatures:
        yield counted(len(model.signatures), "signature")
    yield from (f"the metadata {name!r}" for name in model.metadata if name not in smaller.metadata)
    if model.attached_zip:
        yield "the attached files"


def _tensors(model: Model) -> list[TensorRecord]:
    return [tensor for subgraph in model.subgraphs for tensor in subgraph.tensors]


def _buffer_count(tensors: list[TensorRecord]) -> int:
    return len({id(tensor.data) for tensor in tensors if tensor.data})


class _Store:
    """Gives one object for equal contents, which the writer then stores once."""

    def __init__(self) -> None:
        self.buffers: dict[bytes, memoryview] = {}
        self.vectors: dict[tuple[str, bytes], Array] = {}

    def bare(self, tensor: TensorRecord, is_written: bool) -> TensorRecord:
        data, quantization = tensor.data, tensor.quantization
        if data and not (is_written or tensor.is_variable):
            data = self.buffers.setdefault(bytes(data), data)
        if quantization:
            scales, zero_points = map(self.vector, (quantization.scales, quantization.zero_points))
            quantization = replace(quantization, scales=scales, zero_points=zero_points)
        unread = replace(tensor, name="", shape_signature=None, has_rank=False, real_range=None)
        return replace(unread, data=data, quantization=quantization)

    def vector(self, values: Array) -> Array:
        return self.vectors.setdefault((values.dtype.str, values.tobytes()), values)

"""Recognises `concatenate([x[:i], item, x[i + len(item):]])`, where only an invoke tells `i`.

That is how TensorFlow's converter writes one step into the sequence that a Keras RNN returns. The
two slices change shape at every step, but the result has the shape of `x`. Knowing that keeps the
loop, and all that follows it, static.
"""

from functools import cache
from typing import NamedTuple

from pytflite.format.records import Model, OperatorRecord
from pytflite.format.topology import consumers, producers
from pytflite.kernels.base.checks import same_quantization
from pytflite.kernels.base.shapes import with_dim
from pytflite.kernels.base.tensor_types import INDICES
from pytflite.runtime.budget import Budget
from pytflite.runtime.context import Shared
from pytflite.runtime.node import Node
from pytflite.runtime.tensor import Tensor

Entry = int | Tensor  # of a vector of integers: a constant, or a tensor of one element

_FARTHEST = 3  # how many nodes back a vector's entries are looked for


class Splice(NamedTuple):
    """`item` takes the place of the entries of `whole` from `start` up to `end`, along `axis`."""

    whole: Tensor
    item: Tensor
    axis: int
    start: Tensor
    end: Tensor
    head: int  # the nodes that cut what comes before the item, and what comes after it
    tail: int


class _Wiring(Shared):
    """The producers and the consumers in each subgraph that has been asked about."""

    def __init__(self, model: Model, budget: Budget) -> None:
        self.producers = cache(lambda index: producers(model.subgraphs[index].operators))
        self.consumers = cache(lambda index: consumers(model.subgraphs[index].operators))


def find_splice(node: Node) -> Splice | None:
    """What a CONCATENATION does, if it is a sound splice and nothing else reads its slices."""
    if [tensor.is_dynamic for tensor in node.inputs] != [True, False, True]:
        return None
    (head, item, tail), tracer = node.inputs, _Tracer(node)
    cuts = [tracer.producer(tensor, "SLICE") for tensor in (head, tail) if tracer.is_own(tensor)]
    if len(cuts) != 2 or not (cuts[0] and cuts[1]) or cuts[0].inputs[0] != cuts[1].inputs[0]:
        return None
    whole, axis = node.tensors[cuts[0].inputs[0]], node.options.axis
    alike = all(
        t.type is whole.type and same_quantization(t, whole) for t in node.inputs + node.outputs
    )
    if not alike or whole.is_dynamic or node.options.fused_activation_function:
        return None
    if not -whole.ndim <= axis < whole.ndim == item.ndim:
        return None
    axis %= whole.ndim
    count = item.shape[axis]
    if item.shape != with_dim(whole.shape, axis, count) or not 0 < count <= whole.shape[axis]:
        return None
    bounds = [_bounds(tracer, cut, whole, axis) for cut in cuts if cut]
    match bounds:
        case [(0, Tensor() as start), (Tensor() as end, -1)] if tracer.differ_by(start, end, count):
            places = (tracer.producers[tensor.index] for tensor in (head, tail))
            return Splice(whole, item, axis, start, end, *places)
    return None


def _bounds(
    tracer: "_Tracer", cut: OperatorRecord, whole: Tensor, axis: int
) -> tuple[Entry, Entry] | None:
    """The begin and the size of a slice along `axis`, if it takes all of the other axes."""
    vectors = [tracer.tensors[index] for index in cut.inputs[1:]]
    if len(vectors) != 2:  # it has a custom kernel
        return None
    begins, sizes = (tracer.entries(v) if v.shape == (whole.ndim,) else [] for v in vectors)
    if not len(begins) == len(sizes) == whole.ndim:
        return None
    for other, length in enumerate(whole.shape):
        if other != axis and not (begins[other] == 0 and sizes[other] in (-1, length)):
            return None
    return begins[axis], sizes[axis]


class _Tracer:
    """Follows integers back through the nodes before `node`, which have all been scheduled."""

    def __init__(self, node: Node) -> None:
        wiring, subgraph = node.context.shared(_Wiring), node.subgraph_index
        self.node, self.tensors, self.record = node, node.tensors, node.context.subgraph(subgraph)
        self.producers, self.consumers = wiring.producers(subgraph), wiring.consumers(subgraph)

    def is_own(self, tensor: Tensor) -> bool:
        readers = self.consumers[tensor.index]
        return readers == [self.node.index] and tensor.index not in self.record.outputs

    def producer(self, tensor: Tensor, *ops: str) -> OperatorRecord | None:
        index = self.producers.get(tensor.index)
        operator = None if index is None else self.record.operators[index]
        is_sound = operator and all(index in self.tensors for index in operator.inputs)
        return operator if operator and is_sound and operator.op in ops else None

    def entries(self, tensor: Tensor, distance: int = 0) -> list[Entry]:
        """One for each element, or fewer if some cannot be told."""
        if tensor.type not in INDICES or tensor.is_dynamic or tensor.ndim > 1:
            return []
        if tensor.is_constant:
            return list(tensor.data.ravel().tolist())
        if distance < _FARTHEST:
            joined = self.producer(tensor, "CONCATENATION", "PACK")
            if maker := joined or self.producer(tensor, "RESHAPE", "EXPAND_DIMS"):
                parts = (self.tensors[i] for i in (maker.inputs if joined else maker.inputs[:1]))
                return [entry for part in parts for entry in self.entries(part, distance + 1)]
        return [tensor] if tensor.size == 1 and not tensor.record.is_variable else []

    def differ_by(self, start: Tensor, end: Tensor, count: int) -> bool:
        added = self.producer(end, "ADD")
        if not added or added.options.get("fused_activation_function") or end.quantization:
            return False
        terms = [self.entries(self.tensors[index]) for index in added.inputs]
        return terms in ([[start], [count]], [[count], [start]])

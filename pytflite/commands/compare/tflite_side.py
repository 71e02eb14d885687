"""A .tflite model as a side, and pytflite running it."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping

from pytflite.arrays import Array
from pytflite.commands.compare.side import INPUT, Feed, Side, Slot, Values, naming
from pytflite.errors import ModelError
from pytflite.files import FilePath
from pytflite.format.entry_points import find_entry_point
from pytflite.format.enums import TensorType
from pytflite.format.reader import load_model
from pytflite.format.records import SubgraphRecord, TensorRecord
from pytflite.runtime.entry import Entry
from pytflite.runtime.wiring import index_faults

_SHORT_FLOATS = (TensorType.FLOAT16, TensorType.BFLOAT16)


class TfliteSide(Side):
    def __init__(
        self, label: str, path: FilePath | None, content: bytes, signature: str | None
    ) -> None:
        super().__init__(label, path)
        self.content, self.model = content, load_model(content)
        self.digest = hashlib.sha256(content).hexdigest()
        for number, subgraph in enumerate(self.model.subgraphs):
            for fault in index_faults(subgraph):
                raise ModelError(f"subgraph {number}: {fault.message}")
        point = find_entry_point(self.model, signature)
        self.signature, self.subgraph = point.signature, point.subgraph
        entry = self.model.subgraphs[self.subgraph]
        self.slots = list(_slots(self.subgraph, entry, is_entry=True))
        by_index = {slot.index: slot for slot in self.slots}
        self.inputs, self.outputs = (
            {name: by_index[index] for name, index in ends.items() if index in by_index}
            for ends in (point.inputs, point.outputs)
        )
        self.has_reduced_weights = any(
            _is_reduced(tensor) for subgraph in self.model.subgraphs for tensor in subgraph.tensors
        )

    def interpreted(self) -> "Interpreted":
        """This model under pytflite, which can change tensors between nodes."""
        raise NotImplementedError


class Interpreted(TfliteSide):
    def __init__(self, label: str, path: FilePath | None, content: bytes, entry: Entry) -> None:
        super().__init__(label, path, content, entry.signature)
        self.entry = entry
        for number, subgraph in enumerate(self.model.subgraphs):
            if number != self.subgraph:
                self.slots += _slots(number, subgraph, is_entry=False)
        self._by_place = {(slot.subgraph, slot.index): slot for slot in self.slots}

    def interpreted(self) -> "Interpreted":
        return self

    def run(self, feed: Feed, row: int, rows: int) -> Values:
        with naming(self.label):
            return self.run_patched(feed, {})

    def run_patched(self, feed: Feed, patches: Mapping[Slot, Array]) -> Values:
        """What each node gave, before any patch took its place for the nodes that follow."""
        self.entry.graph.restart()
        self.entry.feed({name: feed[slot] for name, slot in self.inputs.items()})
        values = {(slot, 0): array for slot, array in feed.items()}
        visits: Counter[Slot] = Counter()
        for node, _ in self.entry.subgraph.steps():
            for tensor in node.outputs:
                if slot := self._by_place.get((node.subgraph_index, tensor.index)):
                    values[slot, visits[slot]] = tensor.data.copy()
                    visits[slot] += 1
                    patch = None if tensor.is_constant else patches.get(slot)
                    form = tensor.shape, tensor.dtype
                    if patch is not None and (patch.shape, patch.dtype) == form:
                        tensor.data[...] = patch
        for slot in self.outputs.values():
            if slot.node is None and (slot, 0) not in values:
                values[slot, 0] = self.entry.subgraph.tensors[slot.index].data.copy()
        return values


def _slots(number: int, subgraph: SubgraphRecord, is_entry: bool) -> Iterator[Slot]:
    tensors, made = subgraph.tensors, dict[int, Slot]()
    for index in subgraph.inputs if is_entry else ():
        made[index] = Slot(number, index, tensors[index], INPUT)
    for node, operator in enumerate(subgraph.operators):
        reads = tuple(made[index] for index in operator.inputs if index in made)
        for position, index in enumerate(operator.outputs):
            if not tensors[index].type.is_opaque and index not in made:
                slot = Slot(number, index, tensors[index], operator.op, node, reads, position)
                made[index] = slot
    for index in subgraph.outputs if is_entry else ():
        if index not in made and not tensors[index].type.is_opaque:
            made[index] = Slot(number, index, tensors[index], "constant")
    yield from made.values()


def _is_reduced(tensor: TensorRecord) -> bool:
    return tensor.is_quantized or bool(tensor.block_quantization) or tensor.type in _SHORT_FLOATS

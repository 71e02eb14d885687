"""A .tflite model as a side, and pytflite running it."""

import copy
import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from pytflite.arrays import Array
from pytflite.commands.compare.sides.side import (
    INPUT,
    Feed,
    Side,
    SideTensor,
    Values,
)
from pytflite.errors import labelling_errors
from pytflite.files import FilePath
from pytflite.format.entry_points import find_entry_point
from pytflite.format.enums import TensorType
from pytflite.format.reader import load_model
from pytflite.format.records import SubgraphRecord, TensorRecord
from pytflite.numerics.profile import Profile
from pytflite.runtime.backend import Backend
from pytflite.runtime.entry import Entry
from pytflite.runtime.graph import Graph
from pytflite.runtime.options import RunOptions
from pytflite.runtime.wiring import require_sound_indices

_SHORT_FLOATS = (TensorType.FLOAT16, TensorType.BFLOAT16)
_KEEPING_BYTES = 320  # that Python takes to keep an array, besides its values


class TfliteSide(Side):
    """The tensors of a .tflite model's entry point. A subclass says what runs the model."""

    def __init__(
        self, label: str, path: FilePath | None, content: bytes, signature: str | None
    ) -> None:
        super().__init__(label, path)
        self.content, self.model = content, load_model(content)
        self.digest = hashlib.sha256(content).hexdigest()
        require_sound_indices(self.model)
        point = find_entry_point(self.model, signature)
        self.signature, self.subgraph = point.signature, point.subgraph
        entry = self.model.subgraphs[self.subgraph]
        self.tensors = list(_side_tensors(self.subgraph, entry, is_entry=True))
        by_index = {tensor.index: tensor for tensor in self.tensors}
        self.inputs, self.outputs = (
            {name: by_index[index] for name, index in ends.items() if index in by_index}
            for ends in (point.inputs, point.outputs)
        )
        self.has_reduced_weights = any(
            _is_reduced(record) for subgraph in self.model.subgraphs for record in subgraph.tensors
        )

    @property
    def options(self) -> RunOptions:
        """Those under which pytflite runs the model, or would stand in for its runtime."""
        raise NotImplementedError

    def interpreted(self) -> "InterpretedSide":
        """This model under pytflite, which can change tensors between nodes."""
        raise NotImplementedError


class InterpretedSide(TfliteSide):
    """A model under pytflite, which also shows the tensors of the subgraphs that it calls."""

    def __init__(self, label: str, path: FilePath | None, content: bytes, entry: Entry) -> None:
        super().__init__(label, path, content, entry.signature)
        self.entry = entry
        for number, subgraph in enumerate(self.model.subgraphs):
            if number != self.subgraph:
                self.tensors += _side_tensors(number, subgraph, is_entry=False)
        self._by_place = {(tensor.subgraph, tensor.index): tensor for tensor in self.tensors}

    def interpreted(self) -> "InterpretedSide":
        return self

    @property
    def options(self) -> RunOptions:
        return self.entry.graph.options

    @property
    def profile(self) -> Profile:
        return self.options.profile

    def under(
        self, profile: Profile, backend: Callable[[RunOptions], Backend] | None = None
    ) -> "InterpretedSide":
        """The same side with other numerics. It shares the tensors, so pairs hold for both."""
        options, other = self.options, copy.copy(self)
        backend, invokes = backend or options.backend, self.entry.graph.backend.invokes
        options = replace(options, profile=profile, backend=backend, invokes=invokes)
        other.entry = Entry(Graph(self.entry.graph.model, options), self.signature)
        return other

    def run(self, feed: Feed, row: int, rows: int) -> Values:
        with labelling_errors(self.label):
            if not (self.is_stream and row):
                self.entry.graph.restart()
            return self._run(feed, {}, keeps_every_pass=True)

    def run_patched(self, feed: Feed, patches: Mapping[SideTensor, Array]) -> Values:
        """What each node first gave, before any patch took its place for the nodes that follow."""
        if not self.is_stream:
            self.entry.graph.restart()
        return self._run(feed, patches, keeps_every_pass=False)

    def _run(
        self, feed: Feed, patches: Mapping[SideTensor, Array], keeps_every_pass: bool
    ) -> Values:
        self.entry.feed({name: feed[tensor] for name, tensor in self.inputs.items()})
        values = {(tensor, 0): array for tensor, array in feed.items()}
        visits: Counter[SideTensor] = Counter()
        budget, repeated = self.entry.graph.context.budget, 0
        for node, _ in self.entry.subgraph.steps():
            for output in node.outputs:
                tensor = self._by_place.get((node.subgraph_index, output.index))
                if tensor is None or (visits[tensor] and not keeps_every_pass):
                    continue
                if visits[tensor]:
                    repeated += output.data.nbytes + _KEEPING_BYTES
                    budget.require(repeated, "keeping every pass of a loop")
                values[tensor, visits[tensor]] = output.data.copy()
                visits[tensor] += 1
                patch = None if output.is_constant else patches.get(tensor)
                if patch is not None and (patch.shape, patch.dtype) == (output.shape, output.dtype):
                    output.data[...] = patch
        for tensor in self.outputs.values():
            if tensor.node is None and (tensor, 0) not in values:
                values[tensor, 0] = self.entry.subgraph.tensors[tensor.index].data.copy()
        return values


def _side_tensors(number: int, subgraph: SubgraphRecord, is_entry: bool) -> Iterator[SideTensor]:
    records, made = subgraph.tensors, dict[int, SideTensor]()
    for index in subgraph.inputs if is_entry else ():
        made[index] = SideTensor(number, index, records[index], INPUT)
    for node, operator in enumerate(subgraph.operators):
        reads = tuple(made[index] for index in operator.inputs if index in made)
        for position, index in enumerate(operator.outputs):
            if not records[index].type.is_opaque and index not in made:
                tensor = SideTensor(
                    number, index, records[index], operator.op, node, reads, position
                )
                made[index] = tensor
    for index in subgraph.outputs if is_entry else ():
        if index not in made and not records[index].type.is_opaque:
            made[index] = SideTensor(number, index, records[index], "constant")
    yield from made.values()


def _is_reduced(record: TensorRecord) -> bool:
    return record.is_quantized or bool(record.block_quantization) or record.type in _SHORT_FLOATS

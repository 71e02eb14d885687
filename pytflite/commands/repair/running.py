"""Runs a model on real values, whole or node by node."""

from collections.abc import Sequence
from dataclasses import replace

from pytflite.arrays import Array
from pytflite.commands.repair.forms import stored
from pytflite.format.records import Model
from pytflite.numerics.affine import real_units
from pytflite.runtime.backend import Task
from pytflite.runtime.entry import Entry
from pytflite.runtime.graph import Graph
from pytflite.runtime.node import Node, Phase
from pytflite.runtime.options import RunOptions
from pytflite.runtime.subgraph import CallingKernel
from pytflite.runtime.tensor import Tensor


def real_of(tensor: Tensor) -> Array:
    return real_units(tensor.record, tensor.data)


class Runner:
    """Each sample starts from the model's initial state."""

    def __init__(self, model: Model, options: RunOptions) -> None:
        self.entry = Entry(Graph(model, options), options.signature)
        self.subgraph = self.entry.subgraph

    def feed(self, inputs: Sequence[Array]) -> None:
        self.entry.graph.restart()
        given = zip(self.entry.inputs.values(), inputs, strict=True)
        self.entry.feed_tensors({tensor: stored(values, tensor.record) for tensor, values in given})

    def outputs(self) -> list[Array]:
        return [real_of(tensor).copy() for tensor in self.entry.outputs.values()]

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        self.feed(inputs)
        self.subgraph.invoke()
        return self.outputs()


class NodeRunner(Runner):
    """Keeps every tensor, so that after `feed` any node can be run again on other values.

    It is compiled once, however many such trials there are.
    """

    def __init__(self, model: Model, options: RunOptions) -> None:
        super().__init__(model, replace(options, preserve_all=True))
        self._tasks: dict[Node, Task] = {}
        self._arena: object = None

    def feed(self, inputs: Sequence[Array]) -> None:
        super().feed(inputs)
        if self._arena is not self.subgraph.arena:
            nodes = [node for node in self.subgraph.nodes if node.phase is not Phase.FOLDED]
            self._tasks = {node: node.run for node in nodes}
            nodes = [node for node in nodes if not isinstance(node.kernel, CallingKernel)]
            self._tasks |= zip(nodes, self.entry.graph.backend.task_per_node(nodes), strict=True)
            self._arena = self.subgraph.arena

    def run_nodes(self, start: int = 0, stop: int | None = None) -> None:
        for node in self.subgraph.nodes[start:stop]:
            if task := self._tasks.get(node):
                task()

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        self.feed(inputs)
        self.run_nodes()
        return self.outputs()


def hand_over(sources: Sequence[Tensor], targets: Sequence[Tensor]) -> None:
    """Give a node's operands in one model the real values that they have in another."""
    for source, target in zip(sources, targets, strict=False):  # one may have gained a bias
        if not (target.is_constant or target.record.is_variable):
            if target.is_dynamic:
                target.resize(source.shape)
            target.data[...] = stored(real_of(source), target.record)

"""Tries plans on the samples of the search."""

import math
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from typing import TypeVar

from pytflite.commands.repair.building import Built, build
from pytflite.commands.repair.forms import Range
from pytflite.commands.repair.network import Layer, Network
from pytflite.commands.repair.observing import Observation, observe
from pytflite.commands.repair.plan import Plan
from pytflite.commands.repair.running import NodeRunner, Runner
from pytflite.commands.repair.samples import Example
from pytflite.commands.repair.scoring import Part, Score, score
from pytflite.commands.repair.support import Support
from pytflite.format.records import Model
from pytflite.format.writer import write_model
from pytflite.runtime.options import RunOptions

Item = TypeVar("Item")


class Progress:
    """Counts passes over samples. How many there will be is known only as the search goes."""

    _USUAL = 24

    def __init__(self, show: Callable[[int, int], None] | None) -> None:
        self._show, self._passes = show, 0

    def over(self, items: Sequence[Item]) -> Iterator[Item]:
        self._passes += 1
        total = 100 * max(self._USUAL, self._passes + 2)
        for done, item in enumerate(items, 1):
            yield item
            if self._show:
                self._show(100 * (self._passes - 1) + 100 * done // len(items), total)

    def finish(self) -> None:
        if self._show:
            self._show(100 * self._passes, 100 * self._passes)


class Trials:
    """All that the remedies need: the network, what its values were seen to be, and a judge.

    It never gets the samples that are held out.
    """

    def __init__(
        self,
        network: Network,
        examples: Sequence[Example],
        options: RunOptions,
        support: Support,
        progress: Progress,
    ) -> None:
        self.network, self.examples, self.options = network, examples, options
        self.support, self.progress = support, progress
        self.parts: Sequence[Part] = ()  # what is scored, which `remedies.concatenation` finds
        self._ranges: dict[int, Range] = {}
        self.observed = self.observe(Plan())
        self._ranges = {value: seen.range() for value, seen in self.observed.items()}
        self._scores: dict[Hashable, Score] = {}
        self._refusals: dict[Hashable, set[Layer | None]] = {}

    def build(self, plan: Plan) -> Built:
        return build(self.network, plan, self._ranges)

    def twin(self, plan: Plan) -> tuple[NodeRunner, Built]:
        built = self.build(plan.in_float(self.network))
        return NodeRunner(built.model, self.options), built

    def observe(self, plan: Plan) -> dict[int, Observation]:
        twin, built = self.twin(plan)
        graph, tensors = twin.subgraph.record, twin.subgraph.tensors
        inputs = zip(self.network.graph.inputs, graph.inputs, strict=True)
        held = {value: index for value, index in inputs if value in self.network.value_of}
        for layer, node in built.nodes.items():
            held |= {value: graph.operators[node].outputs[at] for at, value in layer.writes.items()}
        samples = (example.inputs for example in self.progress.over(self.examples))
        return observe(twin, {value: tensors[index] for value, index in held.items()}, samples)

    def score_of(self, model: Model, examples: Sequence[Example]) -> Score:
        runner = Runner(model, self.options)
        return score(
            self.parts, ((e.wanted, runner.run(e.inputs)) for e in self.progress.over(examples))
        )

    def score(self, plan: Plan) -> Score | None:
        """None if the target could not run it."""
        if (key := plan.key) not in self._scores and self.runs(plan):
            self._scores[key] = self.score_of(self.build(plan).model, self.examples)
        return self._scores.get(key)

    def sqnr(self, plan: Plan) -> float:
        return found.sqnr if (found := self.score(plan)) else -math.inf

    def worst(self, plan: Plan) -> float:
        return found.worst if (found := self.score(plan)) else -math.inf

    def runs(self, plan: Plan) -> bool:
        return not self._refused(plan)

    def _refused(self, plan: Plan) -> set[Layer | None]:
        """The layers at which `check` finds new faults. None stands for any other place."""
        if (key := plan.key) not in self._refusals:
            built = self.build(plan)
            faults = self.support.new_faults(write_model(built.model))
            nodes = [f.node if f.subgraph == self.network.subgraph else None for f in faults]
            self._refusals[key] = {None if node is None else built.layers[node] for node in nodes}
        return self._refusals[key]

    def supported(
        self, layers: Collection[Layer], plan_for: Callable[[Collection[Layer]], Plan]
    ) -> list[Layer]:
        """Those of the layers for which the target has the change that `plan_for` makes."""
        left = list(layers)
        while left and (refused := self._refused(plan_for(left)).intersection(left)):
            left = [layer for layer in left if layer not in refused]
        return left

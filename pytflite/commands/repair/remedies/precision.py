"""The fewest layers in more bits: 8-bit weights, then 16-bit values, and only then float."""

import math
from bisect import bisect_left
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from itertools import accumulate

from pytflite.commands.compare.metrics import decibels
from pytflite.commands.repair.attribution import attribute
from pytflite.commands.repair.network import Layer
from pytflite.commands.repair.plan import Change, Plan, Remedy, combined
from pytflite.commands.repair.trials import Trials
from pytflite.format.enums import PACKED_BITS
from pytflite.format.enums import TensorType as T

MARGIN = 1.0  # dB beyond the aim, for the samples that are held out
_SLACK = 0.3  # dB that are given up for fewer layers
_PLENTY = 40.0  # dB, from which nothing is widened unasked
_LEAST_GAIN, _PRICE = (
    2.0,
    20.0,
)  # dB that a step must gain unasked, and more for its share of layers
_LEAST_GAIN_IN_FLOAT = 6.0  # dB
_MOST_RECONSIDERED = 6
_STEPS: tuple[Remedy, ...] = ("8-bit-weights", "int16", "float")

Steps = Mapping[Remedy, Collection[Layer]]
_Found = tuple[list[Layer], Callable[[Plan], bool]]  # layers, and a test that fewer may pass too


@dataclass(frozen=True)
class Aim:
    """With `is_asked`, it is pursued at any cost. Otherwise a quarter of the layers is the most."""

    sqnr: float
    is_asked: bool
    allows_float: bool


def more_bits(trials: Trials, base: Plan, aim: Aim) -> list[Change]:
    search = _Search(trials, base, aim)
    search.climb("8-bit-weights", _has_packed_weights)
    search.climb("int16", lambda layer: base.type_of(layer) in (T.INT8, T.UINT8))
    if aim.allows_float:
        search.climb("float", lambda layer: base.types.get(layer) is not T.FLOAT32)
    return _changes(search.steps)


def _has_packed_weights(layer: Layer) -> bool:
    return any(record.type in PACKED_BITS for record in layer.stored.values())


def _changes(steps: Steps) -> list[Change]:
    floats = set(steps.get("float", ()))
    changes = []
    for remedy in _STEPS:
        layers = {
            layer for layer in steps.get(remedy, ()) if remedy == "float" or layer not in floats
        }
        types = dict.fromkeys(layers, T.FLOAT32 if remedy == "float" else T.INT16)
        plan = Plan(widened=layers) if remedy == "8-bit-weights" else Plan(types=types)
        changes += [Change(remedy, layers, plan, least_gain=0)] if layers else []
    return changes


class _Search:
    """Takes one step after another. Each costs one attribution and a few trials, by bisection."""

    def __init__(self, trials: Trials, base: Plan, aim: Aim) -> None:
        self._trials, self._base, self._aim = trials, base, aim
        self.steps: dict[Remedy, Collection[Layer]] = {}
        self._errors: dict[Layer, float] | None = None  # with the steps so far
        self._int16: Collection[Layer] = ()  # the layers that the target has in it

    def _plan(self, more: Steps) -> Plan:
        return self._base | combined(_changes({**self.steps, **more}))

    def climb(self, step: Remedy, applies: Callable[[Layer], bool]) -> None:
        trials, aim = self._trials, self._aim
        start = trials.worst(self._plan({}))
        layers = [layer for layer in trials.network.layers.values() if layer.is_reduced]
        layers = list(filter(applies, layers))
        if not layers or start >= (aim.sqnr + MARGIN if aim.is_asked else _PLENTY):
            return
        layers = trials.supported(layers, lambda chosen: self._plan({step: chosen}))
        self._int16 = layers if step == "int16" else self._int16
        ranked = self._ranked(layers)
        found = self._standing_out(step, ranked)
        if start < aim.sqnr + MARGIN * aim.is_asked:
            is_enough = found and trials.worst(self._plan({step: found[0]})) >= aim.sqnr + MARGIN
            if aim.is_asked or not is_enough:
                found = self._reaching_the_aim(step, ranked) or found
        if found:
            self._take_fewest(step, *found)

    def _ranked(self, layers: Collection[Layer]) -> list[Layer]:
        """By the error that they answer for, and no more of them than may change."""
        if self._errors is None:
            runs = attribute(self._trials, self._plan({}), self._trials.examples)
            self._errors = {layer: error / len(run) for run, error in runs.items() for layer in run}
        ranked = sorted(layers, key=self._errors.__getitem__, reverse=True)
        if self._aim.is_asked:
            return ranked
        most = max(2, sum(layer.weights is not None for layer in self._errors) // 4)
        counts = accumulate(layer.weights is not None for layer in ranked)
        return [layer for layer, count in zip(ranked, counts, strict=True) if count <= most]

    def _standing_out(self, step: Remedy, ranked: list[Layer]) -> _Found | None:
        """The first few, if they gain much more than they cost."""
        errors, trials = self._errors or {}, self._trials
        total = sum(errors.values())

        def price(count: int) -> float:
            least = _LEAST_GAIN_IN_FLOAT if step == "float" else 0
            return max(_LEAST_GAIN + _PRICE * count / len(errors), least)

        start = trials.sqnr(self._plan({}))
        profits = {
            count: min(decibels(total, max(total - removed, 0)), _PLENTY - start) - price(count)
            for count, removed in enumerate(accumulate(errors[layer] for layer in ranked), 1)
        }
        count = max(profits, key=profits.__getitem__, default=0)
        if not count or profits[count] <= 0:
            return None
        reached = trials.sqnr(self._plan({step: ranked[:count]}))
        if reached - start < price(count):
            return None
        return ranked[:count], lambda plan: trials.sqnr(plan) >= reached - _SLACK

    def _reaching_the_aim(self, step: Remedy, ranked: list[Layer]) -> _Found | None:
        trials = self._trials
        best = trials.worst(self._plan({step: ranked})) if ranked else -math.inf
        if best < self._aim.sqnr:
            return None
        goal = min(self._aim.sqnr + MARGIN, max(best - _SLACK, self._aim.sqnr))
        return ranked, lambda plan: trials.worst(plan) >= goal

    def _take_fewest(
        self, step: Remedy, ranked: list[Layer], suffices: Callable[[Plan], bool]
    ) -> None:
        def is_enough(count: int) -> bool:
            return suffices(self._plan({step: ranked[:count]}))

        chosen = ranked[: bisect_left(range(len(ranked)), True, key=is_enough)]
        self.steps[step], self._errors = chosen, None
        # A layer may only share the blame of a neighbour, or need less than its neighbour does.
        for layer in chosen[::-1] if 1 < len(chosen) <= _MOST_RECONSIDERED else ():
            fewer: Steps = {step: [other for other in self.steps[step] if other is not layer]}
            options = [fewer]
            if step == "float" and layer in self._int16:
                options.append({**fewer, "int16": [*self.steps.get("int16", ()), layer]})
            self.steps |= next((more for more in options if suffices(self._plan(more))), {})

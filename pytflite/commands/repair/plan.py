"""What is to be stored differently from the quantised model."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Set
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from pytflite.arrays import Array
from pytflite.commands.repair.forms import FLOAT, Form, Range
from pytflite.commands.repair.network import Layer, Network
from pytflite.format.enums import TensorType as T

Remedy = Literal[
    "constraints",
    "ranges",
    "weights",
    "int8",
    "equalization",
    "concatenation",
    "input-scale",
    "output-scale",
    "8-bit-weights",
    "int16",
    "float",
]


@dataclass(frozen=True, eq=False, kw_only=True)
class Plan:
    """Whatever it does not name stays as the file has it, as far as the specification allows."""

    ranges: Mapping[int, Range] = field(default_factory=dict)  # by value
    ends: Mapping[int, Form] = field(default_factory=dict)  # by input or output tensor
    types: Mapping[Layer, T] = field(default_factory=dict)  # in float, its constants are too
    requantized: Set[Layer] = frozenset()  # their constants are made again from the float model's
    widened: Set[Layer] = frozenset()  # the same, and in 8 bits where they had fewer
    factors: Mapping[tuple[Layer, int], Array] = field(default_factory=dict)  # of constants

    def __or__(self, later: "Plan") -> "Plan":
        """Both plans. Where they differ, the later one holds."""
        factors = {key: self.factors.get(key, 1) * f for key, f in later.factors.items()}
        return Plan(
            ranges={**self.ranges, **later.ranges},
            ends={**self.ends, **later.ends},
            types={**self.types, **later.types},
            requantized=self.requantized | later.requantized,
            widened=self.widened | later.widened,
            factors={**self.factors, **factors},
        )

    @property
    def key(self) -> Hashable:
        """Equal for plans that say the same."""
        factors = {place: values.tobytes() for place, values in self.factors.items()}
        tables = self.ranges, self.ends, self.types, factors
        sets = *(table.items() for table in tables), self.requantized, self.widened
        return tuple(map(frozenset, sets))

    def type_of(self, layer: Layer) -> T | None:
        return self.types.get(layer, layer.type)

    def constant(self, layer: Layer, position: int) -> Array:
        values, factor = layer.constants[position], self.factors.get((layer, position))
        return values if factor is None else np.asarray(values * factor, np.float32)

    def in_float(self, network: Network) -> "Plan":
        """The *float twin*: the same layers and constants, with nothing rounded."""
        return Plan(
            ends=dict.fromkeys((*network.inputs, *network.outputs), FLOAT),
            types={layer: T.FLOAT32 for layer in network.layers.values() if layer.type is not None},
            factors=self.factors,
        )


@dataclass(frozen=True, eq=False)
class Change:
    """One remedy, as it applies to one model."""

    remedy: Remedy
    layers: Collection[Layer]  # for the report
    plan: Plan
    least_gain: float = 0.3  # dB, below which it is not worth making


def combined(changes: Iterable[Change]) -> Plan:
    plan = Plan()
    for change in changes:
        plan |= change.plan
    return plan

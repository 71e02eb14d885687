"""A detector's boxes and scores, kept apart through their last concatenation.

Boxes in pixels and scores below 1 cannot share 256 steps. The loss hardly shows in the SQNR of the
joined output, so its small values are also scored as a part of their own.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pytflite.arrays import Array
from pytflite.commands.repair.network import Layer, Network
from pytflite.commands.repair.plan import Change, Plan
from pytflite.commands.repair.scoring import Part
from pytflite.commands.repair.trials import Trials
from pytflite.format.entry_points import EntryPoint
from pytflite.format.enums import TensorType as T
from pytflite.kernels.quantization_spec import same_scale_inputs

_UNLIKE = 16  # the ratio of ranges at which `check` warns


@dataclass(frozen=True)
class Join:
    """The last layers before an output, which only move values of unlike sizes into it."""

    output: int  # the tensor
    layers: list[Layer]
    small: set[int]  # among the values that enter them
    large: set[int]


def find_joins(trials: Trials) -> list[Join]:
    joins = []
    for output in trials.network.outputs:
        layers, sources = _tail(trials.network, trials.network.value_of[output])
        widths = {value: trials.observed[value].range().width for value in sources}
        small = {v for v, width in widths.items() if 0 < width * _UNLIKE < max(widths.values())}
        if small and any(layer.is_reduced for layer in layers):
            joins.append(Join(output, layers, small, sources - small))
    return joins


def _tail(network: Network, result: int) -> tuple[list[Layer], set[int]]:
    layers: dict[Layer, None] = {}
    sources, pending = set(), [result]
    for value in pending:  # which grows as it is walked
        layer = network.writer.get(value)
        moved = [] if layer is None else same_scale_inputs(layer.operator)
        moved = [network.value_of[index] for index in moved if index in network.value_of]
        is_private = value == result or len(network.readers[value]) == 1
        if layer is None or layer.type is None or not moved or not is_private:
            sources.add(value)
        elif layer not in layers:
            layers[layer] = None
            pending += moved
    return sorted(layers, key=lambda layer: layer.node), sources


def scored_parts(trials: Trials, point: EntryPoint, joins: list[Join]) -> Iterator[Part]:
    by_output = {join.output: join for join in joins}
    for position, (name, index) in enumerate(point.outputs.items()):
        shapes = {example.wanted[position].shape for example in trials.examples}
        if index in by_output and len(shapes) == 1:
            is_small = _places_of_small_values(trials, by_output[index], position)
            if is_small.any() and not is_small.all():
                yield Part(f"{name} (large values)", position, ~is_small)
                yield Part(f"{name} (small values)", position, is_small)
                continue
        yield Part(name, position)


def _places_of_small_values(trials: Trials, join: Join, position: int) -> Array:
    """Found by sending marks through the join's layers in the place of the values."""
    twin, built = trials.twin(Plan())
    twin.run(trials.examples[0].inputs)
    for layer in join.layers:
        node = built.nodes[layer]
        for at, value in layer.reads.items():
            tensor = twin.subgraph.nodes[node].inputs[at]
            if value in (*join.small, *join.large) and not tensor.is_constant:
                tensor.data[...] = value in join.small
        twin.run_nodes(node, node + 1)
    return np.asarray(twin.outputs()[position] == 1)


def kept_apart(trials: Trials, joins: list[Join], allows_float: bool) -> list[Change]:
    """Each part gets its own range, and they meet in a wider type. An 8-bit output has no room."""
    network = trials.network
    joins = [join for join in joins if not is_cramped(network, join)]
    layers = [layer for join in joins for layer in join.layers]
    sources = [value for join in joins for value in (*join.small, *join.large)]
    ranges = {value: trials.observed[value].expected() for value in sources}
    # Moving floats is no arithmetic, and the output is float already.
    is_float = allows_float and all(network.form(join.output).type is T.FLOAT32 for join in joins)
    plan = Plan(ranges=ranges, types=dict.fromkeys(layers, T.FLOAT32 if is_float else T.INT16))
    return [Change("concatenation", layers, plan)] if layers else []


def is_cramped(network: Network, join: Join) -> bool:
    return network.form(join.output).type.dtype.itemsize == 1

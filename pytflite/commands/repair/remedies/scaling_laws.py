"""How multiplying each channel of a value by a factor can be made up for in one layer.

A weighted sum declares where its channels are. Any other layer is tried: it runs alone on made-up
values, with and without factors, and a law holds if the outputs are then as it says.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from pytflite.arrays import Array, Shape
from pytflite.commands.repair.network import Layer
from pytflite.commands.repair.running import Runner
from pytflite.commands.repair.trials import Trials
from pytflite.errors import Error
from pytflite.format.enums import TensorType as T
from pytflite.format.records import Model, SubgraphRecord, TensorRecord
from pytflite.runtime.options import numpy_backend

# Factors never take a channel beyond the largest one, so a clamp such as RELU6 is no obstacle.
# Made-up values therefore stay clear of all clamps.
_LARGEST_PROBE = 0.2


@dataclass(frozen=True)
class Law:
    """The layer stays right if these values have the factors along these axes, and these
    constants are multiplied by them to these powers."""

    axes: Mapping[int, int]  # by value, counted from the end
    powers: Mapping[int, int] = field(default_factory=dict)  # by position


def law_of(trials: Trials, layer: Layer, value: int, axis: int) -> Law | None:
    """The one that involves the fewest other values."""
    if layer.type is None or len(layer.writes) != 1 or layer.declared.state_inputs:
        return None
    if any(record.type is T.FLOAT16 for record in layer.stored.values()):
        return None  # as precise at any size
    if layer.weights is not None:
        return _of_weighted_sum(trials, layer, value) if axis == -1 else None
    if len(layer.operator.outputs) != 1:
        return None
    with suppress(Error), np.errstate(all="ignore"):  # made-up values may not suit it
        probe = _Probe(trials, layer, trials.observed[value].shape[axis])
        return next(filter(probe.holds, probe.candidates(value, axis)), None)
    return None


def constant_factors(layer: Layer, position: int, power: int, factors: Array) -> Array:
    """What a constant is multiplied by. A power of -1 makes up for an input's factors."""
    shape, axis = layer.stored[position].shape, layer.channel_axis
    factors = factors**power
    if position != layer.weights or axis is None:
        return factors
    if power > 0:
        return _along(factors, axis, shape)
    if is_depthwise(layer):
        return factors.repeat(shape[axis] // factors.size)
    depth = _depth_axis(layer)
    if (groups := factors.size // shape[depth]) == 1:
        return _along(factors, depth, shape)
    by_output = factors.reshape(groups, -1).repeat(shape[0] // groups, 0)
    return by_output.reshape(shape[0], *[1] * (len(shape) - 2), -1)


def _along(factors: Array, axis: int, shape: Shape) -> Array:
    return factors.reshape(-1, *[1] * (len(shape) - 1 - axis % len(shape)))


def is_depthwise(layer: Layer) -> bool:
    """Whether each channel of the weights sees one of the input's."""
    assert layer.weights is not None
    shape = layer.stored[layer.weights].shape
    return layer.declared.channel_axis == len(shape) - 1 and shape[0] == 1 and len(shape) == 4


def _depth_axis(layer: Layer) -> int:
    """The weights' axis of input channels: the last that is not that of the output channels."""
    assert layer.weights is not None
    rank = len(layer.stored[layer.weights].shape)
    return rank - 2 if layer.channel_axis == rank - 1 else rank - 1


def _of_weighted_sum(trials: Trials, layer: Layer, value: int) -> Law | None:
    weights, bias, options = layer.weights, layer.declared.bias_input, layer.operator.options
    assert weights is not None
    stored = layer.stored[weights]
    if stored.block_quantization or list(layer.reads) != [layer.declared.data_input]:
        return None
    if value in layer.writes.values():
        return Law({value: -1}, {at: 1 for at in (weights, bias) if at and at in layer.stored})
    channels = trials.observed[value].shape[-1]
    if is_depthwise(layer):
        return Law({value: -1}, {weights: -1})
    depth = stored.shape[_depth_axis(layer)]
    is_grouped = len(stored.shape) > 2 and layer.declared.channel_axis == 0 and not channels % depth
    fits = (channels == depth or is_grouped) and not options.get("adj_x")
    return Law({value: -1}, {weights: -1}) if fits else None


class _Probe:
    """One layer alone, in float, with its values and real constants for inputs."""

    def __init__(self, trials: Trials, layer: Layer, channels: int) -> None:
        self._layer, self._channels = layer, channels
        network, rng = trials.network, np.random.default_rng(0)
        self._factors = rng.uniform(1, 2, channels).astype(np.float32)
        self._shapes = {
            v: trials.observed[v].shape for v in (*layer.reads.values(), layer.writes[0])
        }
        made_up = {
            value: rng.uniform(-_LARGEST_PROBE, _LARGEST_PROBE, shape).astype(np.float32)
            for value, shape in self._shapes.items()
        }
        self._given = {at: made_up[value] for at, value in layer.reads.items()}
        for at, values in layer.constants.items():
            largest = np.abs(values[np.isfinite(values)]).max(initial=0)
            self._given[at] = values * np.float32(_LARGEST_PROBE / max(largest, _LARGEST_PROBE))
        operator, tensors = layer.alone({i: network.tensors[i] for i in layer.operator.inputs})
        for at, values in self._given.items():
            tensors[at] = TensorRecord("", T.FLOAT32, values.shape)
        graph = SubgraphRecord(tuple(tensors), (operator,), tuple(self._given), operator.outputs)
        options = replace(trials.options, backend=numpy_backend, signature=None)
        self._runner = Runner(Model((graph,)), options)
        (self._plain,) = self._runner.run(list(self._given.values()))

    def candidates(self, value: int, axis: int) -> Iterator[Law]:
        layer, result = self._layer, self._layer.writes[0]
        sources = list(dict.fromkeys(layer.reads.values()))
        by_channel = [at for at, c in layer.constants.items() if c.shape[-1:] == (self._channels,)]
        if by_channel and axis == -1:
            yield Law({value: axis}, dict.fromkeys(by_channel, 1 if value == result else -1))
        groups = [[source] for source in sources if value in (source, result)] + [sources]
        for group in groups if sources else ():
            for other in self._channel_axes(group[0] if value == result else result):
                inner, outer = (other, axis) if value == result else (axis, other)
                if all(inner in self._channel_axes(source) for source in group):
                    axes = dict.fromkeys(group, inner) | {result: outer}
                    yield Law(axes)
                    if by_channel and inner == -1:
                        yield Law(axes, dict.fromkeys(by_channel, 1))

    def _channel_axes(self, value: int) -> list[int]:
        shape = self._shapes[value]
        return [axis for axis in range(-1, -len(shape) - 1, -1) if shape[axis] == self._channels]

    def holds(self, law: Law) -> bool:
        def scaled(values: Array, value: int) -> Array:
            axis = law.axes.get(value)
            return values if axis is None else values * _along(self._factors, axis, values.shape)

        inputs = [
            scaled(values, self._layer.reads[at])
            if at in self._layer.reads
            else values * self._factors ** law.powers[at]
            if at in law.powers
            else values
            for at, values in self._given.items()
        ]
        (got,), wanted = self._runner.run(inputs), scaled(self._plain, self._layer.writes[0])
        tolerance = 1e-5 * np.abs(wanted[np.abs(wanted) < 1e30]).max(initial=0)
        is_close = np.isclose(got, wanted, 1e-4, tolerance) | (np.abs(self._plain) >= 1e30)
        return bool(tolerance and is_close.all())

"""Outlier channels evened out between neighbouring layers.

One large channel sets a tensor's scale, and leaves the others a few steps. If the layer that writes
the tensor multiplies each channel by a factor, and those that read it divide by the same, the
network computes what it did. The values that must carry the factors are a *region*.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from pytflite.arrays import Array
from pytflite.commands.repair.network import Layer
from pytflite.commands.repair.plan import Change, Plan
from pytflite.commands.repair.remedies.scaling_laws import constant_factors, is_depthwise, law_of
from pytflite.commands.repair.trials import Trials
from pytflite.format.enums import TensorType as T

_LEAST_SPREADS = (
    8,
    2,
)  # of the largest channel to a usual one: only outliers, or all that may gain
_HEADROOM = 1.25  # for a small channel that other samples drive further
_LARGEST_FACTOR = 1e4


@dataclass
class _Region:
    axes: dict[int, int] = field(default_factory=dict)  # of the channels, by value
    powers: list[tuple[Layer, int, int]] = field(default_factory=list)  # of constants, by position


def equalization(trials: Trials) -> list[Change]:
    """Alternatives: for the regions with outliers, and for all that are uneven."""
    regions, changes, counts = list(_regions(trials)), [], {0}
    for least_spread in _LEAST_SPREADS:
        plan, evened = Plan(), []
        for region in regions:
            factors = _factors(trials, plan, region)
            if np.median(factors) * _HEADROOM >= least_spread or factors.max() >= 4 * least_spread:
                for layer, at, power in region.powers:
                    plan |= Plan(factors={(layer, at): constant_factors(layer, at, power, factors)})
                evened.append(region)
        if len(evened) not in counts:
            counts.add(len(evened))
            seen = trials.observe(plan)
            ranges = {value: seen[value].expected() for region in evened for value in region.axes}
            layers = {layer for layer, _ in plan.factors}
            changes.append(Change("equalization", layers, replace(plan, ranges=ranges)))
    return changes


def _regions(trials: Trials) -> Iterator[_Region]:
    taken: set[int] = set()
    for value, seen in trials.observed.items():
        if value in taken or seen.channels is None or seen.channels.size < 2:
            continue
        region = _Region({value: -1})
        is_closed = _grow(trials, region)
        is_reduced = any(layer.is_reduced for layer, _, _ in region.powers)
        if is_closed and is_reduced and not taken.intersection(region.axes):
            yield region
        taken.update(region.axes)


def _grow(trials: Trials, region: _Region) -> bool:
    """Follow the factors until constants make up for them on every side, if they can."""
    network, pending = trials.network, list(region.axes)
    settled: dict[Layer, set[int]] = {}
    for value in pending:  # which grows as it is walked
        if value in network.end_values:
            return False
        for layer in (network.writer[value], *network.readers[value]):
            if value in settled.get(layer, ()):
                continue
            # Only a weighted sum can make up for one value's factors whatever another has.
            is_spent = layer in settled and layer.weights is None
            if is_spent or not (law := law_of(trials, layer, value, region.axes[value])):
                return False
            settled.setdefault(layer, set()).update(law.axes)
            region.powers += [(layer, at, power) for at, power in law.powers.items()]
            pending += [other for other in law.axes if other not in region.axes]
            if any(region.axes.setdefault(v, axis) != axis for v, axis in law.axes.items()):
                return False
    return True


def _factors(trials: Trials, plan: Plan, region: _Region) -> Array:
    """They raise the small channels, and none beyond the largest.

    That coarsens the weights that read them, so the unevenness is shared equally with those.
    """
    seen = [trials.observed[value].channels for value, axis in region.axes.items() if axis == -1]
    sizes = np.max([_relative(channels) for channels in seen if channels is not None], axis=0)
    is_live, needs, costs = sizes > 0, [sizes], []
    for layer, at, power in region.powers:
        if at != layer.weights or layer.channel_axis is None or not layer.is_reduced:
            continue
        weights = np.abs(plan.constant(layer, at))
        others = tuple(axis for axis in range(weights.ndim) if axis != layer.channel_axis)
        has_one_scale = layer.type is T.UINT8 or layer.declared.channel_axis is None
        if power > 0 and has_one_scale:
            needs.append(_relative(weights.max(others)))
        elif power < 0 and (has_one_scale or not is_depthwise(layer)):
            largest = weights.max(None if has_one_scale else others, keepdims=True)
            costs.append(_by_input_channel(layer, weights / np.maximum(largest, 1e-30), sizes.size))
    need = np.max(needs, axis=0).clip(min=1 / _LARGEST_FACTOR)
    factors = 1 / need
    if costs:
        factors = np.sqrt(np.max(costs, axis=0).clip(min=1 / _LARGEST_FACTOR) / need)
        factors /= factors[need.argmax()]
    factors = np.minimum(factors, 1 / (_HEADROOM * need)).clip(min=1)
    usual = np.median(factors[is_live]) if is_live.any() else 1
    return np.asarray(np.where(is_live, factors, np.minimum(factors, usual)), np.float32)


def _relative(sizes: Array) -> Array:
    return np.asarray(sizes / (sizes.max() or 1))


def _by_input_channel(layer: Layer, weights: Array, channels: int) -> Array:
    """The root mean square of the weights that each input channel meets."""
    assert layer.weights is not None
    numbers = constant_factors(layer, layer.weights, -1, 1 / np.arange(1.0, channels + 1))
    owners = np.broadcast_to(np.rint(numbers).astype(int) - 1, weights.shape).ravel()
    squares = np.bincount(owners, np.square(weights).ravel(), channels)
    return _relative(np.sqrt(squares))

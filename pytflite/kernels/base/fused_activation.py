"""The activation that an operator applies to its own result, which is a clamp."""

import math
from typing import Any

import numpy as np

from pytflite.format.enums import Activation
from pytflite.numerics.affine import quantize
from pytflite.numerics.rescale import Requantize, Rescale
from pytflite.runtime.node import Node
from pytflite.runtime.tensor import Tensor

_BOUNDS: dict[int, tuple[float, float]] = {
    Activation.RELU: (0.0, math.inf),
    Activation.RELU_N1_TO_1: (-1.0, 1.0),
    Activation.RELU6: (0.0, 6.0),
}


def open_bounds(activation: int) -> tuple[float, float]:
    """The activation's own bounds, which are infinite where it has none."""
    return _BOUNDS.get(activation, (-math.inf, math.inf))


def plain_bounds(activation: int, dtype: np.dtype[Any]) -> tuple[float, float]:
    """The bounds for numbers without a scale, as in CalculateActivationRange.

    An activation that is not a RELU, even TANH, clamps only to the type's finite range. So an
    infinite result becomes the largest finite number.
    """
    low, high = open_bounds(activation)
    if dtype.kind == "f":
        largest = float(np.finfo(dtype).max)
        return max(low, -largest), min(high, largest)
    limits = np.iinfo(dtype)
    return int(max(low, limits.min)), int(min(high, limits.max))


def real_bounds(activation: int) -> tuple[float, float]:
    return plain_bounds(activation, np.dtype(np.float32))


def quantized_bounds(node: Node, activation: int) -> tuple[int, int]:
    """The bounds as the output's stored integers, as in CalculateActivationRangeQuantized."""
    output = node.outputs[0]
    limits = np.iinfo(output.dtype)
    if activation not in _BOUNDS:
        return limits.min, limits.max
    if node.profile.quantizes_to_even:
        steps = np.array(_BOUNDS[activation], np.float32) / np.float32(output.scale)
        low, high = np.rint(steps + output.zero_point).clip(limits.min, limits.max)
    else:
        low, high = quantize(_BOUNDS[activation], output.scale, output.zero_point, output.dtype)
    return int(low), int(high)


def requantize_to(
    output: Tensor, rescale: Rescale, bounds: tuple[int, int] | None = None
) -> Requantize:
    """MultiplyByQuantizedMultiplier, then the output's zero point, then the clamp."""
    limits = np.iinfo(output.dtype)
    return Requantize(rescale, output.zero_point, *(bounds or (limits.min, limits.max)))

"""The activation that an operator applies to its own result, which is a clamp."""

import math
from typing import Any

import numpy as np

from pytflite.format.enums import Activation
from pytflite.numerics.affine import quantize
from pytflite.numerics.rescale import Requantize, Rescale
from pytflite.runtime.tensor import Tensor

_BOUNDS: dict[int, tuple[float, float]] = {
    Activation.RELU: (0.0, math.inf),
    Activation.RELU_N1_TO_1: (-1.0, 1.0),
    Activation.RELU6: (0.0, 6.0),
}


def plain_bounds(activation: int, dtype: np.dtype[Any]) -> tuple[float, float]:
    """The bounds for numbers without a scale, as in CalculateActivationRange.

    An activation that is not a RELU, even TANH, clamps only to the type's finite range. So an
    infinite result becomes the largest finite number.
    """
    low, high = _BOUNDS.get(activation, (-math.inf, math.inf))
    if dtype.kind == "f":
        largest = float(np.finfo(dtype).max)
        return max(low, -largest), min(high, largest)
    limits = np.iinfo(dtype)
    return int(max(low, limits.min)), int(min(high, limits.max))


def real_bounds(activation: int) -> tuple[float, float]:
    return plain_bounds(activation, np.dtype(np.float32))


def quantized_bounds(activation: int, output: Tensor) -> tuple[int, int]:
    """The bounds as stored integers, as in CalculateActivationRangeQuantized."""
    if activation not in _BOUNDS:
        limits = np.iinfo(output.dtype)
        return limits.min, limits.max
    low, high = quantize(_BOUNDS[activation], output.scale, output.zero_point, output.dtype)
    return int(low), int(high)


def requantize_to(
    output: Tensor, rescale: Rescale, activation: int = Activation.NONE
) -> Requantize:
    """MultiplyByQuantizedMultiplier, then the output's zero point, then the clamp."""
    return Requantize(rescale, output.zero_point, *quantized_bounds(activation, output))

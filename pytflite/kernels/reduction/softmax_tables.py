"""8-bit SOFTMAX and LOG_SOFTMAX as LiteRT's optimised kernels compute them.

Each looks up an element's exponential by its gap: how many steps it is below its row's maximum.
"""

import numpy as np

from pytflite.arrays import Array
from pytflite.numerics import libm
from pytflite.numerics.fixed_point import quantize_multiplier, round_half_away
from pytflite.numerics.floats import multiply_add
from pytflite.numerics.rescale import Rescale, Rounding
from pytflite.runtime.node import Node
from pytflite.runtime.tensor import Tensor

_UINT16_ONE = 65535


def float_exponentials(scale: float, beta: float) -> Array:
    """exp(-gap * scale * beta) for each gap from 0 to 255, as in PopulateSoftmaxLookupTable."""
    return libm.exp(-np.float32(scale) * np.float32(beta) * np.arange(256, dtype=np.float32))


def uint16_exponentials(scale: float, beta: float) -> Array:
    """The same as 16-bit fractions, which is the table on Arm."""
    steps = (float_exponentials(scale, beta) * _UINT16_ONE).astype(np.float64)
    return np.asarray(steps + 0.5, np.int32)


def _totals(exponentials: Array) -> Array:
    """Each row is added up from its first element to its last, as the last bit can decide a tie."""
    return np.cumsum(exponentials, axis=-1, dtype=exponentials.dtype)[..., -1:].astype(np.float32)


def probabilities(exponentials: Array, output: Tensor) -> Array:
    """The output's stored values before the clamp, from the entries of either table."""
    factors = 1 / (_totals(exponentials) * np.float32(output.scale))
    if exponentials.dtype.kind == "i":
        rescale = Rescale.from_parts(*quantize_multiplier(factors.astype(float)), Rounding.DOUBLE)
        return rescale(exponentials) + output.zero_point
    if output.dtype == np.uint8:  # it takes the zero point to be 0
        return np.floor(exponentials * factors + np.float32(0.5))
    return round_half_away(exponentials * factors) + output.zero_point


def log_probabilities(x: Array, exponentials: Array, node: Node) -> Array:
    """The same for LOG_SOFTMAX."""
    output, fused = node.outputs[0], node.profile.optimized_for_arm64
    unit, step = np.float32(output.scale), np.float32(node.inputs[0].scale)
    peak, log_total = x.max(axis=-1, keepdims=True), libm.log(_totals(exponentials))
    offset = multiply_add(step, peak, log_total, fused) / unit
    return np.asarray(np.rint(multiply_add(step / unit, x, -offset, fused)) + output.zero_point)

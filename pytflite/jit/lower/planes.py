"""Finds a quantised ADD or SUB of bytes that rounds once, and equals one that rounds three times.

Two bytes have only 65,536 values between them, so the proof is to try them all.
"""

import itertools
from typing import NamedTuple

import numpy as np

from pytflite.jit.codegen.ir import DType
from pytflite.kernels.elementwise.binary_formulas import QuantizedSum

_NUDGES = sorted(itertools.product(range(-2, 3), repeat=2), key=lambda pair: np.abs(pair).sum())
_NEAR = 2**12  # to a step, in the total's units. No nudge or addend takes a farther pair across.
_SHORTEST_SHIFT, _LONGEST_SHIFT = 16, 30


class Plane(NamedTuple):
    """The result, before its clamp, is (a * first + b * second + addend) >> shift, in 32 bits."""

    first: int
    second: int
    addend: int
    shift: int


def equal_plane(how: QuantizedSum, dtype: DType) -> Plane | None:
    """None if the search finds none, as where many pairs are ties that round away from zero."""
    values = np.arange(np.iinfo(dtype).min, np.iinfo(dtype).max + 1)
    end, a, b = how.requantize, values[:, None], values
    wanted = how(a.astype(dtype), b.astype(dtype)).astype(np.int64)
    unit = 2**how.left_shift * float(end.rescale.ratio)
    slopes = float(how.rescales[0].ratio) * unit, float(how.rescales[1].ratio) * unit * how.sign
    centred = [values[[0, -1]] - zero_point for zero_point in how.zero_points]
    reach = np.abs(centred[0][:, None] * slopes[0] + centred[1] * slopes[1] + end.zero_point).max()
    shift = min(31 - int(reach + 2).bit_length(), _LONGEST_SHIFT)
    if shift < _SHORTEST_SHIFT:
        return None
    step, (first, second) = 1 << shift, (round(slope * 2**shift) for slope in slopes)
    guess = step // 2 + end.zero_point * step
    a, b = a - how.zero_points[0], b - how.zero_points[1]
    # Each pair's total must lie from 0 up to one step past its result, unless the clamp hides that.
    excess = a * first + b * second + guess - wanted * step
    from_below = np.nonzero((excess < _NEAR) & (wanted > end.low))
    from_above = np.nonzero((excess >= step - _NEAR) & (wanted < end.high))
    for nudge_a, nudge_b in _NUDGES:
        least, most = (
            excess[i, j] + a[i, 0] * nudge_a + b[j] * nudge_b for i, j in (from_below, from_above)
        )
        lift = -int(least.min(initial=_NEAR // 4))
        if lift + most.max(initial=0) < step:
            first, second = first + nudge_a, second + nudge_b
            totals = (a * first + b * second + guess + lift).astype(np.int32)
            addend = guess + lift - how.zero_points[0] * first - how.zero_points[1] * second
            is_equal = np.array_equal((totals >> shift).clip(end.low, end.high), wanted)
            return Plane(first, second, addend, shift) if is_equal else None
    return None

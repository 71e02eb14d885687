"""How hybrid operators quantise a float input on the fly, each row with its own scale."""

import numpy as np

from pytflite.arrays import Array
from pytflite.numerics.fixed_point import round_half_away

LEAST_RANGE = 2.0**-118  # a narrower row counts as zeros, as the inverse of its scale may overflow


def quantize_rows_as_xnnpack(rows: Array, extremes: Array | None = None) -> tuple[Array, Array]:
    """XNNPACK's dynamic quantisation, "qd8", which is asymmetric and all in float32.

    It takes and returns what `quantize_rows` does.
    """
    low, high = _range(rows if extremes is None else extremes)
    factor = np.where(high - low < LEAST_RANGE, 1, 255 / (high - low))
    low, high = low * factor, high * factor
    # The zero point is measured from the end of the range that is nearer to zero.
    zero_point = np.where((low - 128) + (high + 127) > 0, -128 - low, 127 - high)
    zero_point = np.rint(zero_point.clip(-128, 127))
    return np.rint(rows * factor).clip(-128 - zero_point, 127 - zero_point), 1 / factor


def _range(rows: Array) -> tuple[Array, Array]:
    """Columns of each row's least and greatest value, widened to hold zero."""
    return rows.min(-1, keepdims=True, initial=0), rows.max(-1, keepdims=True, initial=0)


def quantize_rows(
    rows: Array, asymmetric: bool, extremes: Array | None = None
) -> tuple[Array, Array]:
    """AsymmetricQuantizeFloats or SymmetricQuantizeFloats, for each row.

    It returns the int8 values less their zero point, and a column of scales, both as float32.
    For pieces of longer rows, `extremes` has the least and the greatest value of each whole row.
    """
    low, high = _range(rows if extremes is None else extremes)
    if asymmetric:
        scale = np.where(high - low < LEAST_RANGE, 1, (high - low).astype(np.float64) / 255)
        zero_point = round_half_away(-128 - low / scale).clip(-128, 127).astype(np.float32)
        scale = scale.astype(np.float32)
        steps = round_half_away(zero_point + rows * (1 / scale)).clip(-128, 127)
        return steps - zero_point, scale
    largest = np.where(high - low < LEAST_RANGE, 127, np.maximum(-low, high))
    return round_half_away(rows * (127 / largest)).clip(-127, 127), largest / 127

"""How hybrid operators quantise a float input on the fly, each row with its own scale."""

import numpy as np

from pytflite.arrays import Array
from pytflite.numerics.fixed_point import round_half_away


def quantize_rows(
    rows: Array, asymmetric: bool, extremes: Array | None = None
) -> tuple[Array, Array]:
    """AsymmetricQuantizeFloats or SymmetricQuantizeFloats, for each row.

    It returns the int8 values less their zero point, and a column of scales, both as float32.
    For pieces of longer rows, `extremes` has the least and the greatest value of each whole row.
    """
    measured = rows if extremes is None else extremes
    low = measured.min(axis=-1, keepdims=True, initial=0)
    high = measured.max(axis=-1, keepdims=True, initial=0)
    if asymmetric:
        scale = np.where(low == high, 1, (high - low).astype(np.float64) / 255)
        zero_point = round_half_away(-128 - low / scale).clip(-128, 127).astype(np.float32)
        scale = scale.astype(np.float32)
        steps = round_half_away(zero_point + rows * (1 / scale)).clip(-128, 127)
        return steps - zero_point, scale
    largest = np.where(low == high, 127, np.maximum(-low, high))
    return round_half_away(rows * (127 / largest)).clip(-127, 127), largest / 127

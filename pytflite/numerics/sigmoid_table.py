"""The int16 sigmoid and tanh that interpolate in one table, upstream's sigmoid_table_uint16.

Arguments count in steps of 1 / STEPS_PER_UNIT, and results in steps of 2^-15.
"""

import numpy as np
from numpy.typing import ArrayLike

from pytflite.arrays import Array

STEPS_PER_UNIT = 3 * 4096

# The native runtimes' table is one above the rounded sigmoid at these entries.
_RAISED = (
    *(4, 8, 12, 14, 15, 16, 17, 19, 20, 21, 22, 25, 27, 28, 29, 30, 31, 33, 34, 35, 37, 39),
    *(40, 41, 43, 44, 45, 46, 49, 50, 54, 62, 63, 64, 66, 82, 86, 93, 100, 103, 112, 116, 135, 255),
)
_ENTRIES = np.arange(256)
_TABLE = np.rint(65536 / (1 + np.exp(-_ENTRIES / 24))).astype(np.int64) + np.isin(_ENTRIES, _RAISED)


def table_sigmoid(x: ArrayLike) -> Array:
    x = np.asarray(x, np.int64)
    upper = _sigmoid_of_magnitude(x, fraction_bits=9, beyond=65534)
    return np.asarray(np.where(x >= 0, upper + 512, 2**25 - upper + 511) >> 10)


def table_tanh(x: ArrayLike) -> Array:
    """tanh(x) = 2 sigmoid(2x) - 1."""
    x = np.asarray(x, np.int64)
    magnitude = _sigmoid_of_magnitude(x, fraction_bits=8, beyond=65535) - 2**23
    return np.asarray(np.where(x >= 0, magnitude + 128, 127 - magnitude) >> 8)


def _sigmoid_of_magnitude(x: Array, fraction_bits: int, beyond: int) -> Array:
    """sigmoid(|x|) in steps of 2^-(16 + fraction_bits). Past the table, the entry is `beyond`."""
    entry, fraction = np.divmod(np.abs(x), 1 << fraction_bits)
    left = np.minimum(entry, 254)
    between = (_TABLE[left] << fraction_bits) + fraction * (_TABLE[left + 1] - _TABLE[left])
    return np.where(entry == left, between, beyond << fraction_bits)

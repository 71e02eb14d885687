"""A tensor's stored integers, as a board prints them or a text file gives them back."""

import numpy as np

from pytflite.arrays import Array
from pytflite.format.enums import TensorType

_WORD = 2**32


def as_stored(values: Array, type_: TensorType) -> Array | None:
    """The integers of this type that the values spell, or None if they cannot be such integers.

    They may be floats without a fraction, or have been printed with the other sign: as bytes, or
    widened to 32 bits by "%u" or "%x".
    """
    dtype = type_.dtype
    if values.dtype == dtype:
        return values
    if dtype.kind not in "iu" or dtype.itemsize > 4 or values.dtype.kind not in "iuf":
        return None
    if not np.all((np.abs(values.astype(np.float64)) < _WORD) & (values == np.rint(values))):
        return None
    whole, span = values.astype(np.int64), 256**dtype.itemsize
    if whole.min(initial=0) >= 0:
        fits = (whole < span) | (whole >= _WORD - span // 2)
    else:
        fits = (whole >= -span // 2) & (whole < span // 2)
    return whole.astype(dtype) if fits.all() else None

"""The groups of types that kernels declare, and how to store a result of any type."""

import numpy as np

from pytflite.arrays import Array
from pytflite.format.enums import TensorType as T
from pytflite.numerics.floats import round_to_bfloat16
from pytflite.runtime.tensor import Tensor

FLOATS = (T.FLOAT32, T.FLOAT16)
QUANTIZED = (T.INT8, T.UINT8, T.INT16)
INDICES = (T.INT32, T.INT64)


def largest_centred(tensor: Tensor, zero_point: int | None = None) -> int:
    """The largest magnitude of an integer of this tensor less a zero point, by default its own."""
    limits, centre = np.iinfo(tensor.dtype), tensor.zero_point if zero_point is None else zero_point
    return int(max(abs(limits.min - centre), abs(limits.max - centre)))


def largest_stored(*tensors: Tensor | None) -> int:
    """A bound on the magnitudes in these integer tensors, which is exact for constants."""
    bounds = (
        max(-int(t.data.min(initial=0)), int(t.data.max(initial=0)))
        if t.is_constant
        else largest_centred(t, 0)
        for t in tensors
        if t
    )
    return max(bounds, default=0)


def store(output: Tensor, values: Array) -> None:
    """Assignment rounds to every type but bfloat16, which is held as float32."""
    output.data[...] = round_to_bfloat16(values) if output.type is T.BFLOAT16 else values

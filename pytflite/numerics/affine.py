"""Real numbers to quantised integers and back."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pytflite.arrays import Array
from pytflite.format.records import Quantization, TensorRecord
from pytflite.numerics.fixed_point import round_half_away


def quantize(x: ArrayLike, scale: ArrayLike, zero_point: ArrayLike, dtype: np.dtype[Any]) -> Array:
    """AffineQuantize: round(x / scale) + zero_point, clamped to the range of `dtype`."""
    # A true float32 division: multiplying by the reciprocal rounds differently.
    steps = np.asarray(x, np.float32) / np.asarray(scale, np.float32)
    return quantize_steps(steps, zero_point, dtype)


def quantize_steps(steps: Array, zero_point: ArrayLike, dtype: np.dtype[Any]) -> Array:
    """The same, of numbers that are already divided by the scale."""
    limits = np.iinfo(dtype)
    shifted = round_half_away(steps).astype(np.float64) + np.asarray(zero_point)
    # fmax sends NaN to the lowest value, where x86's conversion puts it.
    return np.asarray(np.fmin(np.fmax(shifted, limits.min), limits.max)).astype(dtype)


def quantize_to_even(x: Array, factor: Array, zero_point: Array, dtype: np.dtype[Any]) -> Array:
    """The form of vector code: `factor` is 1 / scale. A NaN gives the highest value."""
    steps = np.rint(np.asarray(x, np.float32) * factor) + zero_point
    limits = np.iinfo(dtype)
    return np.asarray(np.fmax(np.fmin(steps, limits.max), limits.min)).astype(dtype)


def dequantize(x: ArrayLike, scale: ArrayLike, zero_point: ArrayLike) -> Array:
    """(x - zero_point) * scale, in float32."""
    centred = np.asarray(x, np.int64) - np.asarray(zero_point)
    return np.asarray(centred.astype(np.float32) * np.asarray(scale, np.float32))


@np.errstate(all="ignore")
def real_units(record: TensorRecord, values: Array) -> Array:
    """What stored values stand for: themselves, unless the tensor is quantised."""
    if record.quantization is None or values.dtype.kind not in "iu":
        return values
    return dequantize(values, *broadcastable(record.quantization, values.ndim))


def broadcastable(quantization: Quantization, rank: int) -> tuple[Array, Array]:
    """The scales and zero points, shaped to broadcast against a tensor of this rank."""
    scales, zero_points = quantization.scales, quantization.zero_points
    if scales.size == 1:
        return scales.reshape(()), zero_points.reshape(())
    shape = (-1,) + (1,) * max(rank - 1 - quantization.axis, 0)
    return scales.reshape(shape), zero_points.reshape(shape)

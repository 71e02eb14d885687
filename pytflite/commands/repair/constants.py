"""Quantises weights, biases and other constants."""

from dataclasses import replace

import numpy as np

from pytflite.arrays import Array
from pytflite.commands.repair.forms import Form, Range, form_for, stored
from pytflite.commands.repair.network import Layer
from pytflite.format.enums import PACKED_BITS
from pytflite.format.enums import TensorType as T
from pytflite.format.packing import pack, unpack
from pytflite.format.records import Quantization, TensorRecord
from pytflite.numerics.affine import real_units

_CLIPPINGS = np.linspace(1, 0.5, 11, dtype=np.float32)  # shares of the largest weight
_SMALLEST_SCALE = 1e-12


def stored_values(constant: TensorRecord) -> Array:
    assert constant.data is not None
    return unpack(constant, constant.data)


def real_values(constant: TensorRecord) -> Array:
    """Blockwise weights come without their scales, which is enough to recognise them."""
    return np.asarray(real_units(constant, stored_values(constant)), np.float32)


def in_form(like: TensorRecord, values: Array, form: Form) -> TensorRecord:
    record = form.given_to(like)
    return _holding(record, stored(values, record), record.type, record.quantization)


def quantized_constant(
    layer: Layer, position: int, values: Array, type_: T, least_scales: Array | float = 0
) -> TensorRecord:
    """Weights are symmetric, with a scale for each channel if the kernel takes that."""
    like, declared = layer.stored[position], layer.declared
    is_weights = position == layer.weights or layer.type is T.FLOAT32
    if type_ is T.UINT8 or not is_weights:
        least = float(np.max(least_scales)) * (type_.limits[1] - type_.limits[0])
        low, high = Range.of(values)
        return in_form(like, values, form_for(Range(low, max(high, low + least)), type_, 1))
    axis = declared.channel_axis if position == layer.weights else None
    if like.quantization and like.quantization.scales.size > 1 and axis is None:
        axis = like.quantization.axis
    return _symmetric(like, values, type_, axis, least_scales)


def _symmetric(
    like: TensorRecord, values: Array, type_: T, axis: int | None, least_scales: Array | float
) -> TensorRecord:
    others = tuple(at for at in range(values.ndim) if at != axis)
    limit = type_.limits[1]  # on both sides: fast kernels may overflow on -128
    scales = np.abs(values).max(others, keepdims=True) / np.float32(limit)
    if type_ in PACKED_BITS:  # so few steps that finer ones are worth clipping the largest weights
        errors = [
            np.square(_steps(values, scales * share, limit) * scales * share - values).sum(others)
            for share in _CLIPPINGS
        ]
        scales = scales * _CLIPPINGS[np.argmin(errors, axis=0)].reshape(scales.shape)
    flat = np.where(scales > 0, scales, scales.max() or 1).ravel()
    flat = np.maximum(flat, np.max(least_scales) if axis is None else least_scales)
    flat = flat.clip(min=_SMALLEST_SCALE).astype(np.float32)
    quantization = Quantization(flat, np.zeros(flat.size, np.int64), axis or 0)
    return _holding(like, _steps(values, flat.reshape(scales.shape), limit), type_, quantization)


def _steps(values: Array, scales: Array, limit: int) -> Array:
    return np.asarray(np.rint(values / np.maximum(scales, _SMALLEST_SCALE)).clip(-limit, limit))


def least_weight_scales(bias: Array, input_scale: float, accumulator_bits: int) -> Array:
    """With finer ones, the bias would leave the sums less than half of the accumulator."""
    return np.asarray(np.abs(bias.ravel()) / (input_scale * 2.0 ** (accumulator_bits - 2)))


def bias_scales(input_scale: float, weights: TensorRecord) -> Array:
    assert weights.quantization is not None
    return np.asarray(np.float32(input_scale) * weights.quantization.scales)


def quantized_bias(like: TensorRecord, values: Array, scales: Array, type_: T) -> TensorRecord:
    steps = np.rint(values.ravel().astype(np.float64) / scales).clip(*type_.limits)
    return _holding(like, steps, type_, Quantization(scales, np.zeros(scales.size, np.int64)))


def has_scales(constant: TensorRecord, scales: Array) -> bool:
    found = constant.quantization
    if found is None or found.scales.size != scales.size or found.zero_points.any():
        return False
    return bool(np.allclose(found.scales, scales, rtol=1e-5, atol=0))


def _holding(
    like: TensorRecord, values: Array, type_: T, quantization: Quantization | None
) -> TensorRecord:
    return replace(
        like,
        type=type_,
        data=pack(values, type_),
        quantization=quantization,
        block_quantization=None,
        sparsity=None,
        real_range=None,
    )

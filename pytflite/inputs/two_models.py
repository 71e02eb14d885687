"""Gives two models the same real values: an input is read for one, and converted for the other.

Read for each apart, an image could be scaled in two ways, and random values would differ.
"""

import numpy as np

from pytflite.arrays import Array
from pytflite.files import FilePath
from pytflite.format.records import TensorRecord
from pytflite.inputs.input_array import InputArray
from pytflite.inputs.pixels import pixel_scaling
from pytflite.inputs.ports import Port
from pytflite.inputs.readers.dumps import Dump
from pytflite.inputs.request import Inputs
from pytflite.numerics.affine import real_units
from pytflite.runtime.tensor import Tensor

_ALIKE = 0.02  # of a range: a mean of 127.5 and one of 128 are one scaling

_Given = InputArray | Dump | FilePath | None  # None stands for random values


def leading_tensor(port: Port, source: _Given, reading: Inputs) -> Tensor:
    """The tensor for which the source is read.

    Real values go to a float input as they are. Pixels, integers and random values go to a
    quantised one, whose scale says what they stand for. A file goes first to an input whose
    metadata says how to convert it, and else to one that shows how.
    """
    dtype = source.values.dtype if isinstance(source, InputArray) else np.dtype(object)
    is_file = source is not None and not isinstance(source, InputArray)

    # Bytes are what a uint8 input stores, and need no scaling to be known.
    is_stored = any(tensor.record.is_quantized and tensor.dtype == dtype for tensor in port.tensors)
    is_open = not (reading.normalizes or reading.raw or is_stored)

    def fitness(tensor: Tensor) -> tuple[bool, bool, bool, bool, int]:
        card = tensor.record.card
        is_scaled = is_open and bool(card.mean or card.std)
        return (
            is_file and (is_scaled or card.sample_rate is not None),
            is_open and _may_be_pixels(tensor, source) and bool(pixel_scaling(tensor.record)),
            tensor.record.is_quantized != _is_real(source, reading),
            tensor.dtype == dtype,
            tensor.size,  # an open axis is stored as 1, so the larger shape says more
        )

    return max(port.tensors, key=fitness)


def is_read_apart(port: Port, source: _Given, reading: Inputs) -> bool:
    """Whether each of two models, which may be different networks, shows what it takes itself."""
    if len(port.tensors) == 1 or source is None:
        return False
    one, other = port.tensors
    if one.size != other.size or _holds_reals(one) != _holds_reals(other):
        return True
    if one.record.is_quantized and other.record.is_quantized and _is_real(source, reading):
        return True
    if len({tensor.record.card.sample_rate for tensor in port.tensors} - {None}) > 1:
        return True
    shown = [pixel_scaling(tensor.record) for tensor in port.tensors]
    if one.dtype.itemsize == other.dtype.itemsize == 1:  # each holds a pixel or a stored byte
        return isinstance(source, InputArray) or reading.raw or all(shown) or not any(shown)
    if reading.normalizes or not (shown[0] and shown[1]):
        return False
    is_pixels = any(_may_be_pixels(tensor, source) for tensor in port.tensors)
    ranges = shown[0].scaling.range, shown[1].scaling.range
    return is_pixels and not np.allclose(*ranges, rtol=0, atol=_ALIKE * np.ptp(ranges[0]))


def handed_on(values: Array, source: TensorRecord, target: TensorRecord, origin: str) -> InputArray:
    """One tensor's values, in a form that `fit` stores in another as the same real ones."""
    if source.is_stored_like(target):
        return InputArray(origin, values)
    real = real_units(source, values)
    real = real.astype(np.float32) if target.is_quantized else real
    return InputArray(origin, real, conversions=["dequantised"] if source.is_quantized else [])


def _may_be_pixels(tensor: Tensor, source: _Given) -> bool:
    if isinstance(source, InputArray):
        return source.values.dtype == np.uint8 and tensor.dtype.kind == "f"
    return source is not None and not isinstance(source, Dump)


def _is_real(source: _Given, reading: Inputs) -> bool:
    if source is None or reading.raw:
        return False
    is_float = isinstance(source, InputArray) and source.values.dtype.kind == "f"
    return is_float or reading.normalizes


def _holds_reals(tensor: Tensor) -> bool:
    return tensor.dtype.kind == "f" or tensor.record.is_quantized

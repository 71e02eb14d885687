"""Gives two models the same real values: an input is read for one, and converted for the other.

Read for each apart, an image could be scaled in two ways, and random values would differ.
"""

import numpy as np

from pytflite.arrays import Array
from pytflite.files import FilePath
from pytflite.format.records import TensorRecord
from pytflite.inputs.input_array import InputArray
from pytflite.inputs.ports import Port
from pytflite.inputs.request import Inputs
from pytflite.numerics.affine import real_units
from pytflite.runtime.tensor import Tensor

_Given = InputArray | FilePath | None  # None stands for random values


def leading_tensor(port: Port, source: _Given, reading: Inputs) -> Tensor:
    """The tensor for which the source is read.

    Real values go to a float input as they are. Pixels, integers and random values go to a
    quantised one, whose scale says what they stand for. A file goes first to an input whose
    metadata says how to convert it.
    """
    dtype = source.values.dtype if isinstance(source, InputArray) else np.dtype(object)
    is_file = source is not None and not isinstance(source, InputArray)

    def fitness(tensor: Tensor) -> tuple[bool, bool, bool, int]:
        card = tensor.record.card
        is_scaled = bool(card.mean or card.std) and not (reading.normalizes or reading.raw)
        return (
            is_file and (is_scaled or card.sample_rate is not None),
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
    if one.record.is_quantized and other.record.is_quantized:
        are_bytes = one.dtype.itemsize == other.dtype.itemsize == 1  # as pixels are
        if _is_real(source, reading) or are_bytes:
            return True
    cards = one.record.card, other.record.card
    scalings = {(card.mean, card.std) for card in cards if card.mean or card.std}
    return len(scalings) > 1 or len({card.sample_rate for card in cards} - {None}) > 1


def handed_on(values: Array, source: TensorRecord, target: TensorRecord, origin: str) -> InputArray:
    """One tensor's values, in a form that `fit` stores in another as the same real ones."""
    if source.is_stored_like(target):
        return InputArray(origin, values)
    real = real_units(source, values)
    real = real.astype(np.float32) if target.is_quantized else real
    return InputArray(origin, real, conversions=["dequantised"] if source.is_quantized else [])


def _is_real(source: _Given, reading: Inputs) -> bool:
    if source is None or reading.raw:
        return False
    is_float = isinstance(source, InputArray) and source.values.dtype.kind == "f"
    return is_float or reading.normalizes


def _holds_reals(tensor: Tensor) -> bool:
    return tensor.dtype.kind == "f" or tensor.record.is_quantized

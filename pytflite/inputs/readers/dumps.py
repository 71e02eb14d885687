"""Bare bytes, such as a tensor dumped from a board."""

import math
from dataclasses import dataclass, replace

import numpy as np

from pytflite.arrays import Shape
from pytflite.errors import BadValueError
from pytflite.format.enums import TensorType
from pytflite.format.packing import pack, unpack
from pytflite.inputs.input_array import InputArray
from pytflite.inputs.request import Inputs
from pytflite.inputs.shapes import allowed_shape
from pytflite.runtime.tensor import Tensor

DUMP_SUFFIXES = (".bin", ".raw")


@dataclass(frozen=True)
class Dump:
    """Bytes from a binary file, a C array or hexadecimal text, which a tensor gives a type."""

    origin: str
    content: bytes


def stored_size(tensor: Tensor) -> int:
    """In bytes, with narrow integers packed. Strings have none."""
    return 0 if tensor.dtype.hasobject else (tensor.size * _bits(tensor) + 7) // 8


def decode_dump(dump: Dump, tensor: Tensor, reading: Inputs) -> InputArray:
    shown, content = dump.origin, dump.content
    if tensor.dtype.hasobject:
        return InputArray(shown, np.array(content, object), conversions=["its bytes as one string"])
    if reading.normalizes and len(content) == tensor.size:  # as a camera gives its pixels
        values = np.frombuffer(content, np.uint8).reshape(tensor.shape)
        return InputArray(shown, values, conversions=[f"bytes read as uint8{list(tensor.shape)}"])
    shape = _shape(len(content), tensor, reading, shown)
    values = unpack(replace(tensor.record, shape=shape, sparsity=None), memoryview(content))
    if tensor.type is TensorType.BOOL:
        values = values.view(np.uint8)  # so that bytes other than 0 and 1 are refused
    order = ", little-endian" if len(content) > values.size else ""
    return InputArray(
        shown, values, conversions=[f"bytes read as {tensor.type}{list(shape)}{order}"]
    )


def _bits(tensor: Tensor) -> int:
    return pack(np.zeros(8), tensor.type).nbytes  # eight values take as many bytes as one has bits


def _shape(size: int, tensor: Tensor, reading: Inputs, shown: str) -> Shape:
    """A dump has no header, so a longer one may hold more values or wider ones."""
    allowed = allowed_shape(tensor)
    bits, wanted = _bits(tensor), stored_size(tensor)
    if size == wanted:
        return tensor.shape
    advice = ""
    step = -math.prod(allowed) * bits
    if allowed.count(-1) == 1 and step and size and not size * 8 % step:
        shape = tuple(size * 8 // step if length == -1 else length for length in allowed)
        if reading.raw:
            return shape
        advice = f". If it holds {tensor.type}{list(shape)}, give --raw"
    if size == tensor.size:
        advice += ". If it holds one byte for each value, give --mean or --std"
    elif size in (2 * tensor.size, 4 * tensor.size, 8 * tensor.size):
        advice += f". If it holds {size // tensor.size * 8}-bit values, save them as a .npy file"
    raise BadValueError(f"{shown} has {size:,} bytes, and {tensor} takes {wanted:,}{advice}")

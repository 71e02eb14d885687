"""A file of bare bytes, such as a tensor dumped from a board."""

import math
import os
from dataclasses import replace

import numpy as np

from pytflite.arrays import Shape
from pytflite.errors import BadValueError
from pytflite.files import FilePath
from pytflite.format.enums import TensorType
from pytflite.format.packing import pack, unpack
from pytflite.inputs.input_array import InputArray
from pytflite.inputs.readers.text import read_bytes
from pytflite.inputs.request import Inputs
from pytflite.inputs.shapes import allowed_shape
from pytflite.runtime.tensor import Tensor

DUMP_SUFFIXES = (".bin", ".raw")


def read_dump(path: FilePath, tensor: Tensor, reading: Inputs) -> InputArray:
    shown, content = repr(os.fspath(path)), read_bytes(path)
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


def _shape(size: int, tensor: Tensor, reading: Inputs, shown: str) -> Shape:
    """A dump has no header, so a longer one may hold more values or wider ones."""
    allowed = allowed_shape(tensor)
    bits = pack(np.zeros(8), tensor.type).nbytes  # eight values take as many bytes as one has bits
    wanted = (tensor.size * bits + 7) // 8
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

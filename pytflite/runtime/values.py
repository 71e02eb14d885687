"""Arrays crossing between the caller and a tensor. Nothing is ever cast."""

import numpy as np
from numpy.typing import ArrayLike

from pytflite.arrays import Array
from pytflite.errors import BadValueError
from pytflite.format.enums import TensorType
from pytflite.runtime.subgraph import Subgraph
from pytflite.runtime.tensor import Storage, Tensor


def to_array(tensor: Tensor, value: ArrayLike) -> Array:
    """`value` as an array of the tensor's type, in any shape."""
    try:
        if tensor.type is TensorType.STRING:
            return to_strings(value)
        array = np.asarray(value)
    except ValueError as error:
        raise BadValueError(
            f"Cannot set tensor: the value does not suit {tensor}: {error}"
        ) from error
    if array.dtype.newbyteorder("=") != tensor.dtype:
        raise BadValueError(
            f"Cannot set tensor: Got value of type {array.dtype.name.upper()} but expected type "
            f"{tensor.type.name} for input {tensor.index}, name: {tensor.name!r}"
        )
    return array


def to_strings(value: ArrayLike) -> Array:
    """An object array of `bytes`. Left to choose a type, NumPy would drop trailing NULs."""
    array = np.array(value, object)
    return np.fromiter(map(_to_bytes, array.flat), object).reshape(array.shape)


def _to_bytes(item: object) -> bytes:
    if isinstance(item, str):
        return item.encode()
    if isinstance(item, bytes):
        return bytes(item)
    raise BadValueError(f"a string must be str or bytes, not {type(item).__name__}")


def write(tensor: Tensor, value: ArrayLike) -> None:
    array = to_array(tensor, value)
    mismatch = "Cannot set tensor: Dimension mismatch. Got {} but expected {} for {}input {}."
    if array.ndim != tensor.ndim:
        raise BadValueError(mismatch.format(array.ndim, tensor.ndim, "", tensor.index))
    for axis, (got, expected) in enumerate(zip(array.shape, tensor.shape, strict=True)):
        if got != expected:
            raise BadValueError(
                mismatch.format(got, expected, f"dimension {axis} of ", tensor.index)
            )
    if tensor.is_constant:
        raise BadValueError(f"Cannot set tensor: {tensor} is a constant")
    if not _has_data(tensor):
        raise BadValueError(
            "Cannot set tensor: Tensor is unallocated. Try calling allocate_tensors() first"
        )
    tensor.data[...] = array


def view(subgraph: Subgraph, tensor: Tensor) -> Array:
    """The tensor's memory, unless it may hold something else by now."""
    if not _has_data(tensor):
        raise BadValueError("Tensor data is null. Run allocate_tensors() first")
    if tensor.storage is Storage.ARENA and tensor not in subgraph.kept:
        raise BadValueError(
            f"{tensor} is an intermediate, whose memory is reused during an invoke. To read it, "
            "make the interpreter with experimental_preserve_all_tensors=True"
        )
    return tensor.data.view()


def copy(data: Array) -> Array:
    """What LiteRT hands out: a new array, or a NumPy scalar for a number of rank 0."""
    return data.copy() if data.ndim or data.dtype.hasobject else data[()]


def _has_data(tensor: Tensor) -> bool:
    return tensor.is_allocated and tensor.data.shape == tensor.shape

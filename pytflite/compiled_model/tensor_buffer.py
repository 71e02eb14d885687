"""The memory through which values enter and leave a CompiledModel."""

from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from pytflite.arrays import Array
from pytflite.errors import BadStateError, BadValueError

# LiteRT reads and writes any buffer as any of these. We also take the buffer's own type.
_TYPES = {"float32", "float16", "bfloat16", "int64", "int32", "int8", "uint8", "bool"}


class DestroyedError(BadValueError, BadStateError):
    """LiteRT raises ValueError for some uses of a destroyed buffer, and RuntimeError for others."""


class TensorBuffer:
    """Bytes, with a type and a shape. As in LiteRT, `write` and `read` never convert values."""

    def __init__(self, array: Array) -> None:
        self._held: Array | None = array

    @classmethod
    def create_from_host_memory(cls, data_array: Array) -> Self:
        """A flat buffer that shares the array's memory."""
        _require_array(data_array)
        _supported(data_array.dtype)
        if not data_array.flags.c_contiguous:
            raise BadValueError("an array must be C-contiguous to share its memory")
        return cls(data_array.reshape(-1))

    def write(self, data_array: Array) -> None:
        """Copy the array's bytes to the start of the buffer."""
        _require_array(data_array)
        _supported(data_array.dtype, self._array.dtype)
        self._store(data_array)

    def read(self, num_elements: int, output_dtype: DTypeLike) -> Array:
        """A flat copy of the start of the buffer."""
        if num_elements < 0:
            raise BadValueError(f"cannot read {num_elements} elements")
        return self._start(num_elements, _supported(output_dtype, self._array.dtype)).copy()

    def get_tensor_details(self) -> dict[str, Any]:
        return {"dtype": self._array.dtype.name, "shape": list(self._array.shape)}

    def destroy(self) -> None:
        self._held = None

    @property
    def _array(self) -> Array:
        if self._held is None:
            raise DestroyedError("the TensorBuffer has been destroyed")
        return self._held

    def _store(self, values: Array) -> None:
        if not self._array.flags.writeable:
            raise BadStateError("the buffer shares the memory of a read-only array")
        self._start(values.size, values.dtype).reshape(values.shape)[...] = values

    def _start(self, count: int, dtype: np.dtype[Any]) -> Array:
        """A flat view of the first bytes."""
        array = self._array
        if count * dtype.itemsize > array.nbytes:
            held = f"{array.dtype}{list(array.shape)}"
            raise BadStateError(f"{count:,} values of {dtype} do not fit a buffer of {held}")
        return np.ndarray(count, dtype, array)


def _require_array(value: object) -> None:
    if not isinstance(value, np.ndarray):
        raise BadValueError(f"a TensorBuffer takes a NumPy array, not {type(value).__name__}")


def _supported(given: DTypeLike, own: np.dtype[Any] | None = None) -> np.dtype[Any]:
    if own is not None and (given is own or given is own.type):  # a type's name is slow to get
        return own
    try:
        dtype = np.dtype(given)
    except TypeError as error:
        raise BadValueError(f"{given!r} is not a type") from error
    if not (dtype.isnative and dtype.name in _TYPES) and (own is None or dtype != own):
        raise BadValueError(f"a TensorBuffer cannot be read or written as {dtype}")
    return dtype

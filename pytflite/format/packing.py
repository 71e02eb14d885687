"""A tensor's stored bytes to an array, and back."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from pytflite.arrays import Array
from pytflite.errors import LimitError, ModelError
from pytflite.format.enums import PACKED_BITS, TensorType
from pytflite.format.records import Sparsity, TensorRecord
from pytflite.format.sparse import positions, stored_count
from pytflite.format.strings import pack_strings, unpack_strings

_STORED_BITS = PACKED_BITS | {TensorType.BFLOAT16: 16}


def is_expanded(record: TensorRecord) -> bool:
    """Whether its values take memory of their own."""
    return bool(record.sparsity) or record.type in (*_STORED_BITS, TensorType.STRING)


def unpack(record: TensorRecord, data: memoryview) -> Array:
    """A constant's values, read-only: a view of the file, unless it is packed or sparse."""
    if record.type is TensorType.STRING:
        return unpack_strings(record, data)
    with _naming(record):
        if record.sparsity:
            values = _expanded(record, record.sparsity, data)
        else:
            values = _values(record.type, math.prod(record.shape), data)
    values.setflags(write=False)
    return values.reshape(record.shape)


def require_whole(record: TensorRecord, data: memoryview) -> None:
    """Refuse a dense constant whose buffer is too short, without unpacking it."""
    with _naming(record):
        _stored_size(record.type, math.prod(record.shape), data)


@contextmanager
def _naming(record: TensorRecord) -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        form = f"{'sparse ' if record.sparsity else ''}{record.type}{list(record.shape)}"
        raise ModelError(f"tensor {record.name!r} is {form}, and {error}") from None


def _stored_size(type_: TensorType, count: int, data: memoryview) -> int:
    size = (count * _STORED_BITS.get(type_, 8 * type_.dtype.itemsize) + 7) // 8
    if len(data) < size:
        raise ModelError(f"it takes {size:,} bytes, but its buffer has {len(data):,}")
    return size


def _values(type_: TensorType, count: int, data: memoryview) -> Array:
    dtype, size = type_.dtype, _stored_size(type_, count, data)
    if not count:
        return np.empty(0, dtype)
    if bits := PACKED_BITS.get(type_):  # several to a byte, the lowest bits first
        stored = np.frombuffer(data, dtype, size)
        at_the_top = np.stack([stored << shift for shift in range(8 - bits, -1, -bits)], axis=1)
        return np.asarray(at_the_top >> (8 - bits)).ravel()[:count]
    if type_ is TensorType.BFLOAT16:  # the high half of a float32
        return (np.frombuffer(data, np.uint16, count).astype(np.uint32) << 16).view(dtype)
    return np.frombuffer(data, dtype, count)


def _expanded(record: TensorRecord, sparsity: Sparsity, data: memoryview) -> Array:
    stored = _values(record.type, stored_count(sparsity, record.shape), data)
    try:
        dense = np.zeros(math.prod(record.shape), stored.dtype)
    except MemoryError as error:
        raise LimitError(
            f"the system cannot provide the memory to expand tensor {record.name!r}, "
            f"which is sparse {record.type}{list(record.shape)}"
        ) from error
    dense[positions(sparsity, record.shape)] = stored
    return dense


def pack(values: Array, type_: TensorType) -> memoryview:
    if type_ is TensorType.STRING:
        return pack_strings(values)
    flat = values.astype(type_.dtype).ravel()
    if bits := PACKED_BITS.get(type_):
        shifts = np.arange(0, 8, bits, dtype=np.uint8)
        fields = np.pad(flat.view(np.uint8) & (2**bits - 1), (0, -flat.size % shifts.size))
        flat = np.bitwise_or.reduce(fields.reshape(-1, shifts.size) << shifts, axis=1)
    elif type_ is TensorType.BFLOAT16:
        flat = (flat.view(np.uint32) >> 16).astype(np.uint16)
    return memoryview(flat.tobytes())

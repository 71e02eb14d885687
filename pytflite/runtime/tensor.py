"""A tensor at run time: a shape that Prepare sets, and an array that the plan provides."""

import math
from collections.abc import Iterable
from dataclasses import replace
from enum import Enum
from functools import cached_property

import numpy as np

from pytflite.arrays import Array, Shape
from pytflite.errors import ModelError, OperatorError
from pytflite.format.enums import PACKED_BITS, TensorType
from pytflite.format.packing import is_expanded, require_whole, unpack
from pytflite.format.records import ABSENT, Quantization, TensorRecord
from pytflite.limits import current_limits
from pytflite.runtime.budget import Budget

MAX_RANK = 32
_MAX_ELEMENTS = 2**58  # NumPy needs the size in bytes to fit in 63 bits
_UNALLOCATED = np.empty(0)


class Storage(Enum):
    CONSTANT = "constant"  # a read-only view of the file
    FOLDED = "folded"  # computed once, at Prepare
    ARENA = "arena"  # in the head, sharing memory with tensors that live at other times
    STATE = "state"  # in the tail, kept across invokes
    DYNAMIC = "dynamic"  # outside the plan, because its size is known only during an invoke


_KNOWN = Storage.CONSTANT, Storage.FOLDED


class Tensor:
    """Strings are held as object arrays of `bytes`, and packed types one element to a byte."""

    def __init__(self, index: int, record: TensorRecord, budget: Budget | None = None) -> None:
        self.index = index
        self.budget = budget or Budget(current_limits())
        self.record = record
        self.name = record.name
        self.type = record.type
        self.dtype = record.type.dtype
        self.shape: Shape = record.shape
        self.storage = Storage.STATE if record.is_variable else Storage.ARENA
        self.stored: memoryview | None = None  # a dense constant's bytes, as the file has them
        self.is_movable = False  # its `data` may be another array at each invoke
        self._given_back: Array | None = None
        self.data = _UNALLOCATED

    def __repr__(self) -> str:
        return f"tensor {self.index} {self.name!r} {self.type}{list(self.shape)}"

    @cached_property
    def data(self) -> Array:
        """A plain attribute. But unpacking, and the copy after `give_back`, wait for a reader."""
        if self._given_back is not None:
            copy, self._given_back = self._given_back.copy(), None
            return copy
        assert self.stored is not None
        return self._unpack(self.stored)

    def borrow(self, array: Array) -> None:
        """Have a movable tensor lie in a caller's array, until `give_back`."""
        self.data, self._given_back = array, None

    def give_back(self) -> None:
        """From now on, nothing that is done to the tensor changes the borrowed array."""
        self._given_back = vars(self).pop("data", self._given_back)

    def rows(self, start: int, count: int) -> Array:
        """Some rows of a constant matrix. If they begin on a byte, no others are unpacked."""
        bits, shape = PACKED_BITS.get(self.type), (min(count, self.shape[0] - start), self.shape[1])
        if self.stored is None or not bits or start * shape[1] * bits % 8:
            return self.data[start : start + count]
        return unpack(
            replace(self.record, shape=shape), self.stored[start * shape[1] * bits // 8 :]
        )

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def is_constant(self) -> bool:
        """Whether Prepare may read `data`."""
        return self.storage in _KNOWN

    @property
    def is_dynamic(self) -> bool:
        return self.storage is Storage.DYNAMIC

    @property
    def is_allocated(self) -> bool:
        return self.stored is not None or self.data is not _UNALLOCATED

    @property
    def quantization(self) -> Quantization | None:
        return self.record.quantization

    @property
    def scale(self) -> float:
        """The one scale of a tensor that is quantised as a whole."""
        if self.quantization is None:
            raise OperatorError(f"{self} must be quantised, and has no scale")
        scales = self.quantization.scales
        if scales.size != 1:
            raise OperatorError(f"{self} must have one scale, not {scales.size}")
        if not 0 < scales[0] < math.inf:
            raise OperatorError(f"{self} has the scale {scales[0]}, which must be positive")
        return float(scales[0])

    @property
    def zero_point(self) -> int:
        return int(self.quantization.zero_points[0]) if self.quantization else 0

    def resize(self, shape: Iterable[int]) -> None:
        """Set the shape. A dynamic tensor gets its memory now, others when the arena is planned."""
        self.set_shape(shape)
        self.require_possible()

    def require_possible(self) -> None:
        """An empty tensor counts too, as kernels make tables and loops for its other axes."""
        if size := self.nbytes:
            self.budget.require_possible(size, self)
        else:
            size = _extent(self.shape) * self.dtype.itemsize
            self.budget.require_possible(size, f"one entry of {self}")

    def set_shape(self, shape: Iterable[int]) -> None:
        """The same, except that a size past the memory limit is left for allocation to refuse."""
        shape = tuple(map(int, shape))
        if not is_possible(shape):
            raise OperatorError(f"{self} cannot take the shape {list(shape)}")
        if self.storage is Storage.STATE and shape != self.shape:
            raise OperatorError(f"{self} is a variable, and cannot take the shape {list(shape)}")
        if self.is_dynamic and not (self.is_allocated and self.data.shape == shape):
            self.data = self._fresh(shape)
        self.shape = shape

    def allocate(self) -> None:
        """Give the tensor memory of its own, outside the arena."""
        self.data = self._fresh(self.shape)

    def _fresh(self, shape: Shape) -> Array:
        data = self.budget.zeros(shape, self.dtype, self)
        if self.type is TensorType.STRING:
            data.fill(b"")
        return data

    def clear(self) -> None:
        """As a variable starts. A zero point that does not fit wraps, as it does natively."""
        if self.type is TensorType.INT8:
            self.data[...] = np.int64(self.zero_point).astype(np.int8)
        else:
            self.data[...] = b"" if self.type is TensorType.STRING else 0

    def make_dynamic(self) -> None:
        """Leave the tensor out of the plan, so that an invoke may resize it."""
        if self.storage is Storage.ARENA:
            self.storage = Storage.DYNAMIC
            self.allocate()

    def release(self) -> None:
        """Forget what the last Prepare decided about this output."""
        self.storage, self.shape, self.data = Storage.ARENA, self.record.shape, _UNALLOCATED

    def load_constant(self, data: memoryview) -> None:
        if self.type in PACKED_BITS and not self.record.sparsity:
            require_whole(self.record, data)
            vars(self).pop("data", None)
        else:
            self.data = self._unpack(data)
        self.storage, self.stored = Storage.CONSTANT, None if self.record.sparsity else data

    def _unpack(self, data: memoryview) -> Array:
        size = self.nbytes if is_expanded(self.record) else 0
        if self.type is TensorType.STRING:  # each tensor that shares the buffer copies it
            size += len(data)
        self.budget.require(size, self)
        values = unpack(self.record, data)
        return self.budget.count(values, size) if size else values

    def validate(self) -> None:
        """Refuse a record that no kernel should have to think about."""
        if not is_possible(self.shape):
            raise ModelError(f"{self} has an impossible shape")
        if (quantization := self.quantization) is None:
            return
        count, zero_points = quantization.scales.size, quantization.zero_points
        if zero_points.size != count:
            raise ModelError(f"{self} has {count} scales and {zero_points.size} zero points")
        if zero_points.min() < -(2**31) or zero_points.max() >= 2**31:
            raise ModelError(f"{self} has a zero point that does not fit in 32 bits")
        # Some converters give a rank-1 bias the axis of its weights.
        axis = 0 if self.ndim == 1 else quantization.axis
        if count > 1 and not (0 <= axis < self.ndim and self.shape[axis] == count):
            raise ModelError(f"{self} has {count} scales, which does not match its axis {axis}")


def _extent(shape: Shape) -> int:
    """The size, not counting empty axes. NumPy checks it even for an empty array."""
    return math.prod(shape) or math.prod(filter(None, shape))


def is_possible(shape: Shape) -> bool:
    if not shape:
        return True
    return len(shape) <= MAX_RANK and min(shape) >= 0 and _extent(shape) <= _MAX_ELEMENTS


def absent_tensor() -> Tensor:
    """What a node finds in the place of an optional input that the model leaves out."""
    tensor = Tensor(ABSENT, TensorRecord("(absent)", TensorType.FLOAT32, (0,)))
    tensor.load_constant(memoryview(b""))
    return tensor

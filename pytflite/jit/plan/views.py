"""Strided views of memory that has no address yet."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pytflite.arrays import Array, Shape
from pytflite.jit.codegen.ir import U8, U64, DType
from pytflite.jit.plan.program import DerivedBuffer, TensorBuffer, VariableBuffer
from pytflite.plain_data import plain_data


@dataclass(eq=False, slots=True)
class Block:
    """A stretch of memory: a tensor's or a variable's, a constant, or else a temporary."""

    nbytes: int
    home: TensorBuffer | VariableBuffer | DerivedBuffer | None = None
    values: Array | None = None  # if they never change, and so may be read while planning
    written_at: int = -1  # the position of the last stage that writes it

    @property
    def is_temporary(self) -> bool:
        """Whether it is to get a place in the workspace."""
        return self.home is None and self.values is None


class View(NamedTuple):
    """Elements of a block, arranged as in a NumPy array, but strides and offset count elements."""

    block: Block
    dtype: DType
    shape: Shape
    strides: Shape
    offset: int = 0
    step: int = 0  # by which the offset grows after each pass of a `repeat`

    @classmethod
    def empty(cls, shape: Shape, dtype: DType) -> "View":
        return cls(Block(math.prod(shape) * dtype.itemsize), dtype, shape, dense_strides(shape))

    @classmethod
    def of(cls, home: TensorBuffer | VariableBuffer, data: Array) -> "View":
        """All of a tensor or a variable, whose array is `data`."""
        values = None if data.flags.writeable else np.asarray(data, order="C")
        block = Block(data.nbytes, home, values)
        return cls(block, memory_type(data.dtype), data.shape, dense_strides(data.shape))

    @classmethod
    def constant(cls, array: Array) -> "View":
        """Values that nothing will write. The program keeps them."""
        array = np.asarray(array, order="C")
        block = Block(array.nbytes, values=array)
        return cls(block, memory_type(array.dtype), array.shape, dense_strides(array.shape))

    @classmethod
    def table(cls, array: Array) -> "View":
        """A scalar view of a constant's first element, from which a formula reaches the rest."""
        return cls.constant(array).restride((), ())

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_dense(self) -> bool:
        steps = zip(self.shape, self.strides, dense_strides(self.shape), strict=True)
        return all(size == 1 or stride == dense for size, stride, dense in steps)

    @property
    def is_strided(self) -> bool:
        """Whether a vector along the last axis takes a load or a store for each of its lanes."""
        return bool(self.shape) and self.shape[-1] > 1 and self.strides[-1] not in (0, 1)

    @property
    def fills_block(self) -> bool:
        return self.is_dense and self.size * self.dtype.itemsize == self.block.nbytes

    @property
    def is_constant(self) -> bool:
        return self.block.values is not None

    def values(self) -> Array:
        """The elements of a constant view."""
        size = self.dtype.itemsize
        strides = [stride * size for stride in self.strides]
        return np.ndarray(self.shape, self.dtype, self.block.values, self.offset * size, strides)

    def restride(self, shape: Iterable[int], strides: Iterable[int], offset: int = 0) -> "View":
        offset += self.offset
        return View(self.block, self.dtype, tuple(shape), tuple(strides), offset, self.step)

    def stepping(self) -> "View":
        """Each entry along the first axis in turn: one for each pass of a `repeat`."""
        return self.entry(0)._replace(step=self.strides[0])

    def entry(self, index: int) -> "View":
        return self.restride(self.shape[1:], self.strides[1:], index * self.strides[0])

    def reshape(self, shape: Shape) -> "View":
        assert self.is_dense and math.prod(shape) == self.size
        return self.restride(shape, dense_strides(shape))

    def reshaped(self, shape: Shape) -> "View | None":
        """The same for any view, if no copy is needed."""
        picked = self.pick(shape, dense_strides(shape))
        return picked if picked and picked.shape == shape else None

    def pick(self, shape: Shape, strides: Shape, offset: int = 0) -> "View | None":
        """The elements that these strides would pick from a dense copy, if no copy is needed.

        An axis that runs across several of this view's axes becomes several, so the result may
        have more axes than `shape`. Its elements are in the same order.
        """
        if self.is_dense:
            return self.restride(shape, strides, offset)
        own = AxisMerger.of([self], len(self.shape))(self)
        dense, axes = dense_strides(own.shape), list[tuple[int, int]]()
        reach = [offset // unit % size for unit, size in zip(dense, own.shape, strict=True)]
        start = sum(index * stride for index, stride in zip(reach, own.strides, strict=True))
        for size, stride in zip(shape, strides, strict=True):
            pieces = [(size, 0)] if size == 1 or stride == 0 else []
            while size > 1 and stride:
                axis = next((a for a, unit in enumerate(dense) if unit <= stride), None)
                if axis is None or stride % dense[axis]:
                    return None
                step = stride // dense[axis]
                count = min(size, -(-own.shape[axis] // step))
                reach[axis] += (count - 1) * step
                if count == 1 or size % count or reach[axis] >= own.shape[axis]:
                    return None
                pieces.insert(0, (count, step * own.strides[axis]))
                size, stride = size // count, stride * count
            axes += pieces
        return self.restride((size for size, _ in axes), (stride for _, stride in axes), start)

    def unrepeated(self) -> "View":
        """With one entry along each axis that was broadcast."""
        sizes = (
            size if stride else 1 for size, stride in zip(self.shape, self.strides, strict=True)
        )
        return self.restride(sizes, self.strides)

    def broadcast_to(self, shape: Shape) -> "View":
        own = [
            0 if size == 1 else step for size, step in zip(self.shape, self.strides, strict=True)
        ]
        return self.restride(shape, [0] * (len(shape) - len(own)) + own)

    def transpose(self, *axes: int) -> "View":
        return self.restride((self.shape[a] for a in axes), (self.strides[a] for a in axes))

    def slice(self, axis: int, start: int, count: int, step: int = 1) -> "View":
        shape, strides = list(self.shape), list(self.strides)
        shape[axis], strides[axis] = count, strides[axis] * step
        return self.restride(shape, strides, start * self.strides[axis])

    def split(self, axis: int, outer: int) -> "View":
        """One axis as two, of which the first has `outer` entries."""
        shape, strides, inner = list(self.shape), list(self.strides), self.shape[axis] // outer
        shape[axis : axis + 1] = outer, inner
        strides[axis : axis + 1] = strides[axis] * inner, strides[axis]
        return self.restride(shape, strides)

    @property
    def can_flatten(self) -> bool:
        return self._last_axes_merge or self.is_constant

    def flatten(self) -> "View":
        """[..., a, b] as [..., 1, a * b]. A constant is copied if its strides do not allow it."""
        (*outer, a, b), strides = self.shape, self.strides[:-2]
        shape = *outer, 1, a * b
        if self._last_axes_merge:
            return self.restride(shape, (*strides, 0, self.strides[-2 if b == 1 else -1]))
        distinct = self.values()[*(slice(None if stride else 1) for stride in strides), ...]
        return View.constant(distinct.reshape(*distinct.shape[:-2], 1, -1)).broadcast_to(shape)

    @property
    def _last_axes_merge(self) -> bool:
        return 1 in self.shape[-2:] or self.strides[-2] == self.strides[-1] * self.shape[-1]


def memory_type(dtype: DType) -> DType:
    return {"b": U8, "c": U64}.get(dtype.kind, dtype)


def dense_strides(shape: Shape) -> Shape:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def memory_order(strides: Shape) -> list[int]:
    """The axes, from the one with the longest stride."""
    return sorted(range(len(strides)), key=lambda axis: -abs(strides[axis]))


@plain_data()
class AxisMerger:
    """Merges neighbours among the first `count` axes, where the strides of several views allow it.

    Fewer axes mean less index arithmetic, and longer runs for vectors.
    """

    count: int
    axes: Shape
    shape: Shape

    @classmethod
    def of(cls, views: Sequence[View], count: int) -> "AxisMerger":
        axes: list[int] = []
        shape: list[int] = []
        for axis, size in enumerate(views[0].shape[:count]):
            if size == 1:
                continue
            if axes and all(view.strides[axes[-1]] == view.strides[axis] * size for view in views):
                axes[-1], shape[-1] = axis, shape[-1] * size
            else:
                axes.append(axis)
                shape.append(size)
        return cls(count, tuple(axes), tuple(shape) or (1,))

    def __call__(self, view: View) -> View:
        strides = [view.strides[axis] for axis in self.axes] or [0]
        rest = slice(self.count, None)
        return view.restride((*self.shape, *view.shape[rest]), (*strides, *view.strides[rest]))

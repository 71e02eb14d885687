"""Strided views of memory that may not have an address yet."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pytflite.arrays import Array, Shape
from pytflite.jit.codegen.ir import U8, DType


@dataclass(eq=False, slots=True)
class Block:
    """A stretch of memory: `array`, or else a place in the workspace that is planned later."""

    nbytes: int
    array: Array | None = None
    written_at: int = -1  # the position of the last stage that writes it


class View(NamedTuple):
    """As a NumPy array, but strides and the offset count elements."""

    block: Block
    dtype: DType
    shape: Shape
    strides: Shape
    offset: int = 0

    @classmethod
    def empty(cls, shape: Shape, dtype: DType) -> "View":
        return cls(Block(math.prod(shape) * dtype.itemsize), dtype, shape, dense_strides(shape))

    @classmethod
    def of(cls, array: Array) -> "View":
        array = np.asarray(array, order="C")
        block = Block(array.nbytes, array)
        return cls(block, memory_type(array.dtype), array.shape, dense_strides(array.shape))

    @classmethod
    def fixed(cls, array: Array) -> "View":
        """Of values that nothing will write."""
        array = np.asarray(array, order="C").view()
        array.setflags(write=False)
        return cls.of(array)

    @classmethod
    def table(cls, array: Array) -> "View":
        """The first of some fixed values, from which a formula reaches the others."""
        return cls.fixed(array).restride((), ())

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_dense(self) -> bool:
        steps = zip(self.shape, self.strides, dense_strides(self.shape), strict=True)
        return all(size == 1 or stride == dense for size, stride, dense in steps)

    @property
    def is_fixed(self) -> bool:
        return self.block.array is not None and not self.block.array.flags.writeable

    def values(self) -> Array:
        """Of a fixed view."""
        size = self.dtype.itemsize
        strides = [stride * size for stride in self.strides]
        return np.ndarray(self.shape, self.dtype, self.block.array, self.offset * size, strides)

    def restride(self, shape: Iterable[int], strides: Iterable[int], offset: int = 0) -> "View":
        return View(self.block, self.dtype, tuple(shape), tuple(strides), self.offset + offset)

    def reshape(self, shape: Shape) -> "View":
        assert self.is_dense and math.prod(shape) == self.size
        return self.restride(shape, dense_strides(shape))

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
        return self._ends_evenly or self.is_fixed

    def flatten(self) -> "View":
        """[..., a, b] as [..., 1, a * b]. Fixed values are written out anew if they must be."""
        (*outer, a, b), strides = self.shape, self.strides[:-2]
        shape = *outer, 1, a * b
        if self._ends_evenly:
            return self.restride(shape, (*strides, 0, self.strides[-2 if b == 1 else -1]))
        distinct = self.values()[*(slice(None if stride else 1) for stride in strides), ...]
        return View.fixed(distinct.reshape(*distinct.shape[:-2], 1, -1)).broadcast_to(shape)

    @property
    def _ends_evenly(self) -> bool:
        return 1 in self.shape[-2:] or self.strides[-2] == self.strides[-1] * self.shape[-1]


def memory_type(dtype: DType) -> DType:
    return U8 if dtype.kind == "b" else dtype


def dense_strides(shape: Shape) -> Shape:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


@dataclass(frozen=True)
class Merger:
    """Joins those of the first `count` axes that every one of some views steps through evenly."""

    count: int
    axes: Shape
    shape: Shape

    @classmethod
    def of(cls, views: Sequence[View], count: int) -> "Merger":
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

"""The arrays that lowering works on, which are stored only when something needs them in memory."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pytflite.arrays import Shape
from pytflite.jit.codegen.epilogue import Epilogue
from pytflite.jit.codegen.ir import DType
from pytflite.jit.plan.launch import Operation
from pytflite.jit.plan.views import View, dense_strides, memory_order


@dataclass(eq=False)
class OpenStage:
    """A stage whose epilogue can still take steps and stores."""

    position: int
    shape: Shape
    operation: Operation
    epilogue: Epilogue[View] = field(default_factory=Epilogue)
    destinations: int = 0  # of its stores. One that only gives a value a view is seldom kept.


@dataclass(eq=False)
class LazyArray:
    """An array that the program will compute, and that need never be in memory.

    It is a value in the epilogue of a `stage`, or a `view` of memory, or both. With neither,
    nothing has yet asked for it, and it is the `padding` of another array or is `regrouped`: it has
    the elements of a view, in their order, but its axes are not the view's. A view of all of a
    stage's value also knows how that was `rearranged`.
    """

    shape: Shape
    dtype: DType
    stage: OpenStage | None = None
    number: int = 0  # among the values of that stage's epilogue
    rearranged: "Rearranged | None" = None
    view: View | None = None
    padding: "Padding | None" = None
    regrouped: View | None = None
    forms: dict[Hashable, Any] = field(default_factory=dict)  # what lowering has made of it

    @classmethod
    def at(cls, view: View) -> "LazyArray":
        return cls(view.shape, view.dtype, view=view)

    @classmethod
    def regroup(cls, view: View, shape: Shape) -> "LazyArray":
        """The elements of a view in another shape. Any copy that this takes is put off."""
        picked = view if view.shape == shape else view.pick(shape, dense_strides(shape)) or view
        if picked.shape == shape:
            return cls.at(picked)
        return cls(shape, view.dtype, regrouped=picked)

    @classmethod
    def constant(cls, values: ArrayLike, dtype: DType | None = None) -> "LazyArray":
        array = np.asarray(values)
        return cls.at(View.constant(array.astype(dtype or array.dtype)))

    @property
    def ready_at(self) -> float:
        """The position of the stage after which it can be read."""
        if self.stage:
            return self.stage.position
        return self.view.block.written_at if self.view else math.inf


class Padding(NamedTuple):
    """How an array is to be made by padding another. A convolution can do without making it."""

    source: LazyArray
    widths: Sequence[tuple[int, int]]
    value: float


class Rearranged(NamedTuple):
    """How an array is a stage's value, reshaped or transposed. A step can then join that stage."""

    base: LazyArray
    shape: Shape  # these two pick the array's elements, in their order, from the base in memory
    strides: Shape

    @classmethod
    def of(cls, array: LazyArray, shape: Shape, strides: Shape) -> "Rearranged | None":
        """For what these strides pick from the array, if that is each of its elements once."""
        own = array.rearranged or cls(array, array.shape, dense_strides(array.shape))
        base = own.base
        if base.stage is None or math.prod(shape) != math.prod(base.shape):
            return None
        in_memory = View.empty(base.shape, base.dtype).restride(own.shape, own.strides)
        picked = in_memory.pick(shape, strides)
        if picked and picked.transpose(*memory_order(picked.strides)).is_dense:
            return cls(base, picked.shape, picked.strides)
        return array.rearranged if strides == dense_strides(shape) else None

    def is_like(self, other: "Rearranged") -> bool:
        return (self.base.shape, *self[1:]) == (other.base.shape, *other[1:])

    def lined_up(self, view: View) -> View | None:
        """A view in the array's shape as one in the base's, if the stage can take its vectors."""
        split = view.reshaped(self.shape)
        result = split and split.transpose(*memory_order(self.strides)).reshaped(self.base.shape)
        return result if result and not result.is_strided else None

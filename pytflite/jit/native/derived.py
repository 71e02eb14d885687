"""Makes the arrays that a program's recipes describe, once for all the programs of a model."""

from collections.abc import Hashable, Sequence
from weakref import WeakValueDictionary

import numpy as np

from pytflite.arrays import Array
from pytflite.format.records import Model
from pytflite.jit.plan.recipes import Recipe
from pytflite.runtime.budget import Budget
from pytflite.runtime.context import Shared
from pytflite.runtime.tensor import Tensor


class DerivedArrays(Shared):
    """Each signature has tensors of its own, so an array is known by its place in the file."""

    def __init__(self, model: Model, budget: Budget) -> None:
        self._in_use: WeakValueDictionary[Hashable, Array] = WeakValueDictionary()

    def get(self, recipe: Recipe, tensors: Sequence[Tensor]) -> Array:
        key = recipe, *map(_identity, tensors)
        if (array := self._in_use.get(key)) is None:
            array = self._in_use[key] = recipe.make(*tensors)
            array.setflags(write=False)
        return array


def _identity(tensor: Tensor) -> Hashable:
    if tensor.stored is None:  # it was computed, and may be different next time
        return object()
    return np.frombuffer(tensor.stored, np.uint8).ctypes.data, tensor.type, tensor.shape

"""Keeps what a subgraph derived for earlier input shapes, so that going back to them is free."""

from collections.abc import Collection, Hashable, Iterable
from typing import NamedTuple

from pytflite.arrays import Array, Shape
from pytflite.runtime.arena import Arena
from pytflite.runtime.backend import Suspended, Task
from pytflite.runtime.budget import Budget
from pytflite.runtime.node import Node
from pytflite.runtime.tensor import Storage, Tensor

MOST_SHELVED = 16
_LOOSE = Storage.FOLDED, Storage.DYNAMIC  # outside the arena

TensorState = tuple[Tensor, Storage, Shape, Array]


class Preparation(NamedTuple):
    """All that a subgraph has made for one set of input shapes, by the end of an invoke."""

    nodes: list[Node]
    arena: Arena
    tasks: list[Task]
    compiled: Suspended
    tensors: list[TensorState]

    @property
    def nbytes(self) -> int:
        outside = sum([data.nbytes for _, storage, _, data in self.tensors if storage in _LOOSE])
        return self.arena.size + outside + self.compiled.nbytes

    def restore_tensors(self, inputs: Collection[Tensor]) -> None:
        """As after a new allocation, an input keeps its values if it keeps its shape."""
        for tensor, storage, shape, data in self.tensors:
            if tensor not in inputs:
                tensor.storage, tensor.shape, tensor.data = storage, shape, data
            elif not tensor.is_dynamic:
                blank = b"" if data.dtype.hasobject else 0
                data[...] = tensor.data if tensor.data.shape == data.shape else blank
                tensor.data = data


def tensor_states(tensors: Iterable[Tensor]) -> list[TensorState]:
    return [(t, t.storage, t.shape, t.data) for t in tensors if t.storage is not Storage.CONSTANT]


class Shelf:
    """The latest preparations, by their input shapes, as far as the budget has bytes to spare."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._shelved: dict[Hashable, tuple[Preparation, int]] = {}

    def put(self, key: Hashable, preparation: Preparation) -> None:
        if (nbytes := preparation.nbytes) <= self._budget.spare:
            self._shelved[key] = preparation, nbytes

    def take(self, key: Hashable) -> Preparation | None:
        preparation, _ = self._shelved.pop(key, (None, 0))
        while self._shelved and self._is_overfull():
            del self._shelved[next(iter(self._shelved))]
        return preparation

    def clear(self) -> None:
        self._shelved.clear()

    def _is_overfull(self) -> bool:
        nbytes = sum([nbytes for _, nbytes in self._shelved.values()])
        return len(self._shelved) > MOST_SHELVED or nbytes > self._budget.spare

"""Finds the largest few numbers of each row, in order, with a heap."""

import math

from pytflite.arrays import Shape
from pytflite.jit.codegen.epilogue import Epilogue
from pytflite.jit.codegen.ir import I64, Function, Index, Pointer, Value
from pytflite.jit.codegen.routine import Argument, Routine, unravel
from pytflite.plain_data import plain_data

_LEAST, _GREATEST = -(2**63), 2**63 - 1


def heap_size(count: int) -> int:
    """Slot 0 is unused, and the last level is filled up, so that every path is equally long."""
    return 1 << count.bit_length()


@plain_data()
class Selection(Routine):
    """The heap holds the largest `count` so far, with the least of them at its root."""

    shape: Shape  # of the keys
    count: int
    keys: Argument  # int64
    heaps: Argument  # working memory: [*rows, slot]
    epilogue: Epilogue[Argument]  # [*rows, rank]

    @property
    def parts(self) -> int:
        return math.prod(self.shape[:-1])

    @property
    def work(self) -> int:
        return self.parts * (self.shape[-1] + 16 * self.count * self.count.bit_length())

    def emit(self, f: Function, part: Index) -> None:
        row = unravel(part, self.shape[:-1])
        heap = self.heaps.at(f, [*row, 0])
        least, greatest = f.constant(_LEAST, I64), f.constant(_GREATEST, I64)
        for slot in f.loop(heap_size(self.count)):
            heap.store(slot, f.scalar(slot).compare("le", self.count).where(least, greatest))
        for column in f.loop(self.shape[-1]):
            key = self.keys.load(f, [*row, column])
            with f.when(key.compare("gt", heap.reload(1))):
                self._replace_root(heap, key)
        for from_end in f.loop(self.count):
            self.epilogue.emit(heap.reload(1), [*row, from_end * -1 + (self.count - 1)])
            self._replace_root(heap, greatest)

    def _replace_root(self, heap: Pointer, key: Value) -> None:
        """Once the key has found its place, the remaining passes leave it there."""
        slots = [key.like(1)]
        for _ in key.f.loop(self.count.bit_length() - 1, slots):
            (slot,) = slots
            left, right = (heap.reload(Index.of(slot) * 2 + side) for side in (0, 1))
            sinks = left.min(right).compare("lt", key)
            heap.store(Index.of(slot), left.min(right).min(key))
            slots[0] = sinks.where(slot * 2 + right.compare("lt", left).astype(I64), slot)
        heap.store(Index.of(slots[0]), key)

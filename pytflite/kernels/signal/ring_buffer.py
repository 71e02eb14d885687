"""Queues that last across invokes."""

import numpy as np
from numpy.typing import DTypeLike

from pytflite.arrays import Array
from pytflite.kernels.signal.checks import require_small_state
from pytflite.runtime.node import Node


class RingBuffer:
    """One queue for each row, all in step. It lives in the node's state, so a reset restores it.

    Each queue starts with `prefill` copies of `fill`.
    """

    def __init__(
        self,
        node: Node,
        rows: int,
        capacity: int,
        dtype: DTypeLike = np.int16,
        prefill: int = 0,
        fill: int = 0,
    ) -> None:
        require_small_state(max(rows, 1) * capacity)
        self.capacity = capacity
        self._slots = node.state(np.full((rows, capacity), np.int64(fill).astype(dtype)))
        self._oldest = node.state(0)
        self._count = node.state(prefill)

    @property
    def count(self) -> int:
        return int(self._count.data)

    def write(self, values: Array) -> None:
        count, added = self.count, values.shape[1]
        assert count + added <= self.capacity, "Prepare makes room for all that is written"
        self._slots.data[:, self._places(count, added)] = values
        self._count.data[...] = count + added

    def peek(self, count: int) -> Array:
        """A copy of the oldest values."""
        assert count <= self.count
        return self._slots.data[:, self._places(0, count)]

    def discard(self, count: int) -> None:
        assert count <= self.count
        self._oldest.data[...] = (int(self._oldest.data) + count) % (self.capacity or 1)
        self._count.data[...] = self.count - count

    def _places(self, skipped: int, count: int) -> Array:
        start = int(self._oldest.data) + skipped
        return np.arange(start, start + count) % self.capacity

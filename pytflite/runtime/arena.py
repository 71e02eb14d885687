"""One block of memory: a head that is shared over time, then a tail that is not."""

from collections.abc import Mapping, Sequence
from itertools import accumulate

import numpy as np

from pytflite.arrays import Array
from pytflite.runtime.budget import Budget, zeros
from pytflite.runtime.buffer import Buffer
from pytflite.runtime.planner import Request, aligned, plan
from pytflite.runtime.tensor import Tensor

ALIGNMENT = 64  # a cache line, and the widest vector


def aligned_bytes(size: int) -> Array:
    block = zeros((size + ALIGNMENT,), np.dtype(np.uint8))
    start = -block.ctypes.data % ALIGNMENT
    return block[start : start + size]


class Arena:
    """Making one plans it. `commit` allocates it, and points every resident's `data` into it."""

    memory: Array

    def __init__(
        self, head: Mapping[Tensor | Buffer, Request], tail: Sequence[Tensor | Buffer]
    ) -> None:
        self.requests = head
        self.is_committed = False
        head_plan = plan(list(head.values()), ALIGNMENT)
        self.head_size = head_plan.size
        tail_sizes = (aligned(resident.nbytes, ALIGNMENT) for resident in tail)
        *tail_offsets, self.size = accumulate(tail_sizes, initial=self.head_size)
        self.offsets = dict(zip([*head, *tail], head_plan.offsets + tail_offsets, strict=True))

    def commit(self, budget: Budget) -> None:
        budget.require(self.size, "the arena")
        self.memory = budget.count(aligned_bytes(self.size), self.size)
        for resident, offset in self.offsets.items():
            if not resident.dtype.hasobject:  # references cannot live in raw bytes
                resident.data = np.ndarray(resident.shape, resident.dtype, self.memory, offset)
            elif isinstance(resident, Buffer):
                resident.allocate(budget)
            else:
                resident.allocate()
            if isinstance(resident, Buffer):
                resident.restore()
        self.is_committed = True

"""What orders and compares boxes: their overlap, and the native order among equal scores."""

import heapq
from typing import Self

import numpy as np

from pytflite.arrays import Array


class HeapEntry(float):
    """A heap entry that compares by its key alone.

    LiteRT leaves the order of equal scores to C++'s heap, and `heapq` moves entries the same way.
    """

    index: int

    def __new__(cls, key: float, index: int) -> Self:
        entry = super().__new__(cls, key)
        entry.index = index
        return entry


def best_by_heap(scores: Array, count: int) -> list[int]:
    """The indices of the highest scores, best first, as C++'s partial sort leaves them."""
    entries = [HeapEntry(score, index) for index, score in enumerate(scores.tolist())]
    kept = entries[:count]
    heapq.heapify(kept)
    for entry in entries[count:]:
        heapq.heappushpop(kept, entry)
    return [heapq.heappop(kept).index for _ in range(count)][::-1]


def best_first(scores: Array) -> Array:
    """The indices that sort the last axis. Equal scores keep their order."""
    return np.argsort(-scores, kind="stable")


def intersection_over_union(box: Array, others: Array) -> Array:
    """Of one box with each of the others. A box is a column: top, left, bottom, right."""
    box = box[:, None]
    sides = np.maximum(np.minimum(box[2:], others[2:]) - np.maximum(box[:2], others[:2]), 0)
    shared = sides[0] * sides[1]
    return np.where(shared > 0, shared / (_areas(box) + _areas(others) - shared), 0)


def _areas(boxes: Array) -> Array:
    return np.asarray((boxes[2] - boxes[0]) * (boxes[3] - boxes[1]))

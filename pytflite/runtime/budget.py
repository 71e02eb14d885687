"""Counts the memory that an interpreter holds, and refuses more before it is allocated."""

import math
import weakref
from typing import Any

import numpy as np

from pytflite.arrays import Array, Shape
from pytflite.errors import LimitError
from pytflite.limits import Limits, refusal

_MOST_SPARE = 2**28


def zeros(shape: Shape, dtype: np.dtype[Any]) -> Array:
    """Zeroed memory. The system provides its pages only as they are touched."""
    try:
        return np.zeros(shape, dtype)
    except (MemoryError, ValueError) as error:  # the second is for sizes that overflow
        size = math.prod(shape) * dtype.itemsize
        raise LimitError(f"the system cannot provide {size:,} bytes of memory") from error


class Budget:
    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.held = 0

    @property
    def spare(self) -> int:
        """How many bytes may go to keeping something that could be made again."""
        return min((self.limits.memory - self.held) // 8, _MOST_SPARE)

    def can_spare(self, size: int) -> bool:
        """Whether one such thing would leave plenty, even if it is more than all should take."""
        return size <= (self.limits.memory - self.held) // 8

    def require_possible(self, size: int, what: object) -> None:
        """Refuse what could never fit, before any work that grows with its size."""
        if size > self.limits.memory:
            raise refusal(self.limits, "memory", f"{what} needs {size:,} bytes")

    def require(self, size: int, what: object) -> None:
        if self.held + size > self.limits.memory:
            besides = f" besides the {self.held:,} in use" if self.held else ""
            raise refusal(self.limits, "memory", f"{what} needs {size:,} bytes{besides}")

    def count(self, array: Array, size: int) -> Array:
        """Count these bytes for as long as the array lives."""
        self.held += size
        weakref.finalize(array, self._free, size).atexit = False
        return array

    def zeros(self, shape: Shape, dtype: np.dtype[Any], what: object) -> Array:
        size = math.prod(shape) * dtype.itemsize
        self.require(size, what)
        return self.count(zeros(shape, dtype), size)

    def _free(self, size: int) -> None:
        self.held -= size

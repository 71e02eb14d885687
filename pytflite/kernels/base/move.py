"""The base of operators that only move data."""

from collections.abc import Collection, Iterable
from types import EllipsisType
from typing import ClassVar

from pytflite.arrays import Array
from pytflite.runtime.node import Kernel, Node

Copies = Iterable[tuple[Array, Array]]
Subscript = slice | int | None


def view(array: Array, *subscripts: Subscript) -> Array:
    """`array[subscripts]`, but a view even where NumPy would give a scalar."""
    index: tuple[Subscript | EllipsisType, ...] = (*subscripts, ...)
    return array[index]


def counted_slice(start: int, count: int, step: int = 1) -> slice:
    """`count` positions from `start`. Going down to position 0 takes a stop of None, not -1."""
    if count <= 0:
        return slice(0, 0)
    stop = start + count * step
    return slice(start, stop if stop >= 0 else None, step)


class Move(Kernel):
    """An operator whose outputs are made by copying, with no arithmetic.

    A subclass sizes its outputs in `prepare`, and describes the work in `copies`. NumPy makes
    those copies and the JIT compiles them, so the subclass needs no `eval` and no lowering.
    """

    same_scale_inputs: ClassVar[Collection[int]] = (0,)
    is_copy = True  # `prepare` clears it for a node whose `eval` does more than the copies

    def copies(self, node: Node) -> Copies:
        """(destination, source) pairs, in order. A source broadcasts to its destination.

        Each is a true view of a tensor's `data`, or a source is an array that Prepare made. Which
        views they are must not depend on any values but those of `shape_inputs`.
        """
        raise NotImplementedError

    def eval(self, node: Node) -> None:
        for destination, source in self.copies(node):
            destination[...] = source

"""What an emitter makes: a native function with every shape and stride built in."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from pytflite.arrays import Shape
from pytflite.jit.codegen.ir import DType, Function, Index, Pointer, Position, Value
from pytflite.jit.plan.views import View


class Argument(NamedTuple):
    """A view as a routine sees it. The address comes at run time, so equal layers share code."""

    number: int
    dtype: DType
    strides: Shape

    def pointer(self, f: Function) -> Pointer:
        entry = f.pure(f"getelementptr ptr, ptr %arguments, i64 {self.number}")
        return Pointer(f, f.pure(f"load ptr, ptr {entry}, !invariant.load !{{}}"), self.dtype)

    def offset(self, at: Sequence[Position]) -> Position:
        total: Position = 0
        for index, stride in zip(at, self.strides, strict=True):
            total = total + index * stride
        return total

    def load(self, f: Function, at: Sequence[Position], lanes: int = 1) -> Value:
        """A vector along the last axis."""
        return self.pointer(f).load(self.offset(at), lanes, self.strides[-1])

    def store(self, at: Sequence[Position], value: Value) -> None:
        self.pointer(value.f).store(self.offset(at), value, self.strides[-1])


class Binder:
    """Turns views into a routine's arguments, and remembers which they were."""

    def __init__(self) -> None:
        self.views: list[View] = []

    def __call__(self, view: View) -> Argument:
        self.views.append(view)
        return Argument(len(self.views) - 1, view.dtype, view.strides)


class Routine:
    """Subclasses are frozen dataclasses. Equal ones make equal code, so `repr` is the cache key."""

    @property
    def parts(self) -> int:
        """Into how many pieces the work divides. They may run in any order, on any thread."""
        raise NotImplementedError

    @property
    def work(self) -> int:
        """Roughly how many vector instructions it takes, which decides whether threads pay."""
        raise NotImplementedError

    def emit(self, f: Function, part: Index) -> None:
        raise NotImplementedError


@dataclass(frozen=True)
class Launch:
    routine: Routine
    views: list[View]

    @cached_property
    def key(self) -> str:
        return repr(self.routine)


def unravel(index: Position, shape: Shape) -> list[Position]:
    at: list[Position] = []
    for axis in reversed(range(len(shape))):
        is_outermost = math.prod(shape[:axis]) == 1
        index, inner = (0, index) if is_outermost else divmod(index, shape[axis])
        at.insert(0, inner)
    return at


def tile_start(number: Position, size: int, total: int) -> Position:
    """Where a tile begins. The last moves back to overlap, and so needs no code of its own."""
    start = number * size
    if total % size == 0:
        return start
    return (
        min(start, total - size)
        if isinstance(start, int)
        else Index.of(start.value.min(total - size))
    )


def floor_power(count: int) -> int:
    return 1 << (count.bit_length() - 1)


def pieces(count: int) -> Iterator[tuple[int, int]]:
    """(start, length) of the power-of-two pieces that make up `count`, the longest first."""
    start = 0
    while start < count:
        yield start, floor_power(count - start)
        start += floor_power(count - start)


def tiles(count: int, size: int) -> int:
    return -(-count // size)

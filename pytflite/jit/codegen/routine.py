"""The base of routines, and the index arithmetic that they share."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pytflite.arrays import Shape
from pytflite.jit.codegen.ir import I64, DType, Function, Index, Pointer, Position, Value


class Argument(NamedTuple):
    """Strided memory whose address comes at run time, so that equal layers can share code."""

    number: int
    dtype: DType
    strides: Shape

    def pointer(self, f: Function) -> Pointer:
        entry = f.pure(f"getelementptr ptr, ptr %arguments, i64 {self.number}")
        return Pointer(f, f.pure(f"load ptr, ptr {entry}, !invariant.load !{{}}"), self.dtype)

    def offset(self, at: Sequence[Position]) -> Position:
        terms, constant = list[tuple[Value, int]](), 0
        for index, stride in zip(at, self.strides, strict=True):
            if isinstance(index, int):
                constant += index * stride
            elif stride:
                terms += [(term, factor * stride) for term, factor in index.terms]
                constant += index.constant * stride
        return Index(tuple(terms), constant) if terms else constant

    def at(self, f: Function, at: Sequence[Position]) -> Pointer:
        return self.pointer(f).moved(self.offset(at))

    def pinned(self, f: Function, at: Sequence[Position]) -> Pointer:
        return self.pointer(f).pinned(self.offset(at))

    def load(self, f: Function, at: Sequence[Position], lanes: int = 1) -> Value:
        """A vector along the last axis."""
        return self.pointer(f).load(self.offset(at), lanes, self.strides[-1])

    def store(self, at: Sequence[Position], value: Value) -> None:
        self.pointer(value.f).store(self.offset(at), value, self.strides[-1])


class Routine:
    """The description of one native function, with every shape and stride built in.

    A subclass is a `plain_data` class of plain values. Its code may depend on nothing but the
    fields in its `repr` and the target, as routines with the same `key` share code, on disk too.
    """

    @property
    def key(self) -> str:
        return f"{type(self).__module__}.{self!r}"

    @property
    def parts(self) -> int:
        """Into how many pieces the work divides. They may run in any order, on any thread."""
        raise NotImplementedError

    @property
    def work(self) -> int:
        """Roughly how many vector instructions it takes, which decides whether threads pay."""
        raise NotImplementedError

    def emit(self, f: Function, part: Index) -> None:
        """Write the instructions that do one part of the work."""
        raise NotImplementedError


def report_fault(value: Value) -> None:
    """Stop the native call after this stage. Python then raises the stage's `Fault`, with `value`.

    The routine itself goes on. The address of the call's status comes just before its arguments.
    """
    f = value.f
    status = Argument(-1, I64, ()).pointer(f)
    status.store(1, value)
    f.lines.append(f"store atomic ptr %arguments, ptr {status.name} monotonic, align 8")


def unravel(index: Position, shape: Shape) -> list[Position]:
    """As NumPy's unravel_index."""
    at: list[Position] = []
    for axis in reversed(range(len(shape))):
        is_outermost = math.prod(shape[:axis]) == 1
        index, inner = (0, index) if is_outermost else divmod(index, shape[axis])
        at.insert(0, inner)
    return at


def tile_start(number: Position, size: int, total: int) -> Position:
    """Where a tile begins. A short last tile moves back and overlaps, so one code serves all."""
    start = number * size
    if total % size == 0:
        return start
    return (
        min(start, total - size)
        if isinstance(start, int)
        else Index.of(start.value.min(total - size))
    )


def floor_power_of_two(count: int) -> int:
    return 1 << (count.bit_length() - 1)


def power_of_two_pieces(count: int) -> Iterator[tuple[int, int]]:
    """(start, length) of the power-of-two pieces that make up `count`, the longest first."""
    start = 0
    while start < count:
        yield start, floor_power_of_two(count - start)
        start += floor_power_of_two(count - start)


def ceil_div(count: int, size: int) -> int:
    return -(-count // size)

"""Loops whose passes depend on each other: running sums, and updates that may fall on one row."""

from collections.abc import Iterator

from pytflite.arrays import Shape
from pytflite.jit.codegen.epilogue import Epilogue
from pytflite.jit.codegen.formula import Formula
from pytflite.jit.codegen.ir import Function, Index, Position
from pytflite.jit.codegen.routine import (
    Argument,
    Routine,
    ceil_div,
    power_of_two_pieces,
    tile_start,
    unravel,
)
from pytflite.plain_data import plain_data


@plain_data()
class RunningSum(Routine):
    """Along the middle of three axes. One part is a vector of the last, all the way down."""

    shape: Shape
    lanes: int
    is_exclusive: bool  # a sum leaves out the term at its own position
    terms: Argument
    epilogue: Epilogue[Argument]

    @property
    def parts(self) -> int:
        return self.shape[0] * ceil_div(self.shape[2], self.lanes)

    @property
    def work(self) -> int:
        return self.parts * self.shape[1] * (2 + len(self.epilogue.steps))

    def emit(self, f: Function, part: Index) -> None:
        (count, length, width), lanes = self.shape, self.lanes
        outer, vector = unravel(part, (count, ceil_div(width, lanes)))
        total, start = [f.constant(0, self.terms.dtype, lanes)], tile_start(vector, lanes, width)
        for position in f.loop(length, total):
            at, before = [outer, position, start], total[0]
            total[0] += self.terms.load(f, at, lanes)
            self.epilogue.emit(before if self.is_exclusive else total[0], at)


@plain_data()
class Accumulation(Routine):
    """Combines each update into the row of the table that it names. No row is checked here."""

    shape: Shape  # of the updates: [update, element]
    lanes: int
    combine: Formula
    updates: Argument
    rows: Argument
    table: Argument

    @property
    def parts(self) -> int:
        return 1

    @property
    def work(self) -> int:
        return self.shape[0] * ceil_div(self.shape[1], self.lanes)

    def emit(self, f: Function, part: Index) -> None:
        for update in f.loop(self.shape[0]):
            row = self.table.at(f, [Index.of(self.rows.load(f, [update])), 0])
            for start, lanes in self._vectors(f):
                new = self.updates.load(f, [update, start], lanes)
                row.store(start, self.combine(row.reload(start, lanes), new))

    def _vectors(self, f: Function) -> Iterator[tuple[Position, int]]:
        """They must not overlap, as other routines' last ones do."""
        whole, rest = divmod(self.shape[1], self.lanes)
        yield from ((vector * self.lanes, self.lanes) for vector in f.loop(whole))
        yield from ((whole * self.lanes + at, lanes) for at, lanes in power_of_two_pieces(rest))

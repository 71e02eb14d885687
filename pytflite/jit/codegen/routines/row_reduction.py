"""Reduces each row to one number: reductions along the last axis, and lone dot products."""

import math

from pytflite.arrays import Shape
from pytflite.jit.codegen.epilogue import Epilogue
from pytflite.jit.codegen.ir import Function, Index, Position, Value
from pytflite.jit.codegen.reducer import Reducer
from pytflite.jit.codegen.routine import (
    Argument,
    Routine,
    power_of_two_pieces,
    unravel,
)
from pytflite.plain_data import plain_data


@plain_data()
class RowReduction(Routine):
    """Keeps a vector of totals along a row, and then combines its lanes."""

    shape: Shape
    lanes: int
    reducer: Reducer
    operands: tuple[Argument, ...]  # the input, and any weights
    epilogue: Epilogue[Argument]  # with a last axis of one

    @property
    def parts(self) -> int:
        return math.prod(self.shape[:-1])

    @property
    def work(self) -> int:
        return math.prod(self.shape) // 4

    def emit(self, f: Function, part: Index) -> None:
        reducer, lanes = self.reducer, self.lanes
        row, (vectors, rest) = unravel(part, self.shape[:-1]), divmod(self.shape[-1], lanes)
        totals = [f.constant(reducer.start, reducer.dtype, lanes)]
        for vector in f.loop(vectors, totals):
            totals[0] = self._combine(totals[0], [*row, vector * lanes])
        total = totals[0]
        for start, length in power_of_two_pieces(rest):
            total = self._combine(self._narrow(total, length), [*row, vectors * lanes + start])
        self.epilogue.emit(self._narrow(total, 1), [*row, 0])

    def _combine(self, total: Value, at: list[Position]) -> Value:
        return self.reducer(total, *(o.load(total.f, at, total.lanes) for o in self.operands))

    def _narrow(self, total: Value, lanes: int) -> Value:
        while total.lanes > lanes:
            half = total.lanes // 2
            total = self.reducer.combine(total.part(0, half), total.part(half, half))
        return total

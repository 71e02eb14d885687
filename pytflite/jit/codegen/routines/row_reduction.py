"""Folds each row into one number: reductions along the last axis, and lone dot products."""

import math
from dataclasses import dataclass

from pytflite.arrays import Shape
from pytflite.jit.codegen.epilogue import Epilogue
from pytflite.jit.codegen.ir import Function, Index, Position, Value
from pytflite.jit.codegen.reducer import Fold
from pytflite.jit.codegen.routine import (
    Argument,
    Binder,
    Launch,
    Routine,
    floor_power,
    pieces,
    unravel,
)
from pytflite.jit.native.targets import Target
from pytflite.jit.plan.views import Merger, View


@dataclass(frozen=True)
class Rows(Routine):
    shape: Shape
    lanes: int
    fold: Fold
    operands: tuple[Argument, ...]  # the input, and any weights
    epilogue: Epilogue[Argument]  # with a last axis of one

    @property
    def parts(self) -> int:
        return math.prod(self.shape[:-1])

    @property
    def work(self) -> int:
        return math.prod(self.shape) // 4

    def emit(self, f: Function, part: Index) -> None:
        fold, lanes = self.fold, self.lanes
        row, (vectors, rest) = unravel(part, self.shape[:-1]), divmod(self.shape[-1], lanes)
        totals = [f.constant(fold.start, fold.dtype, lanes)]
        for vector in f.loop(vectors, totals):
            totals[0] = self._combine(totals[0], [*row, vector * lanes])
        total = totals[0]
        for start, length in pieces(rest):
            total = self._combine(self._narrow(total, length), [*row, vectors * lanes + start])
        self.epilogue.emit(self._narrow(total, 1), [*row, 0])

    def _combine(self, total: Value, at: list[Position]) -> Value:
        loaded = (o.load(total.f, at, total.lanes).astype(total.dtype) for o in self.operands)
        return self.fold(total, *loaded)

    def _narrow(self, total: Value, lanes: int) -> Value:
        while total.lanes > lanes:
            half = total.lanes // 2
            total = self.fold(total.part(0, half), total.part(half, half))
        return total


def rows(target: Target, fold: Fold, operands: list[View], epilogue: Epilogue[View]) -> Launch:
    """The operands have one shape."""
    *outer, length = operands[0].shape
    merge, bind = Merger.of([*operands, *epilogue.memories()], len(outer)), Binder()
    lanes = min(4 * target.lanes, floor_power(length))
    bound = tuple(bind(merge(operand)) for operand in operands)
    routine = Rows((*merge.shape, length), lanes, fold, bound, epilogue.map(merge).map(bind))
    return Launch(routine, bind.views)

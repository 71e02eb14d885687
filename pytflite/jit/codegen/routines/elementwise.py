"""Reads a strided view and hands it to an epilogue: every elementwise operator and every copy."""

import math

from pytflite.arrays import Shape
from pytflite.jit.codegen.epilogue import Epilogue
from pytflite.jit.codegen.ir import Function, Index, Position
from pytflite.jit.codegen.routine import (
    Argument,
    Routine,
    ceil_div,
    tile_start,
    unravel,
)
from pytflite.plain_data import plain_data

_PART_SIZE = 4096  # elements


@plain_data()
class Elementwise(Routine):
    """Loads `source` a vector at a time along its last axis. The epilogue does all the rest."""

    shape: Shape
    lanes: int
    source: Argument
    epilogue: Epilogue[Argument]

    @property
    def run(self) -> int:
        """How much of the last axis one part covers."""
        return ceil_div(self.shape[-1], ceil_div(self.shape[-1], _PART_SIZE))

    @property
    def parts(self) -> int:
        return math.prod(self.shape[:-1]) * ceil_div(self.shape[-1], self.run)

    @property
    def work(self) -> int:
        return math.prod(self.shape) * (1 + len(self.epilogue.steps)) // 4

    def emit(self, f: Function, part: Index) -> None:
        *outer, length = self.shape
        *at, run = unravel(part, (*outer, ceil_div(length, self.run)))
        start = tile_start(run, self.run, length)
        for vector in f.loop(ceil_div(self.run, self.lanes)):
            self.emit_vector(f, [*at, start + tile_start(vector, self.lanes, self.run)])

    def emit_vector(self, f: Function, at: list[Position]) -> None:
        self.epilogue.emit(self.source.load(f, at, self.lanes), at)

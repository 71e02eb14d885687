"""Reads a strided view and hands it to an epilogue: every elementwise operator and every copy."""

import math
from dataclasses import dataclass

from pytflite.arrays import Shape
from pytflite.jit.codegen.epilogue import Epilogue
from pytflite.jit.codegen.ir import Function, Index
from pytflite.jit.codegen.routine import (
    Argument,
    Binder,
    Launch,
    Routine,
    floor_power,
    tile_start,
    tiles,
    unravel,
)
from pytflite.jit.native.targets import Target
from pytflite.jit.plan.views import Merger, View

_PART_SIZE = 4096  # elements


@dataclass(frozen=True)
class Elementwise(Routine):
    shape: Shape
    lanes: int
    source: Argument
    epilogue: Epilogue[Argument]

    @property
    def run(self) -> int:
        """How much of the last axis one part covers."""
        return tiles(self.shape[-1], tiles(self.shape[-1], _PART_SIZE))

    @property
    def parts(self) -> int:
        return math.prod(self.shape[:-1]) * tiles(self.shape[-1], self.run)

    @property
    def work(self) -> int:
        return math.prod(self.shape) * (1 + len(self.epilogue.steps)) // 4

    def emit(self, f: Function, part: Index) -> None:
        *outer, length = self.shape
        *at, run = unravel(part, (*outer, tiles(length, self.run)))
        start = tile_start(run, self.run, length)
        for vector in f.loop(tiles(self.run, self.lanes)):
            here = [*at, start + tile_start(vector, self.lanes, self.run)]
            self.epilogue.emit(self.source.load(f, here, self.lanes), here)


def elementwise(target: Target, source: View, epilogue: Epilogue[View]) -> Launch:
    has_short_rows = len(source.shape) > 1 and source.shape[-1] < 2 * target.lanes
    if has_short_rows and all(view.can_flatten for view in (source, *epilogue.memories())):
        source, epilogue = source.flatten(), epilogue.map(View.flatten)
    merge = Merger.of([source, *epilogue.memories()], len(source.shape))
    source, epilogue, bind = merge(source), epilogue.map(merge), Binder()
    is_strided = any(view.strides[-1] not in (0, 1) for view in (source, *epilogue.memories()))
    widest = 4 if is_strided else 4 * target.lanes if not epilogue.steps else 2 * target.lanes
    lanes = min(widest, floor_power(merge.shape[-1]))
    return Launch(Elementwise(merge.shape, lanes, bind(source), epilogue.map(bind)), bind.views)

"""Combines a window of each channel on its own: depthwise convolutions, pools and reductions."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from pytflite.arrays import Shape
from pytflite.jit.codegen.epilogue import Epilogue
from pytflite.jit.codegen.ir import Function, Index, Position, Value, concatenate
from pytflite.jit.codegen.reducer import Fold
from pytflite.jit.codegen.routine import (
    Argument,
    Binder,
    Launch,
    Routine,
    floor_power,
    tile_start,
    tiles,
)
from pytflite.jit.native.targets import Target
from pytflite.jit.plan.views import View
from pytflite.kernels.base.window import Window

_MOST_UNROLLED_TAPS = 9
_LONGEST_UNROLLED_ROW = 7


@dataclass(frozen=True)
class Sliding(Routine):
    shape: Shape  # of the output: [images, height, width, channels]
    window: Window
    fold: Fold
    lanes: int
    vectors: int
    pixels: int  # neighbours in a row, which share their loads
    input: Argument  # padded
    weights: Argument | None  # [tap row, tap column, channel]
    epilogue: Epilogue[Argument]

    @property
    def parts(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def work(self) -> int:
        taps = self.window[0].taps * self.window[1].taps
        vectors = self.parts * self.shape[2] * tiles(self.shape[3], self.lanes)
        return vectors * (taps + 2 * len(self.epilogue.steps))

    def emit(self, f: Function, part: Index) -> None:
        images, height, width, channels = self.shape
        image, y = divmod(part, height) if images > 1 else (0, part)
        if (dilation := self.window[0].dilation) > 1:  # rows that share inputs go one after another
            lap, _ = divmod(y, height // math.gcd(height, dilation))
            y = divmod(y * dilation, height)[1] + lap
        span = self.lanes * self.vectors
        for tile in f.loop(tiles(width, self.pixels)):
            x = tile_start(tile, self.pixels, width)
            for block in f.loop(tiles(channels, span)):
                channel = tile_start(block, span, channels)
                totals = self._fold(f, image, y, x, channel)
                for p in range(self.pixels):
                    result = concatenate(totals[p :: self.pixels])
                    self.epilogue.emit(result, [image, y, x + p, channel])

    def _fold(
        self, f: Function, image: Position, y: Position, x: Position, channel: Position
    ) -> list[Value]:
        down, across = self.window
        fold, lanes = self.fold, self.lanes
        totals = [f.constant(fold.start, fold.dtype, lanes)] * (self.vectors * self.pixels)
        for row, columns in self._taps(f, totals):
            top = y * down.stride + row * down.dilation
            for v in range(self.vectors):
                first = channel + v * lanes
                # In the order of the inputs, so that each is done with before the next is loaded.
                uses = [(p, i) for p in range(self.pixels) for i in range(len(columns))]
                for p, i in sorted(
                    uses, key=lambda u: u[0] * across.stride + u[1] * across.dilation
                ):
                    left = (x + p) * across.stride + columns[i] * across.dilation
                    operands = [
                        self.input.load(f, [image, top, left, first], lanes).astype(fold.dtype)
                    ]
                    if self.weights:
                        operands.append(self.weights.load(f, [row, columns[i], first], lanes))
                    slot = v * self.pixels + p
                    totals[slot] = fold(totals[slot], *operands)
        return totals

    def _taps(self, f: Function, totals: list[Value]) -> Iterator[tuple[Position, list[Position]]]:
        """Small windows are written out, and large ones are loops."""
        rows, columns = (span.taps for span in self.window)
        for row in range(rows) if rows * columns <= _MOST_UNROLLED_TAPS else f.loop(rows, totals):
            if columns <= _LONGEST_UNROLLED_ROW:
                yield row, list(range(columns))
            else:
                yield from ((row, [column]) for column in f.loop(columns, totals))


def sliding(
    target: Target,
    fold: Fold,
    window: Window,
    padded: View,
    weights: View | None,
    epilogue: Epilogue[View],
) -> Launch:
    """`padded` is dense, and `weights` are fixed."""
    across, channels = window[1], padded.shape[3]
    is_sparse = channels % target.lanes and channels < 2 * target.lanes
    if is_sparse and across.stride == 1 and all(v.can_flatten for v in epilogue.memories()):
        # Vectors would be part empty, so a row's pixels are taken as further channels of one.
        window, epilogue = (window[0], replace(across, outputs=1)), epilogue.map(View.flatten)
        if weights:
            weights = View.fixed(np.tile(weights.values(), across.outputs))
    if window[1].outputs == 1:  # then neighbours in a column share their loads
        window, padded = window[::-1], padded.transpose(0, 2, 1, 3)
        epilogue = epilogue.map(lambda view: view.transpose(0, 2, 1, 3))
        weights = weights.transpose(1, 0, 2) if weights else None
    shape, bind = epilogue.stores[0][1].shape, Binder()
    *_, width, channels = shape
    lanes = min(target.lanes, floor_power(channels))
    totals = 10 if target.registers == 16 else 16
    most_vectors = 2 if width > 1 else 4
    # Overlapping tiles repeat work, so take the sizes that cover the least beyond what is needed.
    vectors = min(
        (v for v in (4, 2, 1) if v <= most_vectors and v * lanes <= channels),
        key=lambda v: tiles(channels, v * lanes) * (v + 0.2),
    )
    most_pixels = min(width, totals // vectors, 8)
    pixels = min(range(1, most_pixels + 1), key=lambda p: tiles(width, p) * (p + 1))
    routine = Sliding(
        shape,
        window,
        fold,
        lanes,
        vectors,
        pixels,
        bind(padded),
        bind(weights) if weights else None,
        epilogue.map(bind),
    )
    return Launch(routine, bind.views)

"""Combines a window of each channel on its own: depthwise convolutions, pools and reductions."""

import math
from collections.abc import Iterator

from pytflite.arrays import Shape
from pytflite.jit.codegen.epilogue import Epilogue
from pytflite.jit.codegen.ir import Function, Index, Position, Value, concatenate
from pytflite.jit.codegen.reducer import Reducer
from pytflite.jit.codegen.routine import (
    Argument,
    Routine,
    ceil_div,
    tile_start,
)
from pytflite.kernels.base.window import Window
from pytflite.plain_data import plain_data

_MOST_UNROLLED_TAPS = 9
_LONGEST_UNROLLED_ROW = 7


@plain_data()
class SlidingWindow(Routine):
    """One part is a row of the output, made in tiles of `pixels` by `vectors` of channels."""

    shape: Shape  # of the output: [images, height, width, channels]
    window: Window
    reducer: Reducer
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
        vectors = self.parts * self.shape[2] * ceil_div(self.shape[3], self.lanes)
        return vectors * (taps + 2 * len(self.epilogue.steps))

    def emit(self, f: Function, part: Index) -> None:
        images, height, width, channels = self.shape
        image, y = divmod(part, height) if images > 1 else (0, part)
        if (dilation := self.window[0].dilation) > 1:  # rows that share inputs go one after another
            lap, _ = divmod(y, height // math.gcd(height, dilation))
            y = divmod(y * dilation, height)[1] + lap
        span = self.lanes * self.vectors
        for tile in f.long_loop(ceil_div(width, self.pixels)):
            x = tile_start(tile, self.pixels, width)
            for block in f.long_loop(ceil_div(channels, span)):
                channel = tile_start(block, span, channels)
                totals = self._reduce(f, image, y, x, channel)
                for p in range(self.pixels):
                    result = concatenate(totals[p :: self.pixels])
                    self.epilogue.emit(result, [image, y, x + p, channel])

    def _reduce(
        self, f: Function, image: Position, y: Position, x: Position, channel: Position
    ) -> list[Value]:
        down, across = self.window
        reducer, lanes = self.reducer, self.lanes
        totals = [f.constant(reducer.start, reducer.dtype, lanes)] * (self.vectors * self.pixels)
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
                    operands = [self.input.load(f, [image, top, left, first], lanes)]
                    if self.weights:
                        operands.append(self.weights.load(f, [row, columns[i], first], lanes))
                    slot = v * self.pixels + p
                    totals[slot] = reducer(totals[slot], *operands)
        return totals

    def _taps(self, f: Function, totals: list[Value]) -> Iterator[tuple[Position, list[Position]]]:
        """Small windows are written out, and large ones are loops."""
        rows, columns = (span.taps for span in self.window)
        for row in range(rows) if rows * columns <= _MOST_UNROLLED_TAPS else f.loop(rows, totals):
            if columns <= _LONGEST_UNROLLED_ROW:
                yield row, list(range(columns))
            else:
                yield from ((row, [column]) for column in f.loop(columns, totals))

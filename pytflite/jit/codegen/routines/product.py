"""The matrix product behind convolutions and dense layers, without an im2col copy.

A tile is a few pixels by a few vectors of output channels, and its sums stay in registers. Each
step broadcasts one lane's worth of each pixel's inputs and multiplies it by vectors of weights.
"""

import math
from collections.abc import Iterator
from contextlib import nullcontext
from typing import NamedTuple

from pytflite.arrays import Shape
from pytflite.jit.codegen.epilogue import Epilogue
from pytflite.jit.codegen.ir import I32, Function, Index, Pointer, Position, Value, concatenate
from pytflite.jit.codegen.routine import (
    Argument,
    Routine,
    ceil_div,
    power_of_two_pieces,
    tile_start,
    unravel,
)
from pytflite.jit.codegen.target import Dot
from pytflite.plain_data import plain_data

_MOST_UNROLLED_SUMS = 16  # with more, unrolling makes LLVM spill them from the registers
_MOST_UNROLLED_STEPS = 4  # of an epilogue that is written out for each pixel of a tile
_LONG_SUM = 72  # steps
_SHORT_RUN = 16  # steps. An odd one after each tap's loop makes LLVM spill them too.
_CACHE_LINE = 64


class Tile(NamedTuple):
    """The sums that are held in registers at once: pixels by vectors of output channels."""

    pixels: int
    vectors: int

    def fits_row(self, length: int) -> bool:
        """Whether tiles cover a row of pixels with little overlap."""
        return length >= self.pixels and -length % self.pixels <= length // 24


@plain_data()
class MatrixProduct(Routine):
    """One part is a tile of pixels, taken through one chunk of one group's channels."""

    dot: Dot
    lanes: int
    tile: Tile
    pixels: Shape
    groups: Shape
    channels: int  # in each group
    taps: tuple[int, int]
    steps: int  # in each tap
    chunk: int  # blocks of channels that every pixel goes through before the next ones
    lookahead: int  # in bytes, or 0 to leave the fetching of weights to the processor
    input: Argument  # [*pixels, *groups, tap row, tap column, element]
    weights: Argument  # [*groups, block, tap, step, element]
    epilogue: Epilogue[Argument]  # [*pixels, *groups, channel]

    @property
    def width(self) -> int:
        return self.tile.vectors * self.lanes

    @property
    def tiles_follow_rows(self) -> bool:
        """If so, a tile's addresses differ by constants. Otherwise it wraps from row to row."""
        return len(self.pixels) == 1 or self.tile.fits_row(self.pixels[-1])

    @property
    def input_is_one_row(self) -> bool:
        """Whether each row of the input goes on from the last, though the output's may not."""
        strides = self.input.strides
        return all(strides[a] == strides[a + 1] * n for a, n in enumerate(self.pixels[1:]))

    @property
    def groups_share_pixels(self) -> bool:
        """Small groups share the input's cache lines, so a tile goes through them all."""
        stride = self.input.strides[len(self.pixels) + len(self.groups) - 1]
        return 0 < stride * self.input.dtype.itemsize < _CACHE_LINE

    @property
    def tile_count(self) -> int:
        if self.tiles_follow_rows:
            return math.prod(self.pixels[:-1]) * ceil_div(self.pixels[-1], self.tile.pixels)
        return ceil_div(math.prod(self.pixels), self.tile.pixels)

    @property
    def chunks(self) -> int:
        return ceil_div(ceil_div(self.channels, self.width), self.chunk)

    @property
    def parts(self) -> int:
        return math.prod(self.groups) * self.chunks * self.tile_count

    @property
    def work(self) -> int:
        vectors = math.prod(self.pixels + self.groups) * ceil_div(self.channels, self.lanes)
        return vectors * (math.prod(self.taps) * self.steps + 2 * len(self.epilogue.steps))

    def emit(self, f: Function, part: Index) -> None:
        if self.groups_share_pixels:
            chunk, tile, *group = unravel(part, (self.chunks, self.tile_count, *self.groups))
        else:
            *group, chunk, tile = unravel(part, (*self.groups, self.chunks, self.tile_count))
        pixels = [self._input_pixel(tile, number) for number in range(self.tile.pixels)]
        self.begin_tile(f, pixels, group)
        full, rest = divmod(self.channels, self.width)
        first, is_whole = f.scalar(chunk * self.chunk), self.chunks == 1
        if full:
            with nullcontext() if is_whole else f.when(first.compare("lt", full)):
                stop = full if is_whole else Index.of((first + self.chunk).min(full))
                for block in f.long_loop(stop, start=chunk * self.chunk):
                    self._emit_tile(f, tile, pixels, group, block, self.width)
        if rest:
            with f.when(f.scalar(chunk).compare("eq", self.chunks - 1)):
                self._emit_tile(f, tile, pixels, group, full, rest)

    def begin_tile(self, f: Function, pixels: list[list[Position]], group: list[Position]) -> None:
        """For a subclass: what is done once for a tile's pixels, before any block of channels."""

    def _pixel(self, tile: Position, number: Position) -> list[Position]:
        size, (*outer, length) = self.tile.pixels, self.pixels
        if self.tiles_follow_rows:
            *row, along = unravel(tile, (*outer, ceil_div(length, size)))
            return [*row, tile_start(along, size, length) + number]
        return unravel(tile_start(tile, size, math.prod(self.pixels)) + number, self.pixels)

    def _input_pixel(self, tile: Position, number: int) -> list[Position]:
        """Even a tile that wraps may be able to read its pixels at constant distances."""
        if self.tiles_follow_rows or not self.input_is_one_row:
            return self._pixel(tile, number)
        start = tile_start(tile, self.tile.pixels, math.prod(self.pixels))
        return [*(0 for _ in self.pixels[1:]), start + number]

    def _emit_tile(
        self,
        f: Function,
        tile: Position,
        pixels: list[list[Position]],
        group: list[Position],
        block: Position,
        count: int,
    ) -> None:
        """Compute and finish `count` channels of each pixel."""
        vectors = ceil_div(count, self.lanes)
        sums = self.sums(f, pixels, group, block, vectors)
        for pixel, own in self._each_pixel(f, tile, sums, vectors):
            for start, length in power_of_two_pieces(count):
                first, lane = divmod(start, self.lanes)
                held = own[first:][: ceil_div(length, self.lanes)]
                at = [*pixel, *group, block * self.width + start]
                self.epilogue.emit(concatenate(held).part(lane, length), at)

    def _each_pixel(
        self, f: Function, tile: Position, sums: list[Value], vectors: int
    ) -> Iterator[tuple[list[Position], list[Value]]]:
        """Each pixel and its sums. A loop compiles quicker, and costs little beside much work."""
        count, lanes = self.tile.pixels, self.lanes
        is_brief = math.prod(self.taps) * self.steps < _LONG_SUM
        if count == 1 or (is_brief and len(self.epilogue.steps) <= _MOST_UNROLLED_STEPS):
            for p in range(count):
                yield self._pixel(tile, p), sums[p * vectors :][:vectors]
            return
        spilled = f.stack(sums[0].dtype, count * self.width)
        for number, vector in enumerate(sums):
            spilled.store(number * lanes, vector)
        for at in f.long_loop(count):
            own = [spilled.reload((at * vectors + v) * lanes, lanes) for v in range(vectors)]
            yield self._pixel(tile, at), own

    def sums(
        self,
        f: Function,
        pixels: list[list[Position]],
        group: list[Position],
        block: Position,
        vectors: int,
    ) -> list[Value]:
        """The tile's vectors, pixel by pixel."""
        dot, span = self.dot, self.lanes * self.dot.depth
        sums = [f.constant(0, dot.total, self.lanes)] * (len(pixels) * vectors)
        leaves_a_step = self.steps % 2 and self.steps < _SHORT_RUN and math.prod(self.taps) > 1
        unrolling = 1 if len(sums) > _MOST_UNROLLED_SUMS or leaves_a_step else 2
        for row in f.loop(self.taps[0], sums):
            for column in f.loop(self.taps[1], sums):
                for step in f.unrolled(self.steps, unrolling, sums):
                    at = [*group, block, row * self.taps[1] + column, step]
                    self.prefetch(f, at, vectors)
                    for p, v in self.order(len(pixels), vectors):
                        place = [*pixels[p], *group, row, column, step * dot.depth]
                        inputs = self.broadcast(self.input.at(f, place))
                        weights, i = self.weights.load(f, [*at, v * span], span), p * vectors + v
                        sums[i] = dot(sums[i], inputs, weights.astype(dot.weight))
        return sums

    @staticmethod
    def order(pixels: int, vectors: int) -> list[tuple[int, int]]:
        """Hold whichever are fewer in registers, and stream the others."""
        pairs = [(p, v) for p in range(pixels) for v in range(vectors)]
        return sorted(pairs, key=lambda pair: pair[1]) if vectors > pixels else pairs

    def prefetch(self, f: Function, step: list[Position], vectors: int) -> None:
        """Ask for the weights that lie `lookahead` bytes after those of a step."""
        if self.lookahead:
            size, pointer = self.weights.dtype.itemsize, self.weights.pointer(f)
            for start in range(0, vectors * self.lanes * self.dot.depth, _CACHE_LINE // size):
                pointer.prefetch(self.weights.offset([*step, start + self.lookahead // size]))

    def broadcast(self, inputs: Pointer) -> Value:
        """One step's inputs, in every lane."""
        if self.dot.depth == 1:
            return inputs.load(0).splat(self.lanes)
        return inputs.view(I32).load(0).splat(self.lanes).view(self.dot.input)

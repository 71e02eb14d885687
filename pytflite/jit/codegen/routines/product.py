"""The matrix product behind convolutions and dense layers, without an im2col copy.

A tile is a few pixels by a few vectors of output channels, and its sums stay in registers. Each
step broadcasts one lane's worth of each pixel's inputs and multiplies it by vectors of weights.
"""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pytflite.arrays import Array, Shape
from pytflite.jit.codegen.epilogue import Epilogue
from pytflite.jit.codegen.ir import I32, Function, Index, Position, Value, concatenate
from pytflite.jit.codegen.routine import (
    Argument,
    Binder,
    Launch,
    Routine,
    pieces,
    tile_start,
    tiles,
    unravel,
)
from pytflite.jit.native.targets import Dot, Target
from pytflite.jit.plan.views import Merger, View
from pytflite.runtime.arena import aligned_bytes

_LATENCY = 8  # independent sums that it takes to keep two multipliers busy
_CACHED_BYTES = 192 * 2**10  # what stays in any second-level cache while other data passes
_MOST_PIXELS = 8  # each may need a register for its address
_MOST_UNROLLED_SUMS = 16  # LLVM loads two steps' operands at once, and so would spill more sums


class Tile(NamedTuple):
    pixels: int
    vectors: int


@functools.lru_cache(maxsize=1024)
def choose_tile(target: Target, dot: Dot, pixels: int, channels: int) -> Tile:
    """The tile that fits in the registers and takes the fewest cycles in all."""
    vectors = tiles(channels, target.lanes)

    def step_cost(tile: Tile, width: int) -> float:
        loads = tile.pixels + width
        return max(tile.pixels * width, loads, _LATENCY * dot.accumulates) + loads / 4

    def cost(tile: Tile) -> float:
        full, rest = divmod(vectors, tile.vectors)
        row = full * step_cost(tile, tile.vectors) + (step_cost(tile, rest) if rest else 0)
        return tiles(pixels, tile.pixels) * row

    spare = target.registers - (1 if dot.accumulates else 2)
    candidates = [
        Tile(p, v)
        for v in (2, 4, 1, 3, 8)
        for p in range(1, min(pixels, _MOST_PIXELS) + 1)
        if v <= vectors and p * v + min(p, v) <= spare
    ]
    return min(candidates, key=cost)


def pack_weights(weights: Array, dot: Dot, width: int) -> View:
    """[groups, channels, taps, run] to [groups, blocks, taps, steps, width * depth]."""
    groups, channels, taps, run = weights.shape
    blocks, steps = tiles(channels, width), tiles(run, dot.depth)
    if (channels, run) != (blocks * width, steps * dot.depth):
        ends = 0, blocks * width - channels, 0, steps * dot.depth - run
        weights = np.pad(weights, [(0, end) for end in ends])
    lane = np.dtype(f"u{dot.depth * weights.itemsize}")  # moving whole lanes is much faster
    lanes = np.ascontiguousarray(weights).view(lane).reshape(groups, blocks, width, taps, steps)
    packed = aligned_bytes(weights.nbytes).view(lane).reshape(groups, blocks, taps, steps, width)
    packed[...] = lanes.transpose(0, 1, 3, 4, 2)
    return View.fixed(packed.view(weights.dtype))


@dataclass(frozen=True)
class Product(Routine):
    dot: Dot
    lanes: int
    tile: Tile
    pixels: Shape
    groups: Shape
    channels: int  # in each group
    taps: tuple[int, int]
    steps: int  # in each tap
    chunk: int  # blocks of channels that every pixel goes through before the next ones
    input: Argument  # [*pixels, *groups, tap row, tap column, element]
    weights: Argument  # [*groups, block, tap, step, element]
    epilogue: Epilogue[Argument]  # [*pixels, *groups, channel]

    @property
    def width(self) -> int:
        return self.tile.vectors * self.lanes

    @property
    def tiles_follow_rows(self) -> bool:
        """If so, a tile's addresses differ by constants. Otherwise it wraps from row to row."""
        length, size = self.pixels[-1], self.tile.pixels
        return len(self.pixels) == 1 or (length >= size and -length % size <= length // 24)

    @property
    def tile_count(self) -> int:
        if self.tiles_follow_rows:
            return math.prod(self.pixels[:-1]) * tiles(self.pixels[-1], self.tile.pixels)
        return tiles(math.prod(self.pixels), self.tile.pixels)

    @property
    def chunks(self) -> int:
        return tiles(tiles(self.channels, self.width), self.chunk)

    @property
    def parts(self) -> int:
        return math.prod(self.groups) * self.chunks * self.tile_count

    @property
    def work(self) -> int:
        vectors = math.prod(self.pixels + self.groups) * tiles(self.channels, self.lanes)
        return vectors * (math.prod(self.taps) * self.steps + 2 * len(self.epilogue.steps))

    def emit(self, f: Function, part: Index) -> None:
        *group, chunk, tile = unravel(part, (*self.groups, self.chunks, self.tile_count))
        pixels, (full, rest) = self._pixels_of(tile), divmod(self.channels, self.width)
        first = f.scalar(chunk * self.chunk)
        if full:
            with f.when(first.compare("lt", full)):
                stop = full if self.chunks == 1 else Index.of((first + self.chunk).min(full))
                for block in f.loop(stop, start=chunk * self.chunk):
                    self._emit_tile(f, pixels, group, block, self.width)
        if rest:
            with f.when(f.scalar(chunk).compare("eq", self.chunks - 1)):
                self._emit_tile(f, pixels, group, full, rest)

    def _pixels_of(self, tile: Position) -> list[list[Position]]:
        size, (*outer, length) = self.tile.pixels, self.pixels
        if self.tiles_follow_rows:
            *row, number = unravel(tile, (*outer, tiles(length, size)))
            return [[*row, tile_start(number, size, length) + i] for i in range(size)]
        start = tile_start(tile, size, math.prod(self.pixels))
        return [unravel(start + i, self.pixels) for i in range(size)]

    def _emit_tile(
        self,
        f: Function,
        pixels: list[list[Position]],
        group: list[Position],
        block: Position,
        count: int,
    ) -> None:
        """Compute and finish `count` channels of each pixel."""
        vectors, dot = tiles(count, self.lanes), self.dot
        sums = [f.constant(0, dot.total, self.lanes)] * (len(pixels) * vectors)
        order = [(p, v) for p in range(len(pixels)) for v in range(vectors)]
        if vectors > len(pixels):  # hold whichever are fewer in registers, and stream the others
            order.sort(key=lambda pair: pair[1])
        span = self.lanes * dot.depth
        for row in f.loop(self.taps[0], sums):
            for column in f.loop(self.taps[1], sums):
                for step in f.unrolled(
                    self.steps, 2 if len(sums) <= _MOST_UNROLLED_SUMS else 1, sums
                ):
                    tap = row * self.taps[1] + column
                    for p, v in order:
                        inputs = self._broadcast(
                            f, [*pixels[p], *group, row, column, step * dot.depth]
                        )
                        weights = self.weights.load(f, [*group, block, tap, step, v * span], span)
                        i = p * vectors + v
                        sums[i] = dot(sums[i], inputs, weights.astype(dot.weight))
        for p, pixel in enumerate(pixels):
            for start, length in pieces(count):
                first, lane = divmod(start, self.lanes)
                held = sums[p * vectors + first :][: tiles(length, self.lanes)]
                at = [*pixel, *group, block * self.width + start]
                self.epilogue.emit(concatenate(held).part(lane, length), at)

    def _broadcast(self, f: Function, at: list[Position]) -> Value:
        inputs = self.input.load(f, at, self.dot.depth)
        if self.dot.depth == 1:
            return inputs.splat(self.lanes)
        return inputs.view(I32).splat(self.lanes).view(self.dot.input)


def _choose_chunk(patches: View, weights: View) -> int:
    """A small input can be read anew for each block. A large one streams past cached weights."""
    if patches.block.nbytes < min(weights.block.nbytes, _CACHED_BYTES):
        return 1
    block_bytes = math.prod(weights.shape[-3:]) * weights.dtype.itemsize
    return max(_CACHED_BYTES // block_bytes, 1)


def product(
    target: Target, dot: Dot, tile: Tile, patches: View, weights: View, epilogue: Epilogue[View]
) -> Launch:
    """`patches` is [*pixels, *groups, tap row, tap column, run], read in whole steps."""
    groups, (rows, columns, _) = weights.shape[:-4], patches.shape[-3:]
    pixels = patches.shape[: -3 - len(groups)]
    merge, bind = Merger.of([patches, *epilogue.memories()], len(pixels)), Binder()
    routine = Product(
        dot,
        target.lanes,
        tile,
        pixels=merge.shape,
        groups=groups,
        channels=epilogue.stores[0][1].shape[-1],
        taps=(rows, columns),
        steps=weights.shape[-2],
        chunk=_choose_chunk(patches, weights),
        input=bind(merge(patches)),
        weights=bind(weights),
        epilogue=epilogue.map(merge).map(bind),
    )
    return Launch(routine, bind.views)

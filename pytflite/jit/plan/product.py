"""Plans a matrix product: the tile, the layout of the weights, and what stays in the cache."""

import functools
import math
from dataclasses import dataclass

from pytflite.arrays import Shape
from pytflite.jit.codegen.epilogue import Epilogue
from pytflite.jit.codegen.routine import ceil_div
from pytflite.jit.codegen.routines.nibble_product import NibbleProduct
from pytflite.jit.codegen.routines.product import MatrixProduct, Tile
from pytflite.jit.codegen.routines.sparse_product import MOST_STEPS, SparseProduct
from pytflite.jit.codegen.target import Dot, Target
from pytflite.jit.plan.launch import Binder, Launch, Operation
from pytflite.jit.plan.views import AxisMerger, View

_LATENCY = 8  # independent sums that it takes to keep two multipliers busy
_CACHED_BYTES = 192 * 2**10  # what stays in any second-level cache while other data passes
_LOOKAHEAD = 512  # bytes; on Zen 3, fetching further ahead slowed float weights by up to a quarter
# An address for each pixel slows a loop that adds as often as it multiplies.
_COST_OF_WRAPPING = 1.1
_FEWEST_SPARSE_STEPS = 64
_MOST_PIXELS = 8  # each may need a register for its address


@dataclass(eq=False, repr=False)
class Multiply(Operation):
    """The sums of patches times packed weights: [*pixels, groups * channels]."""

    dot: Dot
    lanes: int
    tile: Tile
    patches: View  # [*pixels, *groups, tap row, tap column, run], which is read in whole steps
    weights: View  # as `pack_weights` lays them out

    def launch(self, target: Target, epilogue: Epilogue[View]) -> Launch:
        groups, (rows, columns, run) = self.weights.shape[:-4], self.patches.shape[-3:]
        pixel_axes = len(self.patches.shape) - 3 - len(groups)
        epilogue = epilogue.map(self._by_pixel_and_group)
        merge, bind = AxisMerger.of([self.patches, *epilogue.memories()], pixel_axes), Binder()
        routine = MatrixProduct(
            self.dot,
            self.lanes,
            self.tile,
            pixels=merge.shape,
            groups=groups,
            channels=epilogue.stores[0][1].shape[-1],
            taps=(rows, columns),
            steps=ceil_div(run, self.dot.depth),
            chunk=_choose_chunk(self.patches, self.weights),
            lookahead=_choose_lookahead(self.tile, merge.shape, self.weights),
            input=bind(merge(self.patches)),
            weights=bind(self.weights),
            epilogue=epilogue.map(merge).map(bind),
        )
        return Launch(routine, bind.views)

    def _by_pixel_and_group(self, result: View) -> View:
        """A view in the result's shape, as [*pixels, *groups, channel]."""
        return result.split(len(result.shape) - 1, self.weights.shape[0])


@dataclass(eq=False, repr=False)
class MultiplyNibbles(Multiply):
    """The same for `PackedNibbles`. With `PackedScales`, a tap is a block and the sums are real."""

    scales: View | None
    in_bfloat16: bool

    def launch(self, target: Target, epilogue: Epilogue[View]) -> Launch:
        launch, bind = super().launch(target, epilogue), Binder()
        bind.views = launch.views
        scales = bind(self.scales) if self.scales else None
        routine = NibbleProduct(**vars(launch.routine), scales=scales, in_bfloat16=self.in_bfloat16)
        return Launch(routine, bind.views)


class MultiplySparse(Multiply):
    """The same for finite float weights with one tap, and an input that has many zeros."""

    def launch(self, target: Target, epilogue: Epilogue[View]) -> Launch:
        launch = super().launch(target, epilogue)
        return launch._replace(routine=SparseProduct(**vars(launch.routine)))


class MultiplyStacks(Multiply):
    """The same for stacks of matrices: [*stack, rows, columns]. Each matrix is a group."""

    def _by_pixel_and_group(self, result: View) -> View:
        return rows_first(result)


def rows_first(matrices: View) -> View:
    """[*stack, rows, columns] as [rows, *stack, columns]."""
    rows = len(matrices.shape) - 2
    return matrices.transpose(rows, *range(rows), rows + 1)


@functools.lru_cache(maxsize=1024)
def choose_tile(target: Target, dot: Dot, pixels: int, channels: int, row: int = 0) -> Tile:
    """The tile that fits in the registers and takes the fewest cycles in all.

    The input's pixels are evenly spaced throughout, or else only along each `row` of that many.
    """
    vectors = ceil_div(channels, target.lanes)

    def step_cost(tile: Tile, width: int) -> float:
        loads = tile.pixels + width
        return max(tile.pixels * width, loads, _LATENCY * dot.accumulates) + loads / 4

    def cost(tile: Tile) -> float:
        full, rest = divmod(vectors, tile.vectors)
        across = full * step_cost(tile, tile.vectors) + (step_cost(tile, rest) if rest else 0)
        wraps = row and not dot.accumulates and not tile.fits_row(row)
        return ceil_div(pixels, tile.pixels) * across * (_COST_OF_WRAPPING if wraps else 1)

    spare = target.registers - (1 if dot.accumulates else 2)
    candidates = [
        Tile(p, v)
        for v in (2, 4, 1, 3, 8)
        for p in range(1, min(pixels, _MOST_PIXELS) + 1)
        if v <= vectors and p * v + min(p, v) <= spare
    ]
    return min(candidates, key=cost)


def row_of(patches: View) -> int:
    """The `row` that `choose_tile` takes, for patches with one axis of groups."""
    rows = AxisMerger.of([patches], len(patches.shape) - 4).shape
    return rows[-1] if len(rows) > 1 else 0


def skipping_pays(target: Target, patches: View, channels: int) -> bool:
    """Whether the zeros of a rectified input should save more than it takes to find them.

    Only x86 has instructions that turn a vector into a mask, and that walk the mask's bits.
    """
    rows, columns, run = patches.shape[-3:]
    is_large = _FEWEST_SPARSE_STEPS <= run <= MOST_STEPS and channels > 2 * target.lanes
    return "bmi" in target.features and rows * columns == 1 and is_large


def choose_shared_tile(target: Target, pixels: int) -> Tile:
    """For weights that several products share: its width does not depend on the pixels."""
    return _evenly(pixels, 6, target.registers // 8)


def choose_nibble_tile(target: Target, pixels: int) -> Tile:
    """It leaves registers for widening the weights, and has one width for any pixels."""

    return _evenly(pixels, 4 if target.registers == 16 else 6, 2)


def _evenly(pixels: int, most: int, vectors: int) -> Tile:
    return Tile(ceil_div(pixels, ceil_div(pixels, most)), vectors)


def _choose_lookahead(tile: Tile, pixels: Shape, weights: View) -> int:
    """Large weights that pass only once come from main memory, which then sets the pace."""

    is_streamed = math.prod(pixels) <= tile.pixels and weights.block.nbytes > _CACHED_BYTES // 2
    return _LOOKAHEAD if is_streamed else 0


def _choose_chunk(patches: View, weights: View) -> int:
    """How many blocks of channels all the pixels go through before the next ones.

    A small input stays in the cache, and can be read again for each block. A large one does not,
    so it passes as many blocks of weights as the cache holds.
    """
    if patches.block.nbytes < min(weights.block.nbytes, _CACHED_BYTES):
        return 1
    block_bytes = math.prod(weights.shape[-3:]) * weights.dtype.itemsize
    return max(_CACHED_BYTES // block_bytes, 1)

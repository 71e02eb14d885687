"""The shapes of weighted sums: how each linear operator maps onto the general routines."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pytflite.arrays import Array, Shape
from pytflite.jit.codegen.epilogue import Epilogue, formula
from pytflite.jit.codegen.ir import F32, I8, I32
from pytflite.jit.codegen.reducer import Fold
from pytflite.jit.codegen.routine import Launch
from pytflite.jit.codegen.routines.product import choose_tile, pack_weights, product
from pytflite.jit.codegen.routines.row_reduction import rows
from pytflite.jit.codegen.routines.sliding_window import sliding
from pytflite.jit.codegen.vector import basic
from pytflite.jit.lower.layouts import absorb_pad, stage, stage_padded
from pytflite.jit.native.targets import Dot
from pytflite.jit.plan.builder import Item, Program
from pytflite.jit.plan.views import View
from pytflite.kernels.base.window import Window, output_shape

_EXACT_IN_FLOAT32 = 2**24
_CACHED_INPUT_BYTES = 400 * 2**10
_FEW_CHANNELS, _LONG_RUN = 4, 64
_FEW_PIXELS = 16  # for so few, reading the weights costs more than widening them


@dataclass(frozen=True)
class Numbers:
    """An input as plain numbers."""

    item: Item
    fill: float  # what padding holds
    largest: float  # magnitude; infinite for floats


@dataclass(frozen=True)
class Geometry:
    """Weights are [channels, tap rows, tap columns, inputs per group], less any zero point."""

    weights: Array
    groups: int = 1
    window: Window = ()  # none for a dense layer

    @cached_property
    def is_depthwise(self) -> bool:
        return bool(self.window) and self.groups == len(self.weights) > 1 == self.weights.shape[3]

    @property
    def run(self) -> int:
        """How many neighbouring channels are computed together."""
        if len(self.weights) <= _FEW_CHANNELS:
            return 1
        return len(self.weights) // (1 if self.is_depthwise else self.groups)

    def sums(self, program: Program, x: Numbers, dot: Dot) -> Item:
        """In float32 for floats, and otherwise in int32."""
        if not self.window:
            staged = stage(
                program, x.item, dot.input, private=self.weights.shape[3] % dot.depth > 0
            )
            depth, outer = self.weights.shape[3], x.item.shape[:-1]
            patches = staged.restride((*outer, 1, 1, 1, depth), (*staged.strides[:-1], 0, 0, 0, 1))
            return multiply(program, patches, self.weights, dot)
        item, window = absorb_pad(x.item, self.window, x.fill)
        if self.is_depthwise:
            return self._slide(program, Numbers(item, x.fill, x.largest), window)
        padded = stage_padded(program, item, window, dot.input, x.fill, private=dot.depth > 1)
        return multiply(program, patches_of(padded, window, self.groups), self.weights, dot)

    def _slide(self, program: Program, x: Numbers, window: Window) -> Item:
        """Integers are multiplied as floats where that is exact: one instruction, and not two."""
        weights, is_float = self.weights[..., 0].transpose(1, 2, 0), x.largest == math.inf
        largest_sum = x.largest * np.abs(weights, dtype=np.float64).sum((0, 1)).max()
        dtype = F32 if is_float or largest_sum <= _EXACT_IN_FLOAT32 else I32
        # Widening beforehand pays if each input is read many times, and from the cache.
        is_reused = window[1].stride == 1 and 4 * math.prod(x.item.shape) < _CACHED_INPUT_BYTES
        padded = stage_padded(program, x.item, window, dtype if is_reused else x.item.dtype, x.fill)
        fold, taps = Fold(formula(basic.add), 0, dtype), View.fixed(weights.astype(dtype))
        sums = program.produce(
            output_shape(window, x.item.shape[0], len(self.weights)),
            dtype,
            lambda epilogue: [sliding(program.target, fold, window, padded, taps, epilogue)],
        )
        return sums if is_float else program.apply(formula(basic.convert, I32), sums, dtype=I32)


def patches_of(padded: View, window: Window, groups: int) -> View:
    """[*pixels, group, tap row, tap column, run]. Neighbouring taps make one run."""
    (down, across), (image, row, pixel, _) = window, padded.strides
    columns, run = across.taps, padded.shape[3] // groups
    if groups == 1 and across.dilation == 1:
        columns, run = 1, columns * run
    return padded.restride(
        (padded.shape[0], down.outputs, across.outputs, groups, down.taps, columns, run),
        (
            image,
            row * down.stride,
            pixel * across.stride,
            run,
            row * down.dilation,
            pixel * across.dilation,
            1,
        ),
    )


def multiply(program: Program, patches: View, weights: Array, dot: Dot) -> Item:
    """[*pixels, channels] sums of patches times constant weights, which have channels first."""
    *pixels, groups, height, width, run = patches.shape
    channels = len(weights) // groups
    if groups * height * width == 1 and channels <= _FEW_CHANNELS and run >= _LONG_RUN * channels:
        return _multiply_along_rows(program, patches, weights, dot)
    target = program.target.fitted(channels)
    tile = choose_tile(target, dot, math.prod(pixels), channels)
    if weights.dtype != I8 or math.prod(pixels) > _FEW_PIXELS:
        weights = weights.astype(dot.weight, copy=False)
    by_tap = weights.reshape(groups, channels, height * width, run)
    packed = pack_weights(by_tap, dot, tile.vectors * target.lanes)

    def finish(epilogue: Epilogue[View]) -> list[Launch]:
        by_group = epilogue.map(lambda view: view.split(len(pixels), groups))
        return [product(target, dot, tile, patches, packed, by_group)]

    shape: Shape = (*pixels, len(weights))
    return program.produce(shape, dot.total, finish)


def _multiply_along_rows(program: Program, patches: View, weights: Array, dot: Dot) -> Item:
    """With so few channels the lanes would be idle, so they hold inputs instead."""
    pixels, channels, run = patches.shape[:-4], len(weights), patches.shape[-1]
    shape, fold = (*pixels, channels, run), Fold(formula(basic.add), 0, dot.total)
    operands = [
        patches.restride(shape, (*patches.strides[:-4], 0, 1)),
        View.fixed(weights.reshape(channels, run)).broadcast_to(shape),
    ]

    def finish(epilogue: Epilogue[View]) -> list[Launch]:
        singly = epilogue.map(lambda view: view.split(len(pixels), channels))
        return [rows(program.target, fold, operands, singly)]

    return program.produce((*pixels, channels), dot.total, finish)

"""A convolution with three rows of taps, in half the products. `routines/winograd.py` says how."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pytflite.arrays import Array, Shape
from pytflite.jit.codegen.ir import F32, I16, I32, DType
from pytflite.jit.codegen.routine import ceil_div
from pytflite.jit.codegen.routines import winograd
from pytflite.jit.codegen.routines.winograd import BAND, POINTS
from pytflite.jit.codegen.target import Dot
from pytflite.jit.lower.layouts import materialize_padded, patches_of
from pytflite.jit.plan.builder import Builder
from pytflite.jit.plan.lazy_array import LazyArray
from pytflite.jit.plan.product import choose_tile, row_of
from pytflite.jit.plan.recipes import Mixes
from pytflite.jit.plan.views import View
from pytflite.jit.plan.winograd import EvaluateBands, InterpolateBands, MultiplyPoints
from pytflite.kernels.base.window import Window, output_shape
from pytflite.runtime.tensor import Tensor

Pack = Callable[[Shape, DType, int, int, Mixes], View]  # takes the last fields of `PackedWeights`


def fits_winograd(weights: Array, largest_input: float, dot: Dot) -> bool:
    """Integers must stay exact, which takes room in their 16-bit factors and 32-bit sums."""
    if dot.input != I16:
        return dot.input == weights.dtype == F32 and weights.flags.c_contiguous
    sizes = np.abs(weights, dtype=I32)
    factors = largest_input * winograd.INPUT_GROWTH, sizes.max() * winograd.DENOMINATOR
    largest_sum = largest_input * sizes.sum((1, 2, 3), dtype=np.int64).max()
    return bool(max(factors) < 2**15 and largest_sum <= winograd.LARGEST_SUM)


def winograd_sums(
    builder: Builder,
    x: LazyArray,
    window: Window,
    fill: float,
    dot: Dot,
    weights: Tensor,
    channels: int,
    pack: Pack,
) -> LazyArray:
    (down, across), images = window, x.shape[0]
    bands = ceil_div(down.outputs, BAND)
    whole_bands = replace(down, outputs=bands * BAND), across
    padded = materialize_padded(builder, x, whole_bands, dot.input, fill)
    points = View.empty((images, bands, POINTS, *padded.shape[2:]), dot.input)
    builder.perform(EvaluateBands(padded, points), points)

    direct = patches_of(padded, whole_bands, 1)
    (*_, columns, run), (image, band, point, *_) = direct.shape, points.strides
    patches = points.restride(
        (images, bands, across.outputs, POINTS, 1, columns, run),
        (image, band, direct.strides[2], point, 0, *direct.strides[-2:]),
    )
    products = _multiply(builder, patches, channels, dot, pack)

    operation = InterpolateBands(products)
    if dot.total == F32:
        filters = builder.memory_of(weights).reshape((channels, *direct.shape[-3:]))
        operation.weights = filters.transpose(1, 2, 3, 0)
        operation.patches = direct.transpose(3, 0, 1, 2, 4, 5, 6).entry(0)
    return builder.produce(output_shape(window, images, channels), dot.total, operation)


def _multiply(builder: Builder, patches: View, channels: int, dot: Dot, pack: Pack) -> View:
    """Integer weights keep their denominator, which comes off the sums."""
    (images, bands, width, _, _, columns, run), target = patches.shape, builder.target
    tile = choose_tile(target, dot, images * bands * width, channels, row_of(patches))
    divisor = winograd.DENOMINATOR if dot.total == F32 else 1
    mixes = tuple(tuple(share / divisor for share in mix) for mix in winograd.FILTER_POINTS)
    by_tap = POINTS, channels, columns, run
    packed = pack(by_tap, dot.weight, dot.depth, tile.vectors * target.lanes, mixes)
    planes = View.empty((images, bands, POINTS, width, channels), dot.total)
    products = planes.transpose(0, 1, 3, 2, 4)
    operation = MultiplyPoints(dot, target.lanes, tile, patches, packed)
    builder.store(builder.produce(products.shape, dot.total, operation), products)
    return products

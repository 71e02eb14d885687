"""The products of hybrid layers, whose inputs are quantised on the fly.

Where the processor multiplies bytes, the input keeps its zero point. That times the sum of each
channel's weights is taken off afterwards.
"""

from dataclasses import replace
from typing import TypeGuard

from pytflite.format.enums import TensorType as T
from pytflite.jit.codegen.formula import formula
from pytflite.jit.codegen.ir import F32, I32, U8, U16, Value
from pytflite.jit.codegen.routine import ceil_div
from pytflite.jit.codegen.vector import basic
from pytflite.jit.lower.dispatch import only_if
from pytflite.jit.lower.hybrid import quantize_rows, scale_sums
from pytflite.jit.lower.layouts import materialize, materialize_padded
from pytflite.jit.lower.linear_map import BoundedInput, LinearMap
from pytflite.jit.plan.builder import Builder
from pytflite.jit.plan.lazy_array import LazyArray
from pytflite.jit.plan.product import MultiplyNibbles, choose_nibble_tile
from pytflite.jit.plan.recipes import PackedNibbles, PackedScales, RowSums
from pytflite.kernels.linear.weighted_sums import (
    BlockwiseWeightedSum,
    HybridWeightedSum,
    WeightedSum,
)
from pytflite.runtime.tensor import Tensor

Hybrid = HybridWeightedSum | BlockwiseWeightedSum

_TOO_LONG = "its sums may not fit in 32 bits"
_PAIR_OF_STEPS = 8  # the most weights that share their bytes in `PackedNibbles`


def hybrid_sums(
    builder: Builder, weighted_sum: HybridWeightedSum, x: LazyArray, linear_map: LinearMap
) -> LazyArray:
    """The real sums of a layer with int8 weights."""
    only_if(255 * 128 * linear_map.weights[0].size < 2**31, _TOO_LONG)
    target, window, method = builder.target, linear_map.window, weighted_sum.method
    # A negative border crops the image, whose range must still count what is cut off.
    takes_words = linear_map.is_depthwise or any(span.before < 0 for span in window)
    dot = target.byte_dot if target.byte_dot and not takes_words else target.word_dot
    if dot == target.byte_dot and any(span.before or span.after for span in window):
        # Each image has its own zero point, so it is padded while it is still real.
        x = LazyArray.at(materialize_padded(builder, x, window, F32, 0))
        window = tuple(replace(span, size=span.padded_size, before=0) for span in window)
        linear_map = replace(linear_map, window=window)
    axes = 3 if window and not weighted_sum.by_pixel else 1
    rows = quantize_rows(builder, x, axes, method, dot.input)
    sums = linear_map.sums(builder, BoundedInput(rows.steps, 0, 255), dot)
    if rows.zero_points:
        of_weights = LazyArray.constant(linear_map.weights.sum((1, 2, 3), dtype=I32))
        sums = builder.apply(formula(_centre), sums, rows.zero_points, of_weights)
    return scale_sums(builder, sums, rows.scales, weighted_sum.scales, method)


def keeps_nibbles(weighted_sum: WeightedSum, builder: Builder) -> TypeGuard[Hybrid]:
    """Whether a dense layer's weights can stay packed."""
    weights = weighted_sum.operands.weights
    if type(weighted_sum) not in (HybridWeightedSum, BlockwiseWeightedSum):
        return False
    blocks = weights.record.block_quantization
    run = blocks.block_size if blocks else weights.shape[1]
    is_narrow = weights.type in (T.INT4, T.INT2) and run % _PAIR_OF_STEPS == 0
    return is_narrow and all(map(builder.can_derive_from, [weights, *_block_scales(weighted_sum)]))


def nibble_sums(builder: Builder, weighted_sum: Hybrid, x: LazyArray) -> LazyArray:
    """The real sums of a dense layer that `keeps_nibbles`."""
    target, weights, method = builder.target, weighted_sum.operands.weights, weighted_sum.method
    (channels, depth), outer, dot = weights.shape, x.shape[:-1], target.nibble_dot
    only_if(255 * 8 * depth < 2**31, _TOO_LONG)
    scales = _block_scales(weighted_sum)
    in_bfloat16 = isinstance(weighted_sum, BlockwiseWeightedSum) and weighted_sum.scales_in_bfloat16
    taps, dtype = (scales[0].size // channels, F32) if scales else (1, I32)
    rows, run = quantize_rows(builder, x, 1, method, dot.input), depth // taps
    steps = materialize(builder, rows.steps, dot.input)
    patches = steps.restride((*outer, 1, 1, taps, run), (*steps.strides[:-1], 0, 0, run, 1))
    tile = choose_nibble_tile(target, steps.size // depth)
    width = tile.vectors * target.lanes
    blocks, halves = ceil_div(channels, width), None
    shape = 1, blocks, taps, run // (2 * dot.depth), width * dot.depth
    packed = builder.derived(PackedNibbles(dot.depth, width), [weights], shape, U8)
    if scales:
        recipe = PackedScales(channels, width, in_bfloat16)
        halves = builder.derived(recipe, scales, (blocks, taps, width), U16)
    operation = MultiplyNibbles(dot, target.lanes, tile, patches, packed, halves, in_bfloat16)
    sums = builder.produce((*outer, channels), dtype, operation)
    if rows.zero_points:
        of_weights = builder.derived(RowSums(in_bfloat16), [weights, *scales], (channels,), dtype)
        sums = builder.apply(formula(_centre), sums, rows.zero_points, LazyArray.at(of_weights))
    if scales:
        return builder.apply(formula(basic.multiply), sums, rows.scales)
    return scale_sums(builder, sums, rows.scales, weighted_sum.scales, method)


def _block_scales(weighted_sum: WeightedSum) -> list[Tensor]:
    return [weighted_sum.scales_tensor] if isinstance(weighted_sum, BlockwiseWeightedSum) else []


def _centre(sums: Value, zero_point: Value, of_weights: Value) -> Value:
    return sums - zero_point.astype(sums.dtype) * of_weights

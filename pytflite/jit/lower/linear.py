"""Convolutions and dense layers, in each of the three kinds of weighted sum."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from pytflite.arrays import Array
from pytflite.jit.codegen.formula import formula
from pytflite.jit.codegen.ir import I8, I64, U8
from pytflite.jit.codegen.target import FLOAT_DOT
from pytflite.jit.codegen.vector import basic
from pytflite.jit.lower.dispatch import lower, only_if
from pytflite.jit.lower.hybrid_products import hybrid_sums, keeps_nibbles, nibble_sums
from pytflite.jit.lower.linear_map import BoundedInput, LinearMap, Origin
from pytflite.jit.lower.requantize import requantize, requantize_channels
from pytflite.jit.lower.run_time_product import run_time_product
from pytflite.jit.plan.builder import Builder
from pytflite.jit.plan.lazy_array import LazyArray
from pytflite.jit.plan.recipes import plain_weights
from pytflite.kernels.linear.conv import Conv2D, Conv3D, DepthwiseConv2D
from pytflite.kernels.linear.fully_connected import FullyConnected
from pytflite.kernels.linear.weighted_sums import (
    FloatWeightedSum,
    HybridWeightedSum,
    IntegerWeightedSum,
    WeightedSum,
)
from pytflite.runtime.node import Node
from pytflite.runtime.tensor import Tensor

Arrange = Callable[[Array], LinearMap]

_WORTH_SHARING = 2**15  # weights


@lower.register
def _(kernel: Conv2D, node: Node, builder: Builder) -> None:
    arrange = partial(LinearMap, groups=kernel.groups, window=kernel.window)
    x = builder[node.inputs[0]]
    builder[node.outputs[0]] = linear(builder, kernel.weighted_sum, x, arrange)


@lower.register
def _(kernel: DepthwiseConv2D, node: Node, builder: Builder) -> None:
    x = builder[node.inputs[0]]

    def arrange(weights: Array) -> LinearMap:
        return LinearMap(weights.transpose(3, 1, 2, 0), x.shape[3], kernel.window)

    builder[node.outputs[0]] = linear(builder, kernel.weighted_sum, x, arrange)


@lower.register
def _(kernel: Conv3D, node: Node, builder: Builder) -> None:
    across = kernel.window[2]
    only_if(across.dilation == 1 or across.taps == 1, "it is dilated along its width")

    def arrange(weights: Array) -> LinearMap:
        rows = weights.reshape(*weights.shape[:2], -1, weights.shape[4])
        return LinearMap(rows.transpose(3, 0, 1, 2), window=kernel.window)

    builder[node.outputs[0]] = linear(
        builder, kernel.weighted_sum, builder[node.inputs[0]], arrange
    )


@lower.register
def _(kernel: FullyConnected, node: Node, builder: Builder) -> None:
    x, matrix, output = builder[node.inputs[0]], node.inputs[1], node.outputs[0]
    (channels, depth), weighted_sum = matrix.shape, kernel.weighted_sum
    if not (matrix.is_constant or kernel.is_shuffled):
        rows, y = builder.reshape(x, kernel.input_matrix), builder[matrix]
        shape = rows.shape[0], channels
        builder[output] = run_time_product(builder, weighted_sum, rows, y, shape, transposes_y=True)
        return
    rows = builder.reshape(x, (*output.shape[:-1], depth))
    if keeps_nibbles(weighted_sum, builder):
        sums = nibble_sums(builder, weighted_sum, rows)
        builder[output] = _bias_and_clamp(builder, weighted_sum, sums)
        return

    def arrange(weights: Array) -> LinearMap:
        is_shared = len(node.context.model.signatures) > 1 and weights.size >= _WORTH_SHARING
        return LinearMap(weights[:, None, None], is_shared=is_shared)

    builder[output] = linear(builder, weighted_sum, rows, arrange)


def linear(
    builder: Builder, weighted_sum: WeightedSum, x: LazyArray, arrange: Arrange
) -> LazyArray:
    weights, bias = weighted_sum.operands.weights, weighted_sum.operands.bias
    only_if(weights.is_constant, "its weights are not constant")
    if isinstance(weighted_sum, IntegerWeightedSum):
        only_if(bias is None or bias.is_constant, "its bias is not constant")
        linear_map = _arranged(builder, weights, weighted_sum.weight_zero_point, arrange)
        return _integer(builder, weighted_sum, x, linear_map)
    if type(weighted_sum) is HybridWeightedSum:
        sums = hybrid_sums(builder, weighted_sum, x, _arranged(builder, weights, None, arrange))
    else:
        only_if(type(weighted_sum) is FloatWeightedSum, "its kind of weights is not compiled")
        linear_map = _arranged(builder, weights, None, arrange)
        is_rectified = weighted_sum.operands.x in builder.rectified
        sums = linear_map.sums(builder, BoundedInput(x, 0, math.inf, is_rectified), FLOAT_DOT)
    return _bias_and_clamp(builder, weighted_sum, sums)


def _arranged(
    builder: Builder, weights: Tensor, zero_point: int | None, arrange: Arrange
) -> LinearMap:
    plain = plain_weights(weights.data, zero_point)
    linear_map = arrange(plain)
    is_view = plain.flags.c_contiguous and linear_map.weights.ctypes.data == plain.ctypes.data
    if is_view and builder.can_derive_from(weights):
        return replace(linear_map, origin=Origin(weights, zero_point))
    return linear_map


def _bias_and_clamp(builder: Builder, weighted_sum: FloatWeightedSum, sums: LazyArray) -> LazyArray:
    if bias := weighted_sum.operands.bias:
        sums = builder.apply(formula(basic.add), sums, builder.reshape(builder[bias], (bias.size,)))
    return builder.apply(formula(basic.clamp, weighted_sum.low, weighted_sum.high), sums)


def _integer(
    builder: Builder, weighted_sum: IntegerWeightedSum, x: LazyArray, linear_map: LinearMap
) -> LazyArray:
    """Stored values are multiplied as they are, and the input's zero point goes into the bias."""
    operands, target = weighted_sum.operands, builder.target
    zero_point = weighted_sum.input_zero_point
    weights, dot, largest = linear_map.weights, target.word_dot, 2 ** (8 * x.dtype.itemsize)
    if target.byte_dot and x.dtype == weights.dtype == I8 and not linear_map.is_depthwise:
        dot = target.byte_dot
    if dot.input == U8:
        x, zero_point = _unsigned(builder, x, zero_point), zero_point + 128
    # A stored value is at most twice as large as the largest that is centred.
    largest_sum = weighted_sum.largest_sum * (2 if zero_point else 1)
    only_if(not weighted_sum.is_wide or largest_sum < 2**31, "its sums may not fit in 32 bits")
    sums = linear_map.sums(builder, BoundedInput(x, zero_point, largest), dot)
    bias = -zero_point * linear_map.weights.sum((1, 2, 3), dtype=I64)
    if operands.bias:
        bias += operands.bias.data.ravel()
    how, dtype = weighted_sum.requantize, operands.output.dtype
    if weighted_sum.is_wide:
        sums = builder.apply(formula(basic.convert, I64), sums, dtype=I64)
        sums = builder.apply(formula(basic.add), sums, LazyArray.constant(bias))
        return requantize(builder, sums, how, dtype)
    largest = 2 * weighted_sum.largest_sum
    return requantize_channels(builder, sums, bias, how, dtype, largest=largest, run=linear_map.run)


def _unsigned(builder: Builder, x: LazyArray, zero_point: int) -> LazyArray:
    """Plus 128, for the dot product of unsigned by signed bytes."""
    if x.padding and x.padding.value == zero_point:
        source = _unsigned(builder, x.padding.source, zero_point)
        return builder.pad(source, x.padding.widths, zero_point + 128)
    return builder.apply(formula(basic.offset, U8, 128), x, dtype=U8)

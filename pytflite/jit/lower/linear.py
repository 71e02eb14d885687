"""Convolutions and dense layers, in each of the three kinds of weighted sum."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from pytflite.arrays import Array
from pytflite.jit.codegen.epilogue import formula
from pytflite.jit.codegen.ir import F32, I8, I16, I64, U8
from pytflite.jit.codegen.vector import basic
from pytflite.jit.lower.dispatch import lower, only_if
from pytflite.jit.lower.hybrid import quantize_rows
from pytflite.jit.lower.linear_map import Geometry, Numbers
from pytflite.jit.lower.requantize import requantize, requantize_channels
from pytflite.jit.native.targets import FLOAT_DOT
from pytflite.jit.plan.builder import Item, Program
from pytflite.kernels.linear.conv import Conv2D, DepthwiseConv2D
from pytflite.kernels.linear.fully_connected import FullyConnected
from pytflite.kernels.linear.weighted_sums import (
    FloatWeightedSum,
    HybridMethod,
    HybridWeightedSum,
    IntegerWeightedSum,
    WeightedSum,
)
from pytflite.runtime.node import Node

Arrange = Callable[[Array], Geometry]


@lower.register
def _(kernel: Conv2D, node: Node, program: Program) -> None:
    arrange = partial(Geometry, groups=kernel.groups, window=kernel.window)
    x = program[node.inputs[0]]
    program[node.outputs[0]] = linear(program, kernel.weighted_sum, x, arrange)


@lower.register
def _(kernel: DepthwiseConv2D, node: Node, program: Program) -> None:
    x = program[node.inputs[0]]

    def arrange(weights: Array) -> Geometry:
        return Geometry(weights.transpose(3, 1, 2, 0), x.shape[3], kernel.window)

    program[node.outputs[0]] = linear(program, kernel.weighted_sum, x, arrange)


@lower.register
def _(kernel: FullyConnected, node: Node, program: Program) -> None:
    x, depth = program[node.inputs[0]], node.inputs[1].shape[1]
    rows = program.reshape(x, (*node.outputs[0].shape[:-1], depth))
    program[node.outputs[0]] = linear(
        program, kernel.weighted_sum, rows, lambda weights: Geometry(weights[:, None, None])
    )


def linear(program: Program, weighted_sum: WeightedSum, x: Item, arrange: Arrange) -> Item:
    weights, bias = weighted_sum.operands.weights, weighted_sum.operands.bias
    only_if(weights.is_constant and (bias is None or bias.is_constant))
    if isinstance(weighted_sum, IntegerWeightedSum):
        return _integer(program, weighted_sum, x, arrange)
    if type(weighted_sum) is HybridWeightedSum:
        sums = _hybrid(program, weighted_sum, x, arrange(weights.data.view(I8)))
    else:
        only_if(type(weighted_sum) is FloatWeightedSum)
        sums = arrange(weights.data).sums(program, Numbers(x, 0, math.inf), FLOAT_DOT)
    if bias:
        sums = program.apply(formula(basic.add), sums, Item.constant(bias.data.ravel()))
    return program.apply(formula(basic.clamp, weighted_sum.low, weighted_sum.high), sums)


def _integer(program: Program, weighted_sum: IntegerWeightedSum, x: Item, arrange: Arrange) -> Item:
    """Stored values are multiplied as they are, and the input's zero point goes into the bias."""
    operands, zero_point, target = (
        weighted_sum.operands,
        weighted_sum.input_zero_point,
        program.target,
    )
    weights = operands.weights.data
    if weighted_sum.weight_zero_point or weights.dtype != I8:
        weights = np.subtract(weights, weighted_sum.weight_zero_point, dtype=I16)
    geometry, dot, largest = arrange(weights), target.word_dot, 2 ** (8 * x.dtype.itemsize)
    if target.byte_dot and x.dtype == weights.dtype == I8 and not geometry.is_depthwise:
        dot = target.byte_dot
    if dot.input == U8:
        x, zero_point = _unsigned(program, x, zero_point), zero_point + 128
    only_if(not weighted_sum.is_wide or (weighted_sum.largest_sum < 2**31 and zero_point == 0))
    sums = geometry.sums(program, Numbers(x, zero_point, largest), dot)
    bias = -zero_point * geometry.weights.sum((1, 2, 3), dtype=I64)
    if operands.bias:
        bias += operands.bias.data.ravel()
    how, dtype = weighted_sum.requantize, operands.output.dtype
    if weighted_sum.is_wide:
        sums = program.apply(formula(basic.convert, I64), sums, dtype=I64)
        sums = program.apply(formula(basic.add), sums, Item.constant(bias))
        return requantize(program, sums, how, dtype)
    # A stored value is at most twice as large as the largest that is centred.
    largest = 2 * weighted_sum.largest_sum
    return requantize_channels(program, sums, bias, how, dtype, largest=largest, run=geometry.run)


def _unsigned(program: Program, x: Item, zero_point: int) -> Item:
    """Plus 128, for the dot product of unsigned by signed bytes."""
    if x.padding and x.padding.value == zero_point:
        source = _unsigned(program, x.padding.source, zero_point)
        return program.pad(source, x.padding.widths, zero_point + 128)
    return program.apply(formula(basic.offset, U8, 128), x, dtype=U8)


def _hybrid(program: Program, weighted_sum: HybridWeightedSum, x: Item, geometry: Geometry) -> Item:
    only_if(255 * 128 * geometry.weights[0].size < 2**31)
    axes = 3 if geometry.window else 1
    steps, scales = quantize_rows(
        program, x, axes, weighted_sum.method is not HybridMethod.SYMMETRIC
    )
    sums = geometry.sums(program, Numbers(steps, 0, 255), program.target.word_dot)
    sums = program.apply(formula(basic.convert, F32), sums, dtype=F32)
    times, weight_scales = formula(basic.multiply), Item.constant(weighted_sum.scales)
    if weighted_sum.method is HybridMethod.ASYMMETRIC_WEIGHT_SCALE_FIRST:
        return program.apply(times, program.apply(times, sums, weight_scales), scales)
    return program.apply(formula(basic.multiply_by_product), sums, scales, weight_scales)

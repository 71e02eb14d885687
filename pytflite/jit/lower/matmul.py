"""BATCH_MATMUL. A constant matrix makes it a dense layer; any other is packed, if that pays."""

from pytflite.arrays import Array, Shape
from pytflite.jit.codegen.formula import formula
from pytflite.jit.codegen.ir import F32, I16
from pytflite.jit.codegen.reducer import Reducer
from pytflite.jit.codegen.routine import ceil_div
from pytflite.jit.codegen.target import FLOAT_DOT, Dot
from pytflite.jit.codegen.vector import basic
from pytflite.jit.lower.dispatch import Declined, lower, only_if
from pytflite.jit.lower.layouts import materialize
from pytflite.jit.lower.linear import linear
from pytflite.jit.lower.linear_map import LinearMap
from pytflite.jit.lower.requantize import requantize
from pytflite.jit.plan.builder import Builder
from pytflite.jit.plan.lazy_array import LazyArray
from pytflite.jit.plan.operations import ReduceRows
from pytflite.jit.plan.product import (
    MultiplyStacks,
    choose_tile,
    rows_first,
)
from pytflite.jit.plan.views import View
from pytflite.kernels.linear.batch_matmul import BatchMatmul
from pytflite.kernels.linear.weighted_sums import FloatWeightedSum, IntegerWeightedSum
from pytflite.runtime.node import Node

_FEW_ROWS = 2


@lower.register
def _(kernel: BatchMatmul, node: Node, builder: Builder) -> None:
    (left, right), (output,), weighted_sum = node.inputs, node.outputs, kernel.weighted_sum
    x = _swapped(builder, builder[left]) if kernel.adj_x else builder[left]
    if right.is_constant and right.size == right.shape[-2] * right.shape[-1]:

        def arrange(weights: Array) -> LinearMap:
            matrix = weights.reshape(right.shape[-2:])
            return LinearMap((matrix if kernel.adj_y else matrix.T)[:, None, None])

        builder[output] = linear(builder, weighted_sum, x, arrange)
        return
    y, shape = builder[right], output.shape
    if y.regrouped and y.regrouped.shape[-2:] == y.shape[-2:] and x.shape[:-2] == y.shape[:-2]:
        # The stack takes the view's axes, as where heads of attention share their keys.
        stack, y = y.regrouped.shape[:-2], LazyArray.at(y.regrouped)
        x, shape = builder.reshape(x, (*stack, *x.shape[-2:])), (*stack, *shape[-2:])
    y = _swapped(builder, y) if kernel.adj_y else y
    if type(weighted_sum) is FloatWeightedSum:
        sums = _multiply_floats(builder, builder.view(x), y, shape)
        builder[output] = builder.apply(
            formula(basic.clamp, weighted_sum.low, weighted_sum.high), sums
        )
        return
    if not isinstance(weighted_sum, IntegerWeightedSum):
        raise Declined("its hybrid weights are not one constant matrix")
    only_if(weighted_sum.largest_sum < 2**31, "its sums may not fit in 32 bits")
    zero_points = weighted_sum.input_zero_point, weighted_sum.weight_zero_point
    only_if(x.dtype.itemsize == 1 or not any(zero_points), "its int16 inputs have zero points")
    x, y = (
        builder.apply(formula(basic.offset, I16, -zero_point), array, dtype=I16)
        for array, zero_point in zip((x, y), zero_points, strict=True)
    )
    rows = materialize(builder, x, I16, slack=True)
    sums = _multiply(builder, rows, y, shape, builder.target.word_dot)
    builder[output] = requantize(builder, sums, weighted_sum.requantize, output.dtype)


def _swapped(builder: Builder, array: LazyArray) -> LazyArray:
    rank = len(array.shape)
    return LazyArray.at(builder.view(array).transpose(*range(rank - 2), rank - 1, rank - 2))


def _multiply_floats(builder: Builder, x: View, y: LazyArray, shape: Shape) -> LazyArray:
    """With very few rows, packing a transposed matrix would take longer than the product."""
    (*stack, rows, columns), depth, view = shape, x.shape[-1], y.view
    if not view or view.strides[-2] != 1 or rows > _FEW_ROWS or depth < builder.target.lanes:
        return _multiply(builder, x, y, shape, FLOAT_DOT)
    each_pair = *stack, rows, columns, depth
    operands = (
        x.restride((*x.shape[:-1], 1, depth), (*x.strides[:-1], 0, x.strides[-1])),
        view.restride(
            (*view.shape[:-2], 1, columns, depth), (*view.strides[:-2], 0, view.strides[-1], 1)
        ),
    )
    left, right = (operand.broadcast_to(each_pair) for operand in operands)
    operation = ReduceRows(Reducer(formula(basic.add), 0, F32), (left, right), keep_dims=False)
    return builder.produce(shape, F32, operation)


def _multiply(builder: Builder, x: View, y: LazyArray, shape: Shape, dot: Dot) -> LazyArray:
    """The stack of matrices plays the part of a convolution's groups."""
    target, (*stack, rows, columns), depth = builder.target, shape, x.shape[-1]
    tile = choose_tile(target, dot, rows, columns)
    width, view = tile.vectors * target.lanes, y.view
    is_read_once = rows <= tile.pixels and dot.depth == 1 and columns % target.lanes == 0
    if view and is_read_once and view.strides[-1] == 1 and view.dtype == dot.weight:
        blocks = *view.shape[:-2], ceil_div(columns, width), 1, depth, width
        packed = view.restride(blocks, (*view.strides[:-2], width, 0, view.strides[-2], 1))
    else:
        packed = _pack(builder, _distinct_matrices(y), dot, width)
    weights = packed.broadcast_to((*stack, *packed.shape[-4:]))
    x = rows_first(x.broadcast_to((*stack, rows, depth)))
    patches = x.restride((*x.shape[:-1], 1, 1, depth), (*x.strides[:-1], 0, 0, x.strides[-1]))
    operation = MultiplyStacks(dot, target.lanes, tile, patches, weights)
    return builder.produce(shape, dot.total, operation)


def _distinct_matrices(y: LazyArray) -> LazyArray:
    if y.view is None:
        return y
    return LazyArray.at(
        y.view.restride((*y.view.unrepeated().shape[:-2], *y.shape[-2:]), y.view.strides)
    )


def _pack(builder: Builder, y: LazyArray, dot: Dot, width: int) -> View:
    """[..., depth, columns] to what `pack_weights` makes of constants."""
    *stack, depth, columns = y.shape
    steps, blocks, rank = ceil_div(depth, dot.depth), ceil_div(columns, width), len(stack)
    widths = [*[(0, 0)] * rank, (0, -depth % dot.depth), (0, -columns % width)]
    padded = builder.view(builder.pad(y, widths, 0) if any(map(any, widths)) else y)
    source = padded.split(rank + 1, blocks).split(rank, steps)
    packed = View.empty((*stack, blocks, steps, width, dot.depth), dot.weight)
    builder.copy(source, packed.transpose(*range(rank), rank + 1, rank + 3, rank, rank + 2))
    return packed.reshape((*stack, blocks, 1, steps, width * dot.depth))

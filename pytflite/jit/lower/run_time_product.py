"""Products with a matrix that is not constant. It is packed at each invoke, if that pays."""

from pytflite.arrays import Shape
from pytflite.jit.codegen.formula import formula
from pytflite.jit.codegen.ir import I16, I32, I64, DType, Value
from pytflite.jit.codegen.reducer import Reducer
from pytflite.jit.codegen.routine import ceil_div
from pytflite.jit.codegen.target import FLOAT_DOT, Dot
from pytflite.jit.codegen.vector import basic
from pytflite.jit.lower.dispatch import Declined, only_if
from pytflite.jit.lower.layouts import materialize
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
from pytflite.kernels.linear.weighted_sums import FloatWeightedSum, IntegerWeightedSum, WeightedSum

_FEW_ROWS = 2


def run_time_product(
    builder: Builder,
    weighted_sum: WeightedSum,
    x: LazyArray,
    y: LazyArray,
    shape: Shape,
    *,
    transposes_y: bool,
) -> LazyArray:
    """A whole layer: `x` times `y`, or times its transpose, with the bias and the activation."""
    operands = weighted_sum.operands

    def sums(x: View, y: LazyArray, dot: Dot, dtype: DType) -> LazyArray:
        total = _product(builder, x, swapped(builder, y) if transposes_y else y, shape, dot)
        if not operands.bias:
            return total
        bias = builder.reshape(builder[operands.bias], (operands.bias.size,))
        return builder.apply(formula(_biased, dtype), total, bias, dtype=dtype)

    if type(weighted_sum) is FloatWeightedSum:
        clamp = formula(basic.clamp, weighted_sum.low, weighted_sum.high)
        return builder.apply(clamp, sums(builder.view(x), y, FLOAT_DOT, x.dtype))
    if not isinstance(weighted_sum, IntegerWeightedSum):
        raise Declined("its hybrid weights are not one constant matrix")
    only_if(weighted_sum.largest_sum < 2**31, "its sums may not fit in 32 bits")
    zero_points = weighted_sum.input_zero_point, weighted_sum.weight_zero_point
    only_if(x.dtype.itemsize == 1 or not any(zero_points), "its int16 inputs have zero points")
    x, y = (
        builder.apply(formula(basic.offset, I16, -zero_point), array, dtype=I16)
        for array, zero_point in zip((x, y), zero_points, strict=True)
    )
    rows, dtype = materialize(builder, x, I16, slack=True), I64 if weighted_sum.is_wide else I32
    total = sums(rows, y, builder.target.word_dot, dtype)
    return requantize(builder, total, weighted_sum.requantize, operands.output.dtype)


def _biased(sums: Value, bias: Value, dtype: DType) -> Value:
    return sums.astype(dtype) + bias.astype(dtype)


def swapped(builder: Builder, array: LazyArray) -> LazyArray:
    rank = len(array.shape)
    return LazyArray.at(builder.view(array).transpose(*range(rank - 2), rank - 1, rank - 2))


def _product(builder: Builder, x: View, y: LazyArray, shape: Shape, dot: Dot) -> LazyArray:
    """With very few rows, packing a transposed matrix would take longer than the product."""
    (*stack, rows, columns), depth, view = shape, x.shape[-1], y.view
    if not view or view.strides[-2] != 1 or rows > _FEW_ROWS or depth < builder.target.lanes:
        return _multiply(builder, x, y, shape, dot)
    each_pair = *stack, rows, columns, depth
    operands = (
        x.restride((*x.shape[:-1], 1, depth), (*x.strides[:-1], 0, x.strides[-1])),
        view.restride(
            (*view.shape[:-2], 1, columns, depth), (*view.strides[:-2], 0, view.strides[-1], 1)
        ),
    )
    left, right = (operand.broadcast_to(each_pair) for operand in operands)
    operation = ReduceRows(
        Reducer(formula(basic.add), 0, dot.total), (left, right), keep_dims=False
    )
    return builder.produce(shape, dot.total, operation)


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

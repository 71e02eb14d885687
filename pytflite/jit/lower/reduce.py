"""The reductions."""

import math
from collections.abc import Callable

import numpy as np

from pytflite.format.enums import TensorType as T
from pytflite.jit.codegen.formula import formula
from pytflite.jit.codegen.ir import F32, I64, U8, Value
from pytflite.jit.codegen.reducer import Reducer
from pytflite.jit.codegen.vector import basic
from pytflite.jit.lower.dispatch import lower, only_if
from pytflite.jit.lower.reduce_axes import reduce_axes
from pytflite.jit.lower.requantize import requantize
from pytflite.jit.plan.builder import Builder
from pytflite.jit.plan.lazy_array import LazyArray
from pytflite.jit.plan.views import memory_type
from pytflite.kernels.base.tensor_types import QUANTIZED
from pytflite.kernels.reduction.reduce import (
    Extreme,
    Mean,
    Reduce,
    ReduceAll,
    ReduceAny,
    ReduceProd,
    Sum,
)
from pytflite.runtime.node import Node

_EXTREMES: dict[np.ufunc, Callable[[Value, Value], Value]] = {
    np.fmax: basic.maximum,
    np.fmin: basic.minimum,
    np.maximum: basic.maximum_or_nan,
    np.minimum: basic.minimum_or_nan,
}


@lower.register
def _(kernel: Sum, node: Node, builder: Builder) -> None:
    (output,) = node.outputs
    if kernel.requantize:
        dtype = kernel.zero_points_sum.dtype
        sums = _reduce(kernel, node, builder, Reducer(formula(basic.add), 0, dtype))
        sums = builder.apply(formula(basic.offset, dtype, -int(kernel.zero_points_sum)), sums)
        builder[output] = requantize(builder, sums, kernel.requantize, output.dtype)
        return
    dtype, is_mean = memory_type(output.dtype), isinstance(kernel, Mean)
    wide = I64 if is_mean and dtype != F32 else dtype
    add = basic.maximum if output.type is T.BOOL else basic.add
    sums = _reduce(kernel, node, builder, Reducer(formula(add), 0, wide))
    if is_mean:
        sums = builder.apply(formula(basic.divide), sums, LazyArray.constant(kernel.count, wide))
        sums = builder.apply(formula(basic.convert, dtype), sums, dtype=dtype)
    builder[output] = sums


@lower.register
def _(kernel: Extreme, node: Node, builder: Builder) -> None:
    x = builder[node.inputs[0]]
    combine = formula(_EXTREMES[kernel.combine])
    start = np.asarray(kernel.initial, x.dtype).item()
    if kernel.starts_from_first and x.dtype == F32:  # which stays if it is NaN
        others = _reduce(kernel, node, builder, Reducer(combine, start * math.inf, F32))
        first = LazyArray.at(builder.view(x).restride((), ()))
        builder[node.outputs[0]] = builder.apply(combine, first, others)
    else:
        builder[node.outputs[0]] = _reduce(kernel, node, builder, Reducer(combine, start, x.dtype))


@lower.register
def _(kernel: ReduceAny, node: Node, builder: Builder) -> None:
    reducer = Reducer(formula(basic.maximum), 0, U8)
    builder[node.outputs[0]] = _reduce(kernel, node, builder, reducer)


@lower.register
def _(kernel: ReduceAll | ReduceProd, node: Node, builder: Builder) -> None:
    x = node.inputs[0]
    only_if(not (x.type in QUANTIZED and x.quantization), "quantised products are not compiled")
    reducer = Reducer(formula(basic.multiply), 1, memory_type(x.dtype))
    builder[node.outputs[0]] = _reduce(kernel, node, builder, reducer)


def _reduce(kernel: Reduce, node: Node, builder: Builder, reducer: Reducer) -> LazyArray:
    return reduce_axes(builder, builder[node.inputs[0]], kernel.axes.data.tolist(), reducer)

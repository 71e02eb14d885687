"""The reductions."""

import numpy as np

from pytflite.jit.codegen.formula import formula
from pytflite.jit.codegen.ir import F32
from pytflite.jit.codegen.reducer import Reducer
from pytflite.jit.codegen.vector import basic
from pytflite.jit.lower.dispatch import lower, only_if
from pytflite.jit.lower.reduce_axes import reduce_axes
from pytflite.jit.lower.requantize import requantize
from pytflite.jit.plan.builder import Builder, LazyArray
from pytflite.kernels.reduction.reduce import Extreme, Mean, Reduce, Sum
from pytflite.runtime.node import Node


@lower.register
def _(kernel: Sum, node: Node, builder: Builder) -> None:
    (output,) = node.outputs
    only_if(
        kernel.requantize or output.dtype == F32, "only float32 and quantised sums are compiled"
    )
    if kernel.requantize:
        dtype = kernel.zero_points_sum.dtype
        sums = _reduce(kernel, node, builder, Reducer(formula(basic.add), 0, dtype))
        sums = builder.apply(formula(basic.offset, dtype, -int(kernel.zero_points_sum)), sums)
        builder[output] = requantize(builder, sums, kernel.requantize, output.dtype)
        return
    sums = _reduce(kernel, node, builder, Reducer(formula(basic.add), 0, F32))
    if isinstance(kernel, Mean):
        sums = builder.apply(formula(basic.divide), sums, LazyArray.constant(kernel.count, F32))
    builder[output] = sums


@lower.register
def _(kernel: Extreme, node: Node, builder: Builder) -> None:
    dtype = builder[node.inputs[0]].dtype
    only_if(
        not (kernel.starts_from_first and dtype == F32),
        "a NaN in its first element would be its result",
    )
    combine = basic.maximum if kernel.combine is np.fmax else basic.minimum
    reducer = Reducer(formula(combine), np.asarray(kernel.initial, dtype).item(), dtype)
    builder[node.outputs[0]] = _reduce(kernel, node, builder, reducer)


def _reduce(kernel: Reduce, node: Node, builder: Builder, reducer: Reducer) -> LazyArray:
    return reduce_axes(builder, builder[node.inputs[0]], kernel.axes.data.tolist(), reducer)

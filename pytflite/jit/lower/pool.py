"""Pooling."""

import numpy as np

from pytflite.jit.codegen.formula import formula
from pytflite.jit.codegen.ir import F32, F64, I32
from pytflite.jit.codegen.reducer import Reducer
from pytflite.jit.codegen.vector import basic, fixed_point
from pytflite.jit.lower.dispatch import lower, only_if
from pytflite.jit.lower.layouts import materialize_padded
from pytflite.jit.plan.builder import Builder
from pytflite.jit.plan.lazy_array import LazyArray
from pytflite.jit.plan.operations import ReduceWindows
from pytflite.kernels.reduction.pool import AveragePool, MaxPool, Pool, cells_inside
from pytflite.runtime.node import Node


@lower.register
def _(kernel: AveragePool, node: Node, builder: Builder) -> None:
    dtype, counts = node.outputs[0].dtype, cells_inside(kernel.window)
    only_if(
        dtype == F32 or int(counts.max()) << (8 * dtype.itemsize) < 2**31,
        "its sums may not fit in 32 bits",
    )
    sums = _pool(
        kernel, node, builder, Reducer(formula(basic.add), 0, F32 if dtype == F32 else I32)
    )
    if dtype == F32:
        mean = builder.apply(formula(basic.divide), sums, LazyArray.constant(counts, F32))
    else:
        mean = builder.apply(
            formula(fixed_point.rounded_mean), sums, LazyArray.constant(counts, F64)
        )
    _finish(kernel, node, builder, mean)


@lower.register
def _(kernel: MaxPool, node: Node, builder: Builder) -> None:
    dtype = node.outputs[0].dtype
    lowest = float(np.finfo(F32).min) if dtype == F32 else np.iinfo(dtype).min
    combine = basic.maximum if kernel.combine is np.fmax else basic.maximum_or_nan
    largest = _pool(kernel, node, builder, Reducer(formula(combine), lowest, dtype))
    _finish(kernel, node, builder, largest)


def _pool(kernel: Pool, node: Node, builder: Builder, reducer: Reducer) -> LazyArray:
    x, window = builder[node.inputs[0]], kernel.window
    padded = materialize_padded(builder, x, window, x.dtype, reducer.start)
    operation = ReduceWindows(reducer, window, padded)
    return builder.produce(node.outputs[0].shape, reducer.dtype, operation)


def _finish(kernel: Pool, node: Node, builder: Builder, pooled: LazyArray) -> None:
    clamp, (output,) = formula(basic.clamp, kernel.low, kernel.high), node.outputs
    builder[output] = builder.apply(clamp, pooled, dtype=output.dtype)

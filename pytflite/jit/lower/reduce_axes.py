"""Reduces any axes of an array: along rows if they come last, and otherwise by a window."""

import math
from collections.abc import Collection

from pytflite.jit.codegen.reducer import Reducer
from pytflite.jit.plan.builder import Builder, LazyArray
from pytflite.jit.plan.operations import ReduceRows, ReduceWindows
from pytflite.kernels.base.window import Span


def reduce_axes(
    builder: Builder, x: LazyArray, axes: Collection[int], reducer: Reducer
) -> LazyArray:
    """The result keeps the reduced axes, with a size of one."""
    x = builder.reshape(x, x.shape or (1,))
    rank = len(x.shape)
    shape = tuple(1 if axis in axes else size for axis, size in enumerate(x.shape))
    count = math.prod(x.shape[axis] for axis in axes)
    last = max(axes, default=rank - 1)
    inner = math.prod(x.shape[last + 1 :])
    outer = [axis for axis in range(last + 1) if axis not in axes]
    order = *outer, *sorted(axes), *range(last + 1, rank)
    source = builder.dense(LazyArray.at(builder.view(x).transpose(*order)))
    if inner == 1:
        source = source.reshape((*shape[:-1], count))
        return builder.produce(shape, reducer.dtype, ReduceRows(reducer, (source,), keep_dims=True))
    images = math.prod(shape) // inner
    source = source.reshape((images, count, 1, inner))
    window = Span(count, count, 1, 1, 0, 1), Span(1, 1, 1, 1, 0, 1)
    totals = builder.produce(
        (images, 1, 1, inner), reducer.dtype, ReduceWindows(reducer, window, source)
    )
    return builder.reshape(totals, shape)

"""Reduces any axes of an array: along rows if they come last, and otherwise by a window."""

import math
from collections.abc import Collection

from pytflite.arrays import Array
from pytflite.jit.codegen.reducer import Reducer
from pytflite.jit.plan.builder import Builder
from pytflite.jit.plan.lazy_array import LazyArray
from pytflite.jit.plan.operations import ReduceRows, ReduceWindows
from pytflite.jit.plan.views import View
from pytflite.kernels.base.window import Span


def reduce_axes(
    builder: Builder,
    x: LazyArray,
    axes: Collection[int],
    reducer: Reducer,
    weights: Array | None = None,
) -> LazyArray:
    """The result keeps the reduced axes, with a size of one.

    `weights` has one number for each of the values that go into a result.
    """
    x = builder.reshape(x, x.shape or (1,))
    rank = len(x.shape)
    shape = tuple(1 if axis in axes else size for axis, size in enumerate(x.shape))
    count = math.prod(x.shape[axis] for axis in axes)
    last = max(axes, default=-1)
    inner = math.prod(x.shape[last + 1 :])
    outer = [axis for axis in range(last + 1) if axis not in axes]
    order = *outer, *sorted(axes), *range(last + 1, rank)
    source = builder.dense(LazyArray.at(builder.view(x).transpose(*order)))
    vector = None if weights is None else View.constant(weights)
    if inner == 1:
        source = source.reshape((*shape[:-1], count))
        operands = (source, vector.broadcast_to(source.shape)) if vector else (source,)
        return builder.produce(shape, reducer.dtype, ReduceRows(reducer, operands, keep_dims=True))
    images = math.prod(shape) // inner
    source = source.reshape((images, count, 1, inner))
    window = Span(count, count, 1, 1, 0, 1), Span(1, 1, 1, 1, 0, 1)
    taps = vector.restride((count, 1, inner), (1, 0, 0)) if vector else None
    totals = builder.produce(
        (images, 1, 1, inner), reducer.dtype, ReduceWindows(reducer, window, source, taps)
    )
    return builder.reshape(totals, shape)

"""Reduces any axes of an array: along rows if they come last, and otherwise by a window."""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from pytflite.arrays import Array
from pytflite.jit.codegen.formula import Formula
from pytflite.jit.codegen.ir import F32
from pytflite.jit.codegen.reducer import Reducer
from pytflite.jit.plan.builder import Builder
from pytflite.jit.plan.lazy_array import LazyArray
from pytflite.jit.plan.operations import ReduceRows, ReduceWindows
from pytflite.jit.plan.views import View
from pytflite.kernels.base.window import Span


class Term(NamedTuple):
    """Among the `forms` of squares: how a reduction can make them itself, and not load them."""

    step: Formula
    operands: tuple[LazyArray, ...]


def squares(builder: Builder, step: Formula, *operands: LazyArray) -> LazyArray:
    """`builder.apply`, for floats that are likely to be summed, as in a norm or a variance."""
    result = builder.apply(step, *operands)
    if result.dtype == F32:
        result.forms[Term] = Term(step, operands)
    return result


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
    rows = *shape[:-1], count
    is_plain = inner == 1 and order == tuple(range(rank)) and not reducer.term and weights is None
    if is_plain and (term := x.forms.get(Term)):
        views = [builder.view(each).broadcast_to(x.shape).reshaped(rows) for each in term.operands]
        if len(found := [view for view in views if view and not view.is_strided]) == len(views):
            operation = ReduceRows(replace(reducer, term=term.step), tuple(found), keep_dims=True)
            return builder.produce(shape, reducer.dtype, operation)
    source = builder.dense(LazyArray.at(builder.view(x).transpose(*order)))
    vector = None if weights is None else View.constant(weights)
    if inner == 1:
        source = source.reshape(rows)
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

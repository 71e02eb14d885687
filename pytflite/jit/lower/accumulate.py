"""Combines rows at indices which may repeat, as the segment reductions and SCATTER_ND do."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from pytflite.jit.codegen.formula import formula
from pytflite.jit.codegen.ir import Value
from pytflite.jit.codegen.vector import basic
from pytflite.jit.lower.checks import checked_indices
from pytflite.jit.lower.dispatch import lower
from pytflite.jit.plan.builder import Builder
from pytflite.jit.plan.in_order import Accumulate
from pytflite.jit.plan.lazy_array import LazyArray
from pytflite.jit.plan.views import View
from pytflite.kernels.reduction.segment import Segments
from pytflite.runtime.node import Node

Combine = Callable[[Value, Value], Value]

_COMBINES: dict[np.ufunc, Combine] = {
    np.add: basic.add,
    np.multiply: basic.multiply,
    np.fmax: basic.maximum,
    np.fmin: basic.minimum,
}


@lower.register
def _(kernel: Segments, node: Node, builder: Builder) -> None:
    """Rows with a negative id go to one more segment, which is then left out."""
    x, ids, (output,) = builder[node.inputs[0]], builder[node.inputs[1]], node.outputs
    count, zero = output.shape[0], LazyArray.constant(0, ids.dtype)
    kept = builder.apply(formula(basic.maximum), ids, zero)
    kept = checked_indices(builder, node, kept, count, "the segment id")
    rows = builder.apply(formula(_segment, count), ids, kept)
    table = accumulated(builder, _COMBINES[kernel.combine], kernel.initial, count + 1, rows, x)
    builder[output] = LazyArray.at(table.slice(0, 0, count))


def accumulated(
    builder: Builder,
    combine: Combine,
    initial: ArrayLike,
    count: int,
    rows: LazyArray,
    updates: LazyArray,
) -> View:
    """`count` rows that start from `initial`, and take in the updates."""
    places = builder.view(builder.reshape(rows, (math.prod(rows.shape),)))
    width = math.prod(updates.shape) // places.size
    source = builder.view(builder.reshape(updates, (places.size, width)))
    table = View.empty((count, width), updates.dtype)
    builder.copy(View.constant(np.array(initial, table.dtype)), table)
    builder.perform(Accumulate(formula(combine), source, places, table), table)
    return table


def _segment(id_: Value, kept: Value, count: int) -> Value:
    return id_.compare("lt", 0).where(kept.like(count), kept)

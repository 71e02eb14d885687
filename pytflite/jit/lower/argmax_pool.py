"""MediaPipe's pool with indices and its inverse, as elementwise steps for each cell of a window."""

from collections.abc import Iterator

from pytflite.arrays import Shape
from pytflite.jit.codegen.formula import formula
from pytflite.jit.codegen.ir import I32, DType, Value
from pytflite.jit.codegen.vector import basic
from pytflite.jit.lower.checks import checked_indices
from pytflite.jit.lower.dispatch import lower, only_if
from pytflite.jit.plan.builder import Builder
from pytflite.jit.plan.lazy_array import LazyArray
from pytflite.jit.plan.views import View
from pytflite.kernels.reduction.argmax_pool import MaxPoolWithArgmax, MaxUnpool
from pytflite.runtime.node import Node

_MOST_CELLS = 16


@lower.register
def _(kernel: MaxPoolWithArgmax, node: Node, builder: Builder) -> None:
    (maxima, indices), taps = node.outputs, tuple(span.taps for span in kernel.window)
    is_inside = all(span.outputs * span.taps <= span.size for span in kernel.window)
    only_if(is_inside, "its windows reach past the image")
    x = builder.view(builder[node.inputs[0]])
    first, *others = _cells(x, taps, maxima.shape)
    best = builder.snapshot(first)
    index = builder.apply(formula(_first), best, dtype=I32)
    for number, cell in enumerate(map(LazyArray.at, others), 1):
        index = builder.apply(formula(_later_index, number), index, best, cell)
        best = builder.apply(formula(basic.maximum_or_nan), best, cell)
    builder[maxima] = best
    builder[indices] = builder.apply(formula(_bits, indices.dtype), index, dtype=indices.dtype)


@lower.register
def _(kernel: MaxUnpool, node: Node, builder: Builder) -> None:
    (x, indices), (output,) = (builder[tensor] for tensor in node.inputs), node.outputs
    whole = View.empty(output.shape, output.dtype)
    cells = list(_cells(whole, kernel.taps, x.shape))
    indices = builder.apply(formula(_bits, I32), indices, dtype=I32)
    indices = builder.snapshot(builder.view(checked_indices(builder, node, indices, len(cells))))
    for number, cell in enumerate(cells):
        builder.store(builder.apply(formula(_if_at, number), x, indices), cell)
    builder[output] = LazyArray.at(whole)


def _cells(image: View, taps: Shape, windows: Shape) -> Iterator[View]:
    """Each cell of all the windows, column by column."""
    only_if(taps[0] * taps[1] <= _MOST_CELLS, "its windows are too large")
    for column in range(taps[1]):
        for row in range(taps[0]):
            yield image.slice(1, row, windows[1], taps[0]).slice(2, column, windows[2], taps[1])


def _first(cell: Value) -> Value:
    return cell.f.constant(0, I32, cell.lanes)


def _later_index(index: Value, best: Value, cell: Value, number: int) -> Value:
    """The first NaN wins, as in NumPy's argmax."""
    wins = cell.compare("gt", best) | (cell.compare("ne", cell) & best.compare("eq", best))
    return wins.where(index.like(number), index)


def _bits(x: Value, dtype: DType) -> Value:
    return x.view(dtype)


def _if_at(x: Value, index: Value, number: int) -> Value:
    return index.compare("eq", number).where(x, x.like(0))

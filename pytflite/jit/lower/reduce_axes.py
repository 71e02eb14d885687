"""Folds any axes of an item, by rows or by a window."""

import math
from collections.abc import Collection

from pytflite.jit.codegen.epilogue import Epilogue
from pytflite.jit.codegen.reducer import Fold
from pytflite.jit.codegen.routine import Launch
from pytflite.jit.codegen.routines.row_reduction import rows
from pytflite.jit.codegen.routines.sliding_window import sliding
from pytflite.jit.plan.builder import Item, Program
from pytflite.jit.plan.views import View
from pytflite.kernels.base.window import Span


def fold_axes(program: Program, x: Item, axes: Collection[int], fold: Fold) -> Item:
    """The result keeps the folded axes, with a size of one."""
    x = program.reshape(x, x.shape or (1,))
    target, rank = program.target, len(x.shape)
    shape = tuple(1 if axis in axes else size for axis, size in enumerate(x.shape))
    count = math.prod(x.shape[axis] for axis in axes)
    last = max(axes, default=rank - 1)
    inner = math.prod(x.shape[last + 1 :])
    outer = [axis for axis in range(last + 1) if axis not in axes]
    order = *outer, *sorted(axes), *range(last + 1, rank)
    source = program.dense(Item.at(program.view(x).transpose(*order)))
    if inner == 1:
        source = source.reshape((*shape[:-1], count))
        return program.produce(shape, fold.dtype, lambda end: [rows(target, fold, [source], end)])
    images = math.prod(shape) // inner
    source = source.reshape((images, count, 1, inner))
    window = Span(count, count, 1, 1, 0, 1), Span(1, 1, 1, 1, 0, 1)

    def finish(epilogue: Epilogue[View]) -> list[Launch]:
        return [sliding(target, fold, window, source, None, epilogue)]

    return program.reshape(program.produce((images, 1, 1, inner), fold.dtype, finish), shape)

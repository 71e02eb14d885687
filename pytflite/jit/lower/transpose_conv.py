"""A transposed convolution is one ordinary convolution for each phase of its strides."""

from functools import partial
from itertools import product

import numpy as np

from pytflite.arrays import Array
from pytflite.jit.lower.dispatch import lower, only_if
from pytflite.jit.lower.linear import linear
from pytflite.jit.lower.linear_map import LinearMap
from pytflite.jit.plan.builder import Builder
from pytflite.jit.plan.lazy_array import LazyArray
from pytflite.jit.plan.views import View
from pytflite.kernels.base.window import Span
from pytflite.kernels.linear.transpose_conv import MediaPipeTransposeConv, TransposeConv
from pytflite.runtime.node import Node

_MOST_PHASES = 64


@lower.register
def _(kernel: TransposeConv | MediaPipeTransposeConv, node: Node, builder: Builder) -> None:
    (down, across), (output,) = kernel.window, node.outputs
    only_if(down.stride * across.stride <= _MOST_PHASES, "its strides are too large")
    x, whole = builder[kernel.operands.x], View.empty(output.shape, output.dtype)
    for rows, columns in product(*(range(min(s.stride, s.size)) for s in kernel.window)):
        arrange = partial(_arrange, _phase(down, rows), _phase(across, columns))
        result = linear(builder, kernel.weighted_sum, x, arrange)
        _, height, width, _ = result.shape
        places = whole.slice(1, rows, height, down.stride).slice(2, columns, width, across.stride)
        builder.store(result, places)
    builder[output] = LazyArray.at(whole)


def _phase(span: Span, phase: int) -> tuple[Span, Array]:
    """The window that makes every stride-th output from `phase` on, and the taps that it uses.

    A phase that no input reaches gets a tap past the last, whose weight is zero. Its window sees
    only padding, as zero times a NaN in the input would be NaN.
    """
    ahead, first = divmod(phase + span.before, span.stride)
    taps = np.arange(first, span.taps, span.stride)
    outputs, before = len(range(phase, span.size, span.stride)), taps.size - 1 - ahead
    if not taps.size or before <= -span.outputs:
        return Span(span.outputs, 1, 1, 1, outputs, outputs), np.array([span.taps])
    return Span(span.outputs, taps.size, 1, 1, before, outputs), taps[::-1]


def _arrange(rows: tuple[Span, Array], columns: tuple[Span, Array], weights: Array) -> LinearMap:
    padded = np.pad(weights, [(0, 0), (0, 1), (0, 1), (0, 0)])
    return LinearMap(padded.take(rows[1], 1).take(columns[1], 2), window=(rows[0], columns[0]))

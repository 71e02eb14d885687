"""Pooling. Quantised pools work on the stored values, and never rescale."""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import ClassVar

import numpy as np

from pytflite.arrays import Array
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import require_rank, require_same_type
from pytflite.kernels.base.fused_activation import quantized_bounds, real_bounds
from pytflite.kernels.base.scratch_limit import ScratchLimited, buffer_bytes
from pytflite.kernels.base.tensor_types import FLOATS, QUANTIZED
from pytflite.kernels.base.window import (
    Span,
    Window,
    cell_counts,
    output_shape,
    patches,
    require_possible_windows,
    slide,
)
from pytflite.runtime.node import Node
from pytflite.runtime.registry import register

_COUNTING_BYTES = 40  # the memory that `cells_inside` takes for each pixel


def cells_inside(window: Window) -> Array:
    """For each output pixel, how many of its window's cells are not padding: [height, width, 1]."""
    counts = []
    for span in window:
        starts = np.arange(span.outputs) * span.stride - span.before
        counts.append(np.minimum(starts + span.taps, span.size) - np.maximum(starts, 0))
    return np.outer(*counts)[..., None]


def _real_mean(x: Array, window: Window) -> Array:
    counts = cells_inside(window).astype(np.float32)
    mean: Array = patches(x, window).sum(axis=(3, 4), dtype=np.float32) / counts
    return mean


def _trimmed(span: Span) -> Span:
    """The span less the taps that only ever see padding, so that a huge window costs nothing."""
    before = min(span.before, max(span.outputs - 1, 0) * span.stride)
    taps = min(span.taps - (span.before - before), before + span.size)
    return replace(span, before=before, taps=max(taps, 1))


class Pool(ScratchLimited):
    types: ClassVar[Collection[T]] = (T.FLOAT32, *QUANTIZED)
    options = "Pool2DOptions"

    low: float
    high: float

    def pool(self, x: Array, window: Window) -> Array:
        raise NotImplementedError

    def prepare(self, node: Node) -> None:
        (x,), (output,), options = node.inputs, node.outputs, node.options
        require_rank(x, "the input", 4)
        require_same_type(x, output)
        taps = options.filter_height, options.filter_width
        window = slide(
            x.shape[1:3], taps, (options.stride_h, options.stride_w), (1, 1), options.padding
        )
        self.window = tuple(map(_trimmed, window))
        output.resize(output_shape(self.window, x.shape[0], x.shape[3]))
        require_possible_windows(node, ((span.outputs, span.taps) for span in self.window))
        activation = options.fused_activation_function
        self.low, self.high = (
            real_bounds(activation) if x.type in FLOATS else quantized_bounds(node, activation)
        )
        self.channels, self.dtype = x.shape[3], x.dtype
        self.plan_parts(node, x.shape[0])

    def temporary_bytes(self, inputs: int, outputs: int) -> int:
        """What `pool` takes for this many values, besides the padded input."""
        raise NotImplementedError

    def working_bytes(self, entries: int, window: Window) -> int:
        inputs, padded, outputs = (entries * n * self.channels for n in cell_counts(window))
        is_padded = any(span.padded_size > span.size for span in self.window)
        buffers = buffer_bytes(outputs * math.prod(span.taps for span in window), itemsize=4)
        copy = padded * self.dtype.itemsize if is_padded else 0
        return copy + buffers + self.temporary_bytes(inputs, outputs)

    def eval(self, node: Node) -> None:
        x, output = node.inputs[0].data, node.outputs[0].data
        if self.is_one_part:
            output[...] = self.pool(x, self.window).clip(self.low, self.high)
            return
        for part in self.parts():
            output[part.target] = self.pool(x[part.source], part.window).clip(self.low, self.high)


@register("AVERAGE_POOL_2D", max_version=3)
class AveragePool(Pool):
    types = (*FLOATS, *QUANTIZED)
    same_scale_inputs = (0,)

    def temporary_bytes(self, inputs: int, outputs: int) -> int:
        pixels = outputs // max(self.channels, 1)
        return (8 if self.dtype.kind == "f" else 40) * outputs + _COUNTING_BYTES * pixels

    def pool(self, x: Array, window: Window) -> Array:
        if x.dtype.kind == "f":
            return _real_mean(x, window)
        counts = cells_inside(window)
        sums = patches(x, window).sum(axis=(3, 4), dtype=np.int64)
        return np.asarray(np.sign(sums) * ((np.abs(sums) + counts // 2) // counts))


@register("MAX_POOL_2D", max_version=3)
class MaxPool(Pool):
    same_scale_inputs = (0,)

    def prepare(self, node: Node) -> None:
        super().prepare(node)
        # fmax passes over NaN, as the native runtimes' comparison does.
        self.combine = np.fmax if node.profile.max_drops_nan else np.maximum

    def temporary_bytes(self, inputs: int, outputs: int) -> int:
        return 2 * self.dtype.itemsize * outputs

    def pool(self, x: Array, window: Window) -> Array:
        lowest = np.finfo(x.dtype).min if x.dtype.kind == "f" else np.iinfo(x.dtype).min
        return np.asarray(self.combine.reduce(patches(x, window, lowest), (3, 4), initial=lowest))


@register("L2_POOL_2D")
class L2Pool(Pool):
    types = (T.FLOAT32,)

    def temporary_bytes(self, inputs: int, outputs: int) -> int:
        return 4 * inputs + 12 * outputs + _COUNTING_BYTES * outputs // max(self.channels, 1)

    def pool(self, x: Array, window: Window) -> Array:
        return np.asarray(np.sqrt(_real_mean(np.square(x), window)))

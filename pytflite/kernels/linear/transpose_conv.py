"""Transposed convolutions: each input pixel adds a weighted patch to the output.

`window` is that of the ordinary convolution from the output to the input. So a span's `size` is
the output's, and its `outputs` is the input's.
"""

import math
import struct
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import ClassVar

import numpy as np

from pytflite.arrays import Array, Shape
from pytflite.format.enums import Activation, Padding
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import require, require_rank, require_same_type
from pytflite.kernels.base.custom_options import c_padding
from pytflite.kernels.base.integer_inputs import integers
from pytflite.kernels.base.scratch_limit import Part, buffer_bytes, length
from pytflite.kernels.base.tensor_types import FLOATS
from pytflite.kernels.base.window import Span, Window, add_patches, cell_counts, slide
from pytflite.kernels.linear.conv import window_of
from pytflite.kernels.linear.layer import Linear
from pytflite.kernels.linear.weighted_sums import HybridMethod
from pytflite.runtime.node import Node
from pytflite.runtime.registry import register

_MEDIAPIPE_OPTIONS = struct.Struct("<3i")  # a C struct


class Transposed(Linear):
    """The inputs are the output's shape, the weights, the data and the bias."""

    inputs: ClassVar[int | tuple[int, int]] = (3, 4)
    data_input = 2
    bias_input = 3
    shape_inputs: ClassVar[Collection[int]] = (0,)
    axes = "hw"
    tap_axes = slice(1, 3)  # of the weights, whose last axis has the input's channels

    def output_shape(self, node: Node) -> list[int]:
        return integers(node.inputs[0], "the output's shape")

    def find_window(self, node: Node, x: Shape, taps: Shape, channels: int) -> Window:
        shape = self.output_shape(node)
        require(
            len(shape) == len(x) and (shape[0], shape[-1]) == (x[0], channels) and min(shape) >= 0,
            f"the output's shape must be [{x[0]}, {len(taps)} sizes, {channels}], not {shape[:8]}",
        )
        return window_of(node.options, self.axes, tuple(shape[1:-1]), taps)

    def prepare(self, node: Node) -> None:
        operands = self.find_operands(node)
        x, weights, output = operands.x, operands.weights, operands.output
        require_rank(x, "the input", len(self.axes) + 2)
        require_rank(weights, "the weights", x.ndim)
        require_same_type(x, output)
        require(weights.size and all(x.shape[1:]), "the weights and the image cannot be empty")
        depth = weights.shape[-1]
        require(x.shape[-1] == depth, f"the weights take {depth} channels, not {x.shape[-1]}")
        taps = weights.shape[self.tap_axes]
        self.window = self.find_window(node, x.shape, taps, operands.channels)
        sizes, expected = [s.size for s in self.window], [s.outputs for s in self.window]
        require(
            expected == list(x.shape[1:-1]),
            f"an output of size {sizes} needs an input of {expected}, not {list(x.shape[1:-1])}",
        )
        output.resize((x.shape[0], *sizes, operands.channels))
        self.prepare_weighted_sum(node)
        self.prepare_parts(node, x.shape[0])

    def hybrid_method(self, node: Node) -> HybridMethod:
        return HybridMethod.ASYMMETRIC_WEIGHT_SCALE_FIRST

    def arrange(self, weights: Array) -> Array:
        return np.moveaxis(weights, self.operands.channel_axis, -2).reshape(-1, weights.shape[-1]).T

    def multiply(self, x: Array, weights: Array, window: Window) -> Array:
        products = x.reshape(-1, len(weights)) @ weights
        taps = (span.taps for span in window)
        return add_patches(products.reshape(*x.shape[:-1], *taps, -1), window)

    def working_bytes(self, entries: int, window: Window) -> int:
        cells, padded, places = (entries * count for count in cell_counts(window))
        depth, channels = self.operands.x.shape[-1], self.operands.channels
        products, itemsize = places * channels, self.weighted_sum.dtype.itemsize
        copied = products * math.prod(span.taps for span in window) + padded * channels
        values = self.weighted_sum.working_bytes(places * depth, cells * channels)
        return values + copied * itemsize + buffer_bytes(products, itemsize)

    def output_rows(self) -> int:
        return self.window[0].size

    def widest_band(self, rows: int) -> Span:
        span = self.window[0]
        inputs = min((rows + span.reach - 2) // span.stride + 2, span.outputs)
        return replace(span, size=rows, before=span.reach + span.stride, outputs=inputs)

    def bands(self) -> Iterator[Part]:
        span, *others = self.window
        for entry, rows in self.band_targets():
            top, bottom = rows.start + span.before, rows.stop - 1 + span.before
            last = min(bottom // span.stride, span.outputs - 1)
            first = min(max((top - span.reach + 1) // span.stride, 0), last)
            before, inputs = top - first * span.stride, last + 1 - first
            band = replace(span, size=length(rows), before=before, outputs=inputs)
            yield Part((entry, slice(first, last + 1)), (entry, rows), (band, *others))


@register("TRANSPOSE_CONV", max_version=5)
class TransposeConv(Transposed):
    """Weights are [outputs, height, width, inputs]."""

    options = "TransposeConvOptions"

    def activation(self, node: Node) -> int:
        is_applied = node.profile.transpose_conv_clamps_integers or node.outputs[0].type in FLOATS
        return super().activation(node) if is_applied else Activation.NONE

    def output_shape(self, node: Node) -> list[int]:
        (shape, _, x, *_), stored = node.inputs, node.outputs[0].record.shape
        is_as_stored = x.shape == x.record.shape and len(stored) == x.ndim
        if node.profile.transpose_conv_reads_shape or shape.is_constant or not is_as_stored:
            return super().output_shape(node)
        return list(stored)


@register("CONV_3D_TRANSPOSE")
class Conv3DTranspose(Transposed):
    """Weights are [depth, height, width, outputs, inputs]."""

    types = (T.FLOAT32,)
    options = "Conv3DOptions"
    axes = "dhw"
    tap_axes = slice(0, 3)
    channel_axis = 3


@register("Convolution2DTransposeBias")
class MediaPipeTransposeConv(Transposed):
    """The inputs are the data, the weights and the bias. The output's shape follows from them."""

    inputs = 3
    types = (T.FLOAT32,)
    data_input = 0
    bias_input = 2
    shape_inputs = ()

    def activation(self, node: Node) -> int:
        return Activation.NONE

    def find_window(self, node: Node, x: Shape, taps: Shape, channels: int) -> Window:
        stored = node.record.custom_options
        require(len(stored) >= _MEDIAPIPE_OPTIONS.size, "the padding and strides are missing")
        code, stride_w, stride_h = _MEDIAPIPE_OPTIONS.unpack_from(stored)
        padding, strides = c_padding(code), (stride_h, stride_w)
        require(min(strides) > 0, f"the strides must be positive, not {list(strides)}")
        sizes = []
        for size, count, stride in zip(x[1:3], taps, strides, strict=True):
            last_patch = min(count, (size - 1) % stride + 1) if padding is Padding.SAME else count
            sizes.append((size - 1) * stride + last_patch)
        return slide(tuple(sizes), taps, strides, (1, 1), padding)

"""Convolutions in two and three dimensions."""

import math

import numpy as np

from pytflite.arrays import Array, Shape
from pytflite.format.enums import TensorType as T
from pytflite.format.options import Options
from pytflite.kernels.base.checks import require, require_rank, require_same_type
from pytflite.kernels.base.scratch_limit import buffer_bytes
from pytflite.kernels.base.window import Window, cell_counts, output_shape, patches, slide
from pytflite.kernels.linear.layer import Linear
from pytflite.kernels.linear.weighted_sums import HybridMethod, HybridWeightedSum, WeightedSum
from pytflite.runtime.node import Node
from pytflite.runtime.registry import register


def window_of(options: Options, axes: str, sizes: Shape, taps: Shape) -> Window:
    """`axes` has the letter that the options use for each spatial axis."""
    strides = [options[f"stride_{axis}"] for axis in axes]
    dilations = [options.get(f"dilation_{axis}_factor", 1) for axis in axes]
    return slide(sizes, taps, strides, dilations, options.padding)


class Convolution(Linear):
    """A `Linear` that slides its weights over the input's spatial axes."""

    axes = "hw"
    tap_axes = slice(1, 3)  # of the weights

    def prepare_channels(self, x: Shape, weights: Shape) -> None:
        raise NotImplementedError

    def prepare(self, node: Node) -> None:
        (x, weights, *_), (output,) = node.inputs, node.outputs
        require_rank(x, "the input", len(self.axes) + 2)
        require_rank(weights, "the weights", x.ndim)
        require(
            weights.size and x.shape[-1], "the weights and the input's channels cannot be empty"
        )
        require_same_type(x, output)
        self.prepare_channels(x.shape, weights.shape)
        self.window = window_of(
            node.options, self.axes, x.shape[1:-1], weights.shape[self.tap_axes]
        )
        output.resize(output_shape(self.window, x.shape[0], self.find_operands(node).channels))
        self.prepare_weighted_sum(node)
        self.prepare_parts(node, x.shape[0])

    def copied_values(self, entries: int, window: Window) -> int:
        """How many values `multiply` holds, besides the padded input and the sums."""
        raise NotImplementedError

    def working_bytes(self, entries: int, window: Window) -> int:
        cells, padded, places = (entries * count for count in cell_counts(window))
        depth, outputs = self.operands.x.shape[-1], places * self.operands.channels
        copied = self.copied_values(entries, window)
        if any(span.padded_size > span.size for span in self.window):
            copied += padded * depth
        weighted_sum = self.weighted_sum
        return copied * weighted_sum.dtype.itemsize + weighted_sum.working_bytes(
            cells * depth, outputs
        )


@register("CONV_2D", max_version=8)
class Conv2D(Convolution):
    """Weights are [outputs, height, width, inputs per group]. Each patch is a row of a matrix."""

    options = "Conv2DOptions"

    def prepare_channels(self, x: Shape, weights: Shape) -> None:
        self.groups, rest = divmod(x[3], weights[3])
        require(
            rest == 0 and weights[0] % self.groups == 0,
            f"weights from {weights[3]} to {weights[0]} channels do not divide an "
            f"input of {x[3]} channels into groups",
        )

    def prepare(self, node: Node) -> None:
        super().prepare(node)
        size = self._matrix_size(self.entries_in_part, self.largest_window)
        self.rows = node.scratch((size,), self.weighted_sum.dtype)

    def choose_weighted_sum(self, node: Node) -> WeightedSum:
        chosen = super().choose_weighted_sum(node)
        if isinstance(chosen, HybridWeightedSum) and chosen.method is HybridMethod.XNNPACK:
            # XNNPACK runs a pointwise convolution as a dense layer, whose rows are the pixels.
            chosen.by_pixel = self._is_pointwise(self.window) and self.operands.weights.size > 1
        return chosen

    def _is_pointwise(self, window: Window) -> bool:
        return self.groups == 1 and all(span.taps == span.stride == 1 for span in window)

    def _matrix_size(self, entries: int, window: Window) -> int:
        """Nothing, if the input is the matrix as it stands."""
        if self._is_pointwise(window):
            return 0
        return entries * math.prod(s.outputs * s.taps for s in window) * self.operands.x.shape[3]

    def copied_values(self, entries: int, window: Window) -> int:
        sums = math.prod(output_shape(window, entries, self.operands.channels))
        return self._matrix_size(entries, window) + (sums if self.groups > 1 else 0)

    def hybrid_method(self, node: Node) -> HybridMethod:
        scales = self.operands.weight_scales()
        if np.all(scales == scales[0]) and self.groups == 1:
            return HybridMethod.SYMMETRIC
        return HybridMethod.ASYMMETRIC_WEIGHT_SCALE_FIRST

    def arrange(self, weights: Array) -> Array:
        return weights.reshape(self.groups, len(weights) // self.groups, -1).transpose(0, 2, 1)

    def multiply(self, x: Array, weights: Array, window: Window) -> Array:
        view = patches(x, window)
        pixels = view.shape[:3]
        rows = view.reshape(*view.shape[:-1], self.groups, -1).transpose(5, 0, 1, 2, 3, 4, 6)
        if not rows.flags.c_contiguous:  # as it already is for a 1x1 window
            strided, rows = rows, np.ndarray(rows.shape, rows.dtype, self.rows.data)
            rows[...] = strided
        sums = rows.reshape(self.groups, -1, weights.shape[1]) @ weights
        return np.asarray(sums.transpose(1, 0, 2).reshape(*pixels, -1))


@register("DEPTHWISE_CONV_2D", max_version=7)
class DepthwiseConv2D(Convolution):
    """Weights are [1, height, width, outputs]. Each input channel feeds `multiplier` outputs."""

    options = "DepthwiseConv2DOptions"
    channel_axis = 3

    def prepare_channels(self, x: Shape, weights: Shape) -> None:
        # The option depth_multiplier is redundant, and wrong in some files.
        self.multiplier, rest = divmod(weights[3], x[3])
        require(
            weights[0] == 1 and rest == 0,
            f"the weights must be [1, height, width, a multiple of {x[3]}]",
        )

    def prepare(self, node: Node) -> None:
        super().prepare(node)
        repeated = self.operands.weights.size * self.window[1].outputs
        size = repeated * self.weighted_sum.dtype.itemsize
        node.context.budget.require_possible(size, "repeating the weights along a row")

    def copied_values(self, entries: int, window: Window) -> int:
        cells, padded, places = (entries * n * self.operands.channels for n in cell_counts(window))
        buffers = buffer_bytes(places * math.prod(span.taps for span in window), itemsize=1)
        return buffers + (cells + padded if self.multiplier > 1 else 0)

    def hybrid_method(self, node: Node) -> HybridMethod:
        return HybridMethod.ASYMMETRIC

    def arrange(self, weights: Array) -> Array:
        # Repeated along a row, so that NumPy's inner loop is a whole row and not one pixel.
        return np.repeat(weights[0, :, :, None], self.window[1].outputs, axis=2)

    def multiply(self, x: Array, weights: Array, window: Window) -> Array:
        if self.multiplier > 1:
            x = x.repeat(self.multiplier, axis=3)
        view = patches(x, window)
        if window[1].stride > 1:
            return np.asarray(np.einsum("nyxijc,ijxc->nyxc", view, weights))
        rows = view.transpose(0, 1, 3, 4, 2, 5).reshape(*view.shape[:2], *weights.shape[:2], -1)
        sums = np.einsum("nyijk,ijk->nyk", rows, weights.reshape(rows.shape[2:]))
        return np.asarray(sums.reshape(*view.shape[:3], -1))


@register("CONV_3D")
class Conv3D(Convolution):
    """Weights are [depth, height, width, inputs, outputs]."""

    types = (T.FLOAT32,)
    options = "Conv3DOptions"
    axes = "dhw"
    tap_axes = slice(0, 3)
    channel_axis = 4

    def prepare_channels(self, x: Shape, weights: Shape) -> None:
        require(x[4] == weights[3], f"the weights take {weights[3]} channels, not {x[4]}")

    def copied_values(self, entries: int, window: Window) -> int:
        return entries * math.prod(s.outputs * s.taps for s in window) * self.operands.x.shape[4]

    def arrange(self, weights: Array) -> Array:
        return weights.reshape(-1, weights.shape[4])

    def multiply(self, x: Array, weights: Array, window: Window) -> Array:
        view = patches(x, window)
        return np.asarray(view.reshape(-1, len(weights)) @ weights).reshape(*view.shape[:4], -1)

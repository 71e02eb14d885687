"""MediaPipe's pool that notes where each maximum was, and the operator that puts it back there.

Windows do not overlap. An index counts a window's cells column by column, as XNNPACK does, and is
the bits of a 32-bit integer even in a float32 tensor.
"""

import struct

import numpy as np

from pytflite.arrays import Array, Shape
from pytflite.format.enums import Padding
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import require, require_rank, require_same_type, require_type
from pytflite.kernels.base.custom_options import c_padding
from pytflite.kernels.base.index_checks import require_in_range
from pytflite.kernels.base.window import output_shape, require_possible_windows, slide
from pytflite.runtime.node import Kernel, Node
from pytflite.runtime.registry import register

_OPTIONS = struct.Struct("<5i")  # the start of the C struct TfLitePoolParams
_INDEX_TYPES = (T.FLOAT32, T.INT32)


def _padding_and_taps(node: Node) -> tuple[Padding, Shape]:
    stored = node.record.custom_options
    require(len(stored) >= _OPTIONS.size, "the padding, strides and window are missing")
    code, stride_w, stride_h, width, height = _OPTIONS.unpack_from(stored)
    require(
        (stride_h, stride_w) == (height, width),
        f"the strides {[stride_h, stride_w]} must be those of the window, {[height, width]}",
    )
    require(min(height, width) > 0, f"the window {[height, width]} must be positive")
    return c_padding(code), (height, width)


@register("MaxPoolingWithArgmax2D")
class MaxPoolWithArgmax(Kernel):
    """The outputs are each window's maximum, and the index of its first cell with that value."""

    outputs = 2
    types = (T.FLOAT32,)

    def prepare(self, node: Node) -> None:
        (x,), (maxima, indices) = node.inputs, node.outputs
        require_rank(x, "the input", 4)
        require_same_type(x, maxima)
        require_type(indices, "the indices", *_INDEX_TYPES)
        padding, taps = _padding_and_taps(node)
        self.window = slide(x.shape[1:3], taps, taps, (1, 1), padding)
        for output in node.outputs:
            output.resize(output_shape(self.window, x.shape[0], x.shape[3]))
        require_possible_windows(node, ((span.outputs, span.taps) for span in self.window))
        size = maxima.nbytes * taps[0] * taps[1]
        node.context.budget.require_possible(size, "the cells of its windows")

    def eval(self, node: Node) -> None:
        x, (maxima, indices) = node.inputs[0].data, node.outputs
        if not maxima.size:
            return
        # A cell in the padding repeats the nearest one of the image.
        rows, columns = (
            (np.arange(s.outputs * s.taps) - s.before).clip(0, s.size - 1).reshape(s.outputs, -1)
            for s in self.window
        )
        cells = x[:, rows[:, None, None, :], columns[None, :, :, None]]
        cells = cells.reshape(*maxima.shape[:3], -1, x.shape[3])
        maxima.data[...] = cells.max(axis=3)
        _bits(indices.data)[...] = cells.argmax(axis=3)


@register("MaxUnpooling2D")
class MaxUnpool(Kernel):
    """Each value goes to the cell of its window that its index names. The other cells are 0."""

    inputs = 2
    types = (T.FLOAT32,)

    def prepare(self, node: Node) -> None:
        (x, indices), (output,) = node.inputs, node.outputs
        require_rank(x, "the input", 4)
        require_same_type(x, output)
        require_type(indices, "the indices", *_INDEX_TYPES)
        require(indices.shape == x.shape, "the indices must have the shape of the values")
        _, self.taps = _padding_and_taps(node)
        batch, height, width, channels = x.shape
        output.resize((batch, height * self.taps[0], width * self.taps[1], channels))

    def eval(self, node: Node) -> None:
        x, indices = node.inputs[0].data, _bits(node.inputs[1].data)
        (batch, height, width, channels), (rows, columns) = x.shape, self.taps
        require_in_range(indices, rows * columns)
        cells = np.arange(rows * columns).reshape(columns, rows).T[:, None, :, None]
        windows = node.outputs[0].data.reshape(batch, height, rows, width, columns, channels)
        windows[...] = np.where(indices[:, :, None, :, None] == cells, x[:, :, None, :, None], 0)


def _bits(indices: Array) -> Array:
    return indices.view(np.int32)

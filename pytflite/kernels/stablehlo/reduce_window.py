"""Reducing windows that slide along every axis."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pytflite.arrays import Array, Shape
from pytflite.errors import UnsupportedError
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import require, require_same_type, require_single
from pytflite.kernels.base.integer_inputs import vector
from pytflite.kernels.base.tensor_types import INDICES, QUANTIZED
from pytflite.kernels.base.window import require_possible_windows
from pytflite.kernels.movement.dilate import Spread, per_axis
from pytflite.kernels.stablehlo.reducer import combining_function
from pytflite.runtime.node import Kernel, Node
from pytflite.runtime.registry import register

# By their codes in the schema's ReduceWindowFunction.
_FUNCTIONS: dict[int, np.ufunc] = {
    1: np.add,
    2: np.multiply,
    3: np.minimum,
    4: np.maximum,
    5: np.logical_and,
    6: np.logical_or,
}


class WindowReduction(Kernel):
    """Stored values are combined as they are, in their own type."""

    types = (T.FLOAT32, T.FLOAT64, *QUANTIZED, *INDICES, T.BOOL)

    combine: np.ufunc

    def lay_out(
        self,
        node: Node,
        shape: Shape,
        window: Sequence[int],
        strides: Sequence[int],
        dilations: Sequence[int],
    ) -> None:
        (x, initial, *_), (output,) = node.inputs, node.outputs
        require_same_type(x, initial, output)
        require(x.ndim, "the input must not be a scalar")
        require_single(initial, "the initial value")
        per_axis("the window", window, x.ndim, least=1)
        per_axis("the strides", strides, x.ndim, least=1)
        per_axis("the window's dilations", dilations, x.ndim, least=1)
        self.spans = [(size - 1) * step + 1 for size, step in zip(window, dilations, strict=True)]
        self.steps = tuple(slice(None, None, step) for step in (*strides, *dilations))
        axes = zip(shape, self.spans, strides, strict=True)
        output.resize(max((length - span) // stride + 1, 0) for length, span, stride in axes)
        require_possible_windows(node, zip(output.shape, window, strict=True))

    def reduce(self, node: Node, x: Array) -> None:
        initial, output = node.inputs[1].data.flat[0], node.outputs[0].data
        if not output.size:
            return
        windows = sliding_window_view(x, self.spans)[self.steps]
        within = tuple(range(x.ndim, 2 * x.ndim))
        output[...] = self.combine.reduce(windows, within, initial=initial)


@register("REDUCE_WINDOW")
class ReduceWindow(WindowReduction):
    inputs = 5
    options = "ReduceWindowOptions"
    shape_inputs = (2, 3, 4)

    def prepare(self, node: Node) -> None:
        x, _, window, strides, dilations = node.inputs
        code = node.options.reduce_function
        if code not in _FUNCTIONS:
            raise UnsupportedError(f"the reduce_function {code} is not supported")
        self.combine = _FUNCTIONS[code]
        self.lay_out(
            node,
            x.shape,
            vector(window, "the window"),
            vector(strides, "the strides"),
            vector(dilations, "the window's dilations"),
        )

    def eval(self, node: Node) -> None:
        self.reduce(node, node.inputs[0].data)


@register("STABLEHLO_REDUCE_WINDOW")
class StablehloReduceWindow(WindowReduction):
    """The input is first dilated and padded with the initial value."""

    inputs = 2
    options = "StablehloReduceWindowOptions"

    def prepare(self, node: Node) -> None:
        x, options = node.inputs[0], node.options
        self.combine = combining_function(node.context.subgraph(options.body_subgraph_index))
        ones = (1,) * x.ndim  # for the options that may be left out
        steps = per_axis("base_dilations", options.base_dilations or ones, x.ndim, least=1)
        padding = per_axis("padding", options.padding or (0, 0) * x.ndim, 2 * x.ndim)
        self.spread = Spread.of(x.shape, steps, padding[::2], padding[1::2])
        self.lay_out(
            node,
            self.spread.shape,
            options.window_dimensions,
            options.window_strides or ones,
            options.window_dilations or ones,
        )
        self.padded = node.scratch(self.spread.shape, x.dtype)

    def eval(self, node: Node) -> None:
        x, initial = (tensor.data for tensor in node.inputs)
        for destination, source in self.spread.copies(x, initial, self.padded.data):
            destination[...] = source
        self.reduce(node, self.padded.data)

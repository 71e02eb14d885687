"""SVDF: filters that each remember their last few responses, and weigh them over time."""

from functools import partial

import numpy as np

from pytflite.arrays import Array
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.activation_functions import real_activation
from pytflite.kernels.base.checks import require, require_same_type, require_type
from pytflite.kernels.base.fused_activation import requantize_to
from pytflite.kernels.base.tensor_types import largest_centred, largest_stored
from pytflite.kernels.recurrent.operands import State, matrix_shape, shaped
from pytflite.kernels.recurrent.products import (
    FloatProduct,
    IntegerProduct,
    float_stack,
    integer_stack,
)
from pytflite.kernels.recurrent.sequence import Cell, CellInput, Unidirectional
from pytflite.numerics.fixed_point import saturate
from pytflite.runtime.node import Node
from pytflite.runtime.registry import register


class SvdfCell:
    """What the two `Cell`s of SVDF share. The state is [batch, filters, memory], oldest first."""

    def __init__(self, node: Node, source: CellInput) -> None:
        x, features, time_weights, _, state = node.inputs
        filters, memory = matrix_shape(time_weights, "the time weights")
        shaped(features, "the feature weights", filters, x.shape[1])
        rank = node.options.rank
        require(
            rank > 0 and filters % rank == 0, f"a rank of {rank} cannot group {filters} filters"
        )
        self.width = filters // rank
        self.state = State(state, "the state", source.batch, filters, memory)
        self.bias = node.optional(3)
        if self.bias:
            shaped(self.bias, "the bias", self.width)
            require_type(self.bias, "the bias", T.FLOAT32 if x.type is T.FLOAT32 else T.INT32)

    def remember(self, responses: Array) -> Array:
        """Drop each filter's oldest response, append the newest, and return the state."""
        history = self.state.data
        history[..., :-1] = history[..., 1:]
        history[..., -1] = responses[:, 0]
        return history

    def weigh(self, history: Array, time_weights: Array) -> Array:
        """The weighted sum over time and over each unit's `rank` filters, with the bias."""
        sums: Array = (history * time_weights).reshape(len(history), self.width, -1).sum(axis=2)
        return sums + self.bias.data if self.bias else sums


class FloatSvdfCell(SvdfCell):
    """LiteRT's EvalFloatSVDF, or EvalHybridSVDF if the weights are integers."""

    def __init__(self, node: Node, source: CellInput) -> None:
        super().__init__(node, source)
        x, features, time_weights, _, state = node.inputs
        require_same_type(x, state)
        self.features = FloatProduct([features], node.options.asymmetric_quantize_inputs)
        self.time_weights = float_stack([time_weights], "the time weights")
        self.activation = real_activation(node.options.fused_activation_function)

    def input_sums(self, x: Array, aux: Array | None) -> Array:
        return self.features(x)

    def step(self, input_sums: Array) -> Array:
        return self.activation(self.weigh(self.remember(input_sums), self.time_weights()))


class IntegerSvdfCell(SvdfCell):
    """LiteRT's EvalIntegerSVDF. Both runtimes ignore the fused activation, and only saturate."""

    def __init__(self, node: Node, source: CellInput) -> None:
        super().__init__(node, source)
        (x, features, time_weights, _, state), (output,) = node.inputs, node.outputs
        self.time_weights = integer_stack([time_weights], "the time weights", T.INT8, T.INT16)
        require_same_type(time_weights, state)
        self.features = IntegerProduct([features], x.zero_point, input_bits=8)
        self.zero_point = state.zero_point if node.profile.svdf_state_has_zero_point else 0
        rescale, largest = partial(node.profile.rescale, node.op), self.features.largest_sum
        self.to_state = rescale(x.scale, features.scale, over=state.scale, largest=largest)
        terms = node.options.rank * time_weights.shape[1]
        largest = terms * largest_centred(state, self.zero_point) * largest_stored(time_weights)
        largest += largest_stored(self.bias)
        self.to_output = requantize_to(
            output, rescale(state.scale, time_weights.scale, over=output.scale, largest=largest)
        )
        self.sum_type = np.int32 if node.profile.wraps or largest < 2**31 else np.int64
        self.bits = 16 if node.profile.svdf_wraps_state else 8 * state.dtype.itemsize

    def input_sums(self, x: Array, aux: Array | None) -> Array:
        # Micro adds the zero point after it saturates, so the stored value can wrap.
        return saturate(self.to_state(self.features(x)), self.bits) + self.zero_point

    def step(self, input_sums: Array) -> Array:
        history = self.remember(input_sums).astype(np.int64) - self.zero_point
        return self.to_output(self.weigh(history, self.time_weights()).astype(self.sum_type))


@register("SVDF", max_version=4)
class Svdf(Unidirectional):
    inputs = 5
    optional_inputs = (3,)
    types = (T.FLOAT32, T.INT8)
    options = "SVDFOptions"
    rank = 2
    weights_input = 1
    bias_input = 3
    state_inputs = (4,)

    def make_cell(self, node: Node, source: CellInput) -> Cell:
        return (FloatSvdfCell if source.x.type is T.FLOAT32 else IntegerSvdfCell)(node, source)

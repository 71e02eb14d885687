"""The integer LSTM cell that rounds each gate product to 8 bits.

It always has a coupled gate, layer norm and a projection. As in LiteRT, its norm, sigmoid
and tanh go through float32.
"""

from functools import cache

import numpy as np

from pytflite.arrays import Array
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.activation_functions import EVERY_INT16, FRACTION_BITS, GATE_EXPONENT
from pytflite.kernels.base.checks import require, require_type
from pytflite.kernels.recurrent.layer_norm import FloatLayerNorm
from pytflite.kernels.recurrent.lstm_integer import CellState, Projection
from pytflite.kernels.recurrent.lstm_tensors import CANDIDATE, INPUT_AND_FORGET, OUTPUT, LstmTensors
from pytflite.kernels.recurrent.products import IntegerProduct, gate_scales
from pytflite.numerics.fixed_point import rounding_shift, saturate
from pytflite.runtime.node import Node
from pytflite.runtime.tensor import Tensor

INT8_GATE_INTERMEDIATES = 12  # for each gate: its sum, and its input and recurrent products

# Arguments, in steps of 2^-15, where the last bit of glibc 2.36's tanhf moves the truncated result.
_TANH_ABOVE = (12810, 16741, 20975, 24659, 24904, 25636, 28812, 31978, 33968)
_TANH_BELOW = (
    *(6, 7, 9, 4601, 5024, 11809, 12752, 17581),
    *(21297, 23936, 24133, 25554, 26609, 29107, 31786, 32640),
)


@cache
def _truncated_sigmoid() -> Array:
    decay = np.exp(-EVERY_INT16 * 2.0**GATE_EXPONENT).astype(np.float32)
    return saturate(1 / (1 + decay) * 2**FRACTION_BITS, 16)


@cache
def _truncated_tanh(exponent: int) -> Array:
    values = np.tanh(EVERY_INT16 * 2.0**exponent).astype(np.float32) * 2**FRACTION_BITS
    magnitudes = np.abs(EVERY_INT16) << (exponent + FRACTION_BITS)
    errors = np.isin(magnitudes, _TANH_ABOVE).astype(np.int64) - np.isin(magnitudes, _TANH_BELOW)
    return saturate(values.astype(np.int64) + np.sign(EVERY_INT16) * errors, 16)


class Int8GateTerm:
    """One product for each gate, held to int8 and then brought to the scale of the gate's sum."""

    def __init__(
        self, node: Node, gates: list[int], read: Tensor, weights: list[Tensor], position: int
    ) -> None:
        sums, terms = ([node.intermediates[3 * g + at] for g in gates] for at in (0, position))
        self.product = IntegerProduct(weights, read.zero_point, input_bits=8)
        self.zero_points = np.array([[term.zero_point] for term in terms])
        rescale, scales = node.profile.rescale, gate_scales(terms)
        self.to_term = rescale(
            node.op, self.product.scales, read.scale, over=scales, largest=self.product.largest_sum
        )
        self.to_sum = rescale(node.op, scales, over=gate_scales(sums), largest=255)

    def __call__(self, x: Array) -> Array:
        term = saturate(self.to_term(self.product(x)) + self.zero_points, 8)
        return self.to_sum(term - self.zero_points)


class Int8GateLstmCell:
    """A `Cell` for LiteRT's lstm_eval::EvalInteger8x8_8."""

    def __init__(self, node: Node, tensors: LstmTensors) -> None:
        form = f"an LSTM with {INT8_GATE_INTERMEDIATES} intermediate tensors"
        require_type(tensors.x, f"the input of {form}", T.INT8)
        require(
            tensors.is_coupled and tensors.norms and not tensors.peepholes,
            f"{form} must have a coupled gate and layer norm, and no peepholes",
        )
        self.hidden, self.width = tensors.hidden, tensors.width
        self.cell = CellState(node, tensors)
        require(self.cell.exponent == -FRACTION_BITS, f"{form} must have a cell scale of 2^-15")
        if node.options.cell_clip >= 1:
            self.cell.low = -(2**15)
        self.from_input = Int8GateTerm(node, tensors.gates, tensors.x, tensors.input_weights, 1)
        self.from_hidden = Int8GateTerm(
            node, tensors.gates, self.hidden.tensor, tensors.recurrent_weights, 2
        )
        self.norm = FloatLayerNorm(tensors)
        self.loses_output_term = node.profile.lstm_loses_output_term
        self.projection = Projection(node, tensors, 2.0**-FRACTION_BITS, zero_point=0, wide=True)

    def input_sums(self, x: Array, aux: Array | None) -> Array:
        return self.from_input(x)

    def step(self, input_sums: Array) -> Array:
        hidden, sigmoid = self.hidden.data, _truncated_sigmoid()
        recurrent = self.from_hidden(hidden)
        if self.loses_output_term:  # LiteRT reads the wrong multiplier
            recurrent[:, OUTPUT] = 0
        sums = self.norm(saturate(input_sums + recurrent, 16), slice(None))
        candidate = _truncated_tanh(GATE_EXPONENT)[sums[:, CANDIDATE]]
        cell = self.cell.update(sigmoid[sums[:, INPUT_AND_FORGET]], candidate)
        output = sigmoid[sums[:, OUTPUT]] * _truncated_tanh(-FRACTION_BITS)[cell]
        hidden[...] = self.projection(rounding_shift(output[:, 0], FRACTION_BITS))
        return hidden

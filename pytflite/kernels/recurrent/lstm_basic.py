"""LSTM's basic kernel: one step, with one matrix for all gates, in float or uint8."""

import numpy as np

from pytflite.arrays import Array
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.activation_functions import (
    GATE_EXPONENT,
    real_sigmoid,
    sigmoid_values,
    tanh_values,
)
from pytflite.kernels.base.checks import require, require_rank, require_same_type, require_type
from pytflite.kernels.recurrent.operands import matrix_shape, present, shaped
from pytflite.numerics.fixed_point import (
    checked_log2,
    high_multiply,
    rounding_shift,
    rounding_shift_up,
    saturate,
    saturating_shift,
)
from pytflite.numerics.rescale import Rescale, Rounding
from pytflite.runtime.node import Kernel, Node
from pytflite.runtime.tensor import Storage

# The uint8 form fixes its formats: activations are (x - 128) / 128, whatever the model says.
_ZERO_POINT = 128
_CELL_EXPONENT = -11


class BasicLstm(Kernel):
    """Upstream's LstmCell.

    Its outputs are the new hidden state, the new cell state, the input joined to the old hidden
    state, and the gates' sums.
    """

    def prepare(self, node: Node) -> None:
        counts = len(node.inputs), len(node.outputs)
        require(counts == (5, 4), "the basic kernel must have 5 inputs and 4 outputs")
        x, hidden, weights, bias, cell = (present(node.optional(i), f"input {i}") for i in range(5))
        require_type(x, "the basic kernel's input", T.FLOAT32, T.UINT8)
        require_rank(x, "the input", 2)
        units = matrix_shape(hidden, "the hidden state")[1]
        batch, joined = x.shape[0], x.shape[1] + units
        shaped(hidden, "the hidden state", batch, units)
        shaped(cell, "the cell state", batch, units)
        shaped(weights, "the weights", 4 * units, joined)
        shaped(bias, "the bias", 4 * units)
        for output, width in zip(node.outputs, (units, units, joined, 4 * units), strict=True):
            output.resize((batch, width))
        require_same_type(x, hidden, weights, *node.outputs[::2])
        require_same_type(cell, *node.outputs[1::2])
        self.is_float = x.type is T.FLOAT32
        require_type(bias, "the bias", T.FLOAT32 if self.is_float else T.INT32)
        require_type(cell, "the cell state", T.FLOAT32 if self.is_float else T.INT16)
        if not self.is_float:
            exponent = checked_log2(node.outputs[1].scale)
            require(exponent == _CELL_EXPONENT, "the cell state's scale must be 2^-11")
            ratio = min(bias.scale / 2.0**GATE_EXPONENT, 2**15)  # from there, any sum saturates
            self.rescale = Rescale.of(ratio, Rounding.DOUBLE)
        # LiteRT writes the new states over the old, so even a graph input carries over.
        inputs = node.context.subgraph(node.subgraph_index).inputs
        self.carried = [
            (old, new)
            for old, new in zip((hidden, cell), node.outputs, strict=False)
            if old.storage is Storage.STATE or old.index in inputs
        ]

    def eval(self, node: Node) -> None:
        x, hidden, weights, bias, cell = (tensor.data for tensor in node.inputs)
        new_hidden, new_cell, joined, sums = (tensor.data for tensor in node.outputs)
        np.concatenate([x, hidden], axis=1, out=joined)
        if self.is_float:
            sums[...] = joined @ weights.T + bias
            new_hidden[...], new_cell[...] = _float_step(sums, cell)
        else:
            centred = joined.astype(np.float64) - _ZERO_POINT
            products = centred @ (weights.astype(np.float64) - node.inputs[2].zero_point).T
            sums[...] = saturate(_rescale_ties_up(products + bias, self.rescale), 16)
            new_hidden[...], new_cell[...] = _integer_step(sums, cell)
        for old, new in self.carried:
            old.data[...] = new.data


def _rescale_ties_up(sums: Array, rescale: Rescale) -> Array:
    """Rounds twice, with both ties up.

    LiteRT leaves this step to its matrix library (cpu_backend_gemm), and does not call
    MultiplyByQuantizedMultiplier, so the profile's rounding does not apply.
    """
    left, right = np.maximum(rescale.exponent, 0), np.maximum(-rescale.exponent, 0)
    product = high_multiply(saturating_shift(sums, left), rescale.mantissa)
    return rounding_shift_up(product, right)


def _float_step(sums: Array, cell: Array) -> tuple[Array, Array]:
    input_gate, candidate, forget, output_gate = np.split(sums, 4, axis=1)
    cell = real_sigmoid(input_gate) * np.tanh(candidate) + real_sigmoid(forget) * cell
    return real_sigmoid(output_gate) * np.tanh(cell), cell


def _integer_step(sums: Array, cell: Array) -> tuple[Array, Array]:
    sigmoid, tanh = sigmoid_values(False), tanh_values(False, GATE_EXPONENT)
    input_gate, candidate, forget, output_gate = np.split(sums, 4, axis=1)
    added = high_multiply(sigmoid[input_gate], tanh[candidate], bits=16)
    kept = high_multiply(sigmoid[forget], cell, bits=16)
    cell = saturate(rounding_shift(added, 15 + _CELL_EXPONENT) + kept, 16)
    cell_tanh = tanh[saturate(cell << (_CELL_EXPONENT - GATE_EXPONENT), 16)]
    output = high_multiply(sigmoid[output_gate], cell_tanh, bits=16)
    return saturate(rounding_shift(output, 8), 8) + _ZERO_POINT, cell

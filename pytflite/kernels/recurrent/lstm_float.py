"""The LSTM cell with float activations, around float or hybrid weights."""

import numpy as np

from pytflite.arrays import Array
from pytflite.kernels.base.activation_functions import real_activation, real_sigmoid
from pytflite.kernels.base.checks import require_same_type
from pytflite.kernels.recurrent.lstm_tensors import CANDIDATE, INPUT_AND_FORGET, OUTPUT, LstmTensors
from pytflite.kernels.recurrent.products import FloatProduct, float_stack
from pytflite.runtime.node import Node

VARIANCE_FLOOR = 1e-8


class FloatLstmCell:
    """A `Cell` for LiteRT's lstm_eval::EvalFloat, or EvalHybrid if the weights are integers."""

    def __init__(self, node: Node, tensors: LstmTensors) -> None:
        self.tensors, self.width = tensors, tensors.width
        plain = [tensors.cell.tensor, *tensors.biases, *tensors.norms, tensors.projection_bias]
        require_same_type(tensors.x, *filter(None, plain))
        options = node.options
        self.activation = real_activation(options.fused_activation_function)
        self.cell_clip, self.projection_clip = options.cell_clip, options.proj_clip
        asymmetric = options.asymmetric_quantize_inputs
        self.from_input = FloatProduct(tensors.input_weights, asymmetric)
        self.from_hidden = FloatProduct(tensors.recurrent_weights, asymmetric)
        if tensors.aux_weights:
            self.from_aux = FloatProduct(tensors.aux_weights, asymmetric)
        if tensors.projection:
            self.projection = FloatProduct([tensors.projection], asymmetric)
        self.peepholes = float_stack(tensors.peepholes, "the peepholes")
        self.norms = float_stack(tensors.norms, "the layer norm weights")
        self.biases = float_stack(tensors.biases, "the biases")

    def input_sums(self, x: Array, aux: Array | None) -> Array:
        sums = self.from_input(x)
        if not self.tensors.norms:
            sums += self.biases()
        return sums if aux is None else sums + self.from_aux(aux)

    def step(self, input_sums: Array) -> Array:
        tensors = self.tensors
        hidden, cell = tensors.hidden.data, tensors.cell.data[:, None]
        sums = input_sums + self.from_hidden(hidden)
        if tensors.peepholes:
            sums[:, INPUT_AND_FORGET] += self.peepholes()[:-1] * cell
        candidate = self.activation(self._normalized(sums, CANDIDATE))
        gates = real_sigmoid(self._normalized(sums, INPUT_AND_FORGET))
        forget = gates[:, -1:]
        input_gate = 1 - forget if tensors.is_coupled else gates[:, :1]
        cell[...] = _clipped(forget * cell + input_gate * candidate, self.cell_clip)
        if tensors.peepholes:
            sums[:, OUTPUT] += self.peepholes()[-1:] * cell
        output = real_sigmoid(self._normalized(sums, OUTPUT)) * self.activation(cell)
        hidden[...] = self._projected(output[:, 0])
        return hidden

    def _normalized(self, sums: Array, gates: slice) -> Array:
        sums = sums[:, gates]
        if not self.tensors.norms:
            return sums
        centred = sums - sums.mean(axis=-1, keepdims=True)
        variance = np.mean(centred * centred, axis=-1, keepdims=True)
        scaled = centred * (1 / np.sqrt(variance + VARIANCE_FLOOR))
        return np.asarray(scaled * self.norms()[gates] + self.biases()[gates])

    def _projected(self, output: Array) -> Array:
        if not self.tensors.projection:
            return output
        sums = self.projection(output)[:, 0]
        if self.tensors.projection_bias:
            sums += self.tensors.projection_bias.data
        return _clipped(sums, self.projection_clip)


def _clipped(x: Array, limit: float) -> Array:
    return np.minimum(np.maximum(x, -limit), limit) if limit else x

"""The plain recurrent layer, in float or hybrid."""

from pytflite.arrays import Array
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.activation_functions import real_activation
from pytflite.kernels.base.checks import require_same_type
from pytflite.kernels.recurrent.operands import State, matrix_shape, shaped
from pytflite.kernels.recurrent.products import FloatProduct
from pytflite.kernels.recurrent.sequence import Bidirectional, Cell, CellInput, Unidirectional
from pytflite.runtime.node import Node
from pytflite.runtime.registry import register
from pytflite.runtime.tensor import Tensor


class RnnCell:
    """A `Cell` for LiteRT's RnnBatchStep: hidden = activation(W x + U hidden + bias).

    W, U, the bias and the hidden state are the four inputs from position `first`.
    """

    def __init__(
        self, node: Node, source: CellInput, first: int, aux_weights: Tensor | None = None
    ) -> None:
        weights, recurrent, bias, hidden = node.inputs[first : first + 4]
        self.width = units = matrix_shape(weights, "the input weights")[0]
        self.bias = shaped(bias, "the bias", units)
        self.hidden = State(hidden, "the hidden state", source.batch, units)
        require_same_type(source.x, bias, hidden)
        self.activation = real_activation(node.options.fused_activation_function)

        def product(tensor: Tensor | None, role: str, inputs: int) -> FloatProduct:
            matrix = shaped(tensor, role, units, inputs)
            return FloatProduct([matrix], node.options.asymmetric_quantize_inputs)

        self.from_input = product(weights, "the input weights", source.x.shape[-1])
        self.from_hidden = product(recurrent, "the recurrent weights", units)
        if source.aux:
            self.from_aux = product(aux_weights, "the auxiliary weights", source.aux.shape[-1])

    def input_sums(self, x: Array, aux: Array | None) -> Array:
        sums: Array = self.from_input(x) + self.bias.data
        return sums if aux is None else sums + self.from_aux(aux)

    def step(self, input_sums: Array) -> Array:
        hidden = self.hidden.data
        hidden[...] = self.activation(input_sums + self.from_hidden(hidden))[:, 0]
        return hidden


@register("UNIDIRECTIONAL_SEQUENCE_RNN", max_version=3)
class SequenceRnn(Unidirectional):
    inputs = 5
    types = (T.FLOAT32,)
    options = "SequenceRNNOptions"
    weights_input = 1
    bias_input = 3
    state_inputs = (4,)

    def make_cell(self, node: Node, source: CellInput) -> Cell:
        return RnnCell(node, source, first=1)


@register("RNN", max_version=3)
class Rnn(SequenceRnn):
    options = "RNNOptions"
    rank = 2


@register("BIDIRECTIONAL_SEQUENCE_RNN", max_version=3)
class BidirectionalRnn(Bidirectional):
    inputs = 12
    optional_inputs = (9, 10, 11)
    options = "BidirectionalSequenceRNNOptions"
    aux_input = 9
    weights_input = 1
    state_inputs = (4, 8)

    def make_cell(self, node: Node, source: CellInput, backward: bool) -> Cell:
        first, aux_weights = (5, 11) if backward else (1, 10)
        return RnnCell(node, source, first, node.optional(aux_weights))

"""The LSTM operators. Each finds its tensors, and chooses a cell by their types."""

from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import require, require_type
from pytflite.kernels.recurrent.lstm_8bit_gates import INT8_GATE_INTERMEDIATES, Int8GateLstmCell
from pytflite.kernels.recurrent.lstm_basic import BasicLstm
from pytflite.kernels.recurrent.lstm_float import FloatLstmCell
from pytflite.kernels.recurrent.lstm_integer import IntegerLstmCell
from pytflite.kernels.recurrent.lstm_tensors import Layout, LstmTensors
from pytflite.kernels.recurrent.sequence import Bidirectional, Cell, CellInput, Unidirectional
from pytflite.runtime.node import Kernel, Node
from pytflite.runtime.registry import register

_UNIDIRECTIONAL = Layout(weights=1, states=18, norms=20)
_FORWARD = Layout(weights=1, states=35, aux_weights=40)
_BACKWARD = Layout(weights=18, states=37, aux_weights=44)


@register("UNIDIRECTIONAL_SEQUENCE_LSTM", max_version=4)
class SequenceLstm(Unidirectional):
    inputs = (20, 24)
    optional_inputs = range(1, 24)  # LstmTensors says by name which may not be left out
    types = (T.FLOAT32, T.INT8, T.INT16)
    options = "UnidirectionalSequenceLSTMOptions"
    weights_input = 2
    state_inputs = (18, 19)

    def make_cell(self, node: Node, source: CellInput) -> Cell:
        require_type(source.x, "the input", *self.types)
        counts = len(node.inputs), len(node.outputs)
        require(counts in [(20, 1), (24, 1)], "a full LSTM must have 20 or 24 inputs and 1 output")
        tensors = LstmTensors(node, source, _UNIDIRECTIONAL)
        if source.x.type is T.FLOAT32:
            return FloatLstmCell(node, tensors)
        if len(node.intermediates) == INT8_GATE_INTERMEDIATES:
            return Int8GateLstmCell(node, tensors)
        return IntegerLstmCell(node, tensors)

    def eval(self, node: Node) -> None:
        untouched = () if node.profile.lstm_keeps_state else self.state_inputs
        before = {position: node.inputs[position].data.copy() for position in untouched}
        super().eval(node)
        for position, state in before.items():
            node.inputs[position].data[...] = state


class FullLstm(SequenceLstm):
    """LSTM's full kernel, which is the sequence operator for a single step."""

    rank = 2


@register("LSTM", max_version=4)
class Lstm(Kernel):
    """One step. An option chooses between two kernels whose inputs have nothing in common."""

    inputs = (5, 24)
    outputs = (1, 4)
    optional_inputs = range(1, 24)
    types = (T.FLOAT32, T.INT8, T.UINT8)
    options = "LSTMOptions"
    weights_input = 2
    state_inputs = (18, 19)

    def prepare(self, node: Node) -> None:
        kind = node.options.kernel_type
        require(kind in (0, 1), f"kernel_type must be 0 (full) or 1 (basic), not {kind}")
        self.chosen = BasicLstm() if kind else FullLstm()
        self.chosen.prepare(node)

    def eval(self, node: Node) -> None:
        self.chosen.eval(node)


@register("BIDIRECTIONAL_SEQUENCE_LSTM", max_version=3)
class BidirectionalLstm(Bidirectional):
    inputs = 48
    optional_inputs = range(1, 48)
    options = "BidirectionalSequenceLSTMOptions"
    aux_input = 39
    weights_input = 2
    state_inputs = (35, 36, 37, 38)

    def make_cell(self, node: Node, source: CellInput, backward: bool) -> Cell:
        return FloatLstmCell(node, LstmTensors(node, source, _BACKWARD if backward else _FORWARD))

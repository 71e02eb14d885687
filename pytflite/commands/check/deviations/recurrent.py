"""LSTM, RNN and SVDF."""

from pytflite.commands.check.checked_subgraph import CheckedNode
from pytflite.commands.check.deviations.operands import data, is_hybrid, operand
from pytflite.commands.check.deviations.table import AN_ERROR, CRASHES, GARBAGE, REFUSES, Family
from pytflite.format.enums import Activation
from pytflite.format.enums import TensorType as T
from pytflite.kernels.recurrent.lstm_8bit_gates import INT8_GATE_INTERMEDIATES

row = Family("Recurrent layers")

_SEQUENCE = "UNIDIRECTIONAL_SEQUENCE_LSTM"
_ONE_WAY = f"LSTM {_SEQUENCE}"
_PLAIN = "Convert a plain LSTM, as Keras makes it, or unroll this one."
_TWO_LAYERS = "Convert each direction as a layer of its own."

# Positions among a one-way LSTM's inputs.
_INPUT_GATE, _RECURRENT, _PEEPHOLE, _PROJECTION, _CELL_STATE, _NORM = 1, 6, 10, 16, 19, 21
_ALL_INPUTS = 24


def _is_full(node: CheckedNode) -> bool:
    return not node.options.get("kernel_type")


def _is_integer(node: CheckedNode) -> bool:
    return _is_full(node) and data(node).type is T.INT8


def _has_no_activation(node: CheckedNode) -> bool:
    is_float = _is_full(node) and data(node).type is T.FLOAT32
    return is_float and node.options.fused_activation_function == Activation.NONE


def _projects_peepholes_narrower(node: CheckedNode) -> bool:
    if not (_is_integer(node) and node.optional(_PEEPHOLE) and node.optional(_PROJECTION)):
        return False
    shape = operand(node, _PROJECTION).shape
    return shape[:1] < shape[1:]


def _has_changing_weights(node: CheckedNode) -> bool:
    return not all(matrix.is_constant for matrix in node.inputs[1:9])


def _is_beyond_micro(node: CheckedNode) -> bool:
    has_extras = any(map(node.optional, (_PEEPHOLE, _PROJECTION, _NORM)))
    is_diagonal = operand(node, _RECURRENT).ndim == 1
    return has_extras or is_diagonal or not node.optional(_INPUT_GATE)


row(
    f"BIDIRECTIONAL_SEQUENCE_LSTM {_ONE_WAY}",
    "a float input and no activation",
    "Set the fused activation to TANH.",
    litert=GARBAGE,
    when=_has_no_activation,
)
row(
    _ONE_WAY,
    "a float input, and a scale for each row of the weights",
    litert="ignores those weights",
    ours=AN_ERROR,
    rule="prepare",
)
row(
    _ONE_WAY,
    "integers, peepholes and a projection to a smaller width",
    _PLAIN,
    litert="misreads the peepholes",
    when=_projects_peepholes_narrower,
)
row(
    _ONE_WAY,
    "integers, and a cell state whose scale is above 2^-9",
    "Clip the cell state to -64..64, or check with --target micro if that is its use.",
    litert="refuses it or returns garbage",
    ours="computes it, up to 2^-3",
    when=lambda node: _is_integer(node) and operand(node, _CELL_STATE).scale > 2**-9,
)
row(
    _ONE_WAY,
    "integers, and weights that are not constant",
    "Freeze the weights, or check with --target micro if that is its use.",
    litert=CRASHES,
    when=lambda node: _is_integer(node) and _has_changing_weights(node),
)
row(
    _SEQUENCE,
    "integers, and weights that are not constant",
    "Freeze the weights.",
    cmsis_nn=REFUSES,
    when=lambda node: data(node).type is not T.FLOAT32 and _has_changing_weights(node),
)
row(
    "LSTM",
    "integers and 12 intermediate tensors",
    "Convert the layer with gates of 16 bits, which has 5 intermediate tensors.",
    litert="leaves out the output gate's recurrent term",
    when=lambda node: _is_integer(node) and len(node.intermediates) == INT8_GATE_INTERMEDIATES,
)
row(
    "LSTM",
    "12 intermediate tensors, and an input gate or peepholes",
    litert="ignores those weights",
    ours=AN_ERROR,
    rule="prepare",
)
row(
    _SEQUENCE,
    "peepholes, a projection, layer normalisation, coupled gates or diagonal weights",
    _PLAIN,
    micro="refuses it or returns garbage",
    when=_is_beyond_micro,
)
row(
    _SEQUENCE,
    f"fewer than {_ALL_INPUTS} inputs",
    "Convert the model with a newer converter.",
    micro=REFUSES,
    when=lambda node: len(node.inputs) < _ALL_INPUTS,
)
row(
    _SEQUENCE,
    "a float activation other than TANH",
    _PLAIN,
    micro=GARBAGE,
    when=lambda node: (
        data(node).type is T.FLOAT32 and node.options.fused_activation_function != Activation.TANH
    ),
)
row(
    _SEQUENCE,
    "integers, and a state that is meant to last from one invoke to the next",
    "Nothing, if each invoke is a whole sequence. Otherwise pass the state as inputs and outputs.",
    cmsis_nn="starts each invoke from a zero state",
    ours="keeps the state",
    depends_on_values=True,
    when=lambda node: data(node).type is not T.FLOAT32,
)
row(
    "BIDIRECTIONAL_SEQUENCE_LSTM",
    "several batch-major rows and merged outputs",
    _TWO_LAYERS,
    litert="keeps the later rows' state outside its tensor, and so can crash or return garbage",
    when=lambda node: (
        node.options.merge_outputs and not node.options.time_major and data(node).shape[:1] != (1,)
    ),
)
row(
    "BIDIRECTIONAL_SEQUENCE_RNN",
    "integer weights and a time-major input",
    _TWO_LAYERS,
    litert="repeats the sequence, or crashes",
    when=lambda node: is_hybrid(node) and node.options.time_major,
)
row(
    "BIDIRECTIONAL_SEQUENCE_RNN",
    "a batch-major input of its own for the backward cell",
    _TWO_LAYERS,
    litert="ignores that input",
    when=lambda node: not node.options.time_major and node.optional(9) and not node.optional(10),
)
row(
    "SVDF",
    "an int8 state",
    "Quantise the state to int16, or check with --target micro if that is its use.",
    litert="crashes or returns garbage",
    rule="micro-only",
    when=lambda node: operand(node, 4).type is T.INT8,
)
row(
    "SVDF",
    "an int8 state that saturates, or has a zero point",
    "Quantise the state to int16.",
    cmsis_nn="wraps the state, and ignores its zero point",
    depends_on_values=True,
    when=lambda node: operand(node, 4).type is T.INT8,
)
row(
    "SVDF",
    "no bias",
    "Give the layer a bias of zeros.",
    micro=CRASHES,
    when=lambda node: not node.optional(node.declared.bias_input),
)

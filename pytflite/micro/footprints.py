"""What each kernel of a Cortex-M build takes from the arena, besides its scratch buffers.

Sizes are in bytes, for arm-none-eabi-gcc, which stores an enumeration in one byte if it fits.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from pytflite.format.enums import TensorType as T
from pytflite.format.records import ABSENT, TensorRecord
from pytflite.micro.cmsis_nn_scratch import POINTER, Build, kept_weight_sums
from pytflite.micro.operators import micro_has
from pytflite.micro.plan import tensor_bytes
from pytflite.micro.scratch import INT, StoredNode
from pytflite.runtime.planner import aligned

Value = TypeVar("Value")

EVAL_TENSOR = 12  # TfLiteEvalTensor


class Kept(NamedTuple):
    """A persistent buffer, or several of one size."""

    size: int
    is_state: bool = False  # it carries values from one invoke to the next
    copies: int = 1


@dataclass(frozen=True)
class Footprint:
    is_known: bool = False
    options: tuple[int, int] = (0, 1)  # the size and alignment of its parsed options
    kept_by_init: list[Kept] = field(default_factory=list)
    kept_by_prepare: list[Kept] = field(default_factory=list)
    opened: list[TensorRecord] = field(default_factory=list)  # by Prepare, with any repeats


def _by_op(groups: Mapping[Value, str]) -> dict[str, Value]:
    return {op: value for value, ops in groups.items() for op in ops.split()}


# The structures of builtin_op_data.h: TfLiteAddParams and so on.
_OPTIONS = _by_op(
    {
        (1, 1): """
            ARG_MAX ARG_MIN DIV L2_NORMALIZATION MEAN MIRROR_PAD MUL REDUCE_ALL REDUCE_MAX
            REDUCE_MIN SHAPE SUM""",
        (2, 1): "ADD CAST CUMSUM RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR SUB",
        (3, 1): "BATCH_MATMUL",
        (5, 1): "FULLY_CONNECTED",
        (4, 4): "CALL_ONCE DEPTH_TO_SPACE LEAKY_RELU SOFTMAX SPACE_TO_DEPTH SPLIT SPLIT_V",
        (8, 4): "CONCATENATION GATHER IF PACK SVDF UNPACK VAR_HANDLE WHILE",
        (16, 4): "TRANSPOSE_CONV UNIDIRECTIONAL_SEQUENCE_LSTM",
        (24, 4): "STRIDED_SLICE",
        (28, 4): "CONV_2D DEPTHWISE_CONV_2D",
        (36, 4): "RESHAPE SQUEEZE",
        (40, 4): "AVERAGE_POOL_2D L2_POOL_2D MAX_POOL_2D",
    }
)

# The structure that Init allocates, which most kernels call OpData.
_OP_DATA = _by_op(
    {
        1: "SELECT_V2",
        4: "L2_NORMALIZATION SPACE_TO_BATCH_ND SignalPCAN VAR_HANDLE",
        8: "CALL_ONCE CIRCULAR_BUFFER IF RELU6 SignalEnergy SignalFilterBankLog SignalWindow WHILE",
        12: "ethos-u",
        16: "LOGISTIC TANH",
        20: "HARD_SWISH MIRROR_PAD SignalDelay",
        24: "CONCATENATION LEAKY_RELU SignalIrfft SignalOverlapAdd",
        28: "ABS DIV PRELU RELU RSQRT SignalFramer",
        32: "DEQUANTIZE EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL QUANTIZE SignalRfft",
        36: "AVERAGE_POOL_2D BATCH_MATMUL MAX_POOL_2D MUL SignalFilterBank SignalStacker",
        44: "MEAN REDUCE_ALL REDUCE_MAX REDUCE_MIN SUM SVDF SignalFilterBankSpectralSubtraction",
        52: "SUB",
        56: "PAD PADV2",
        60: "ADD CONV_2D DEPTHWISE_CONV_2D",
        64: "SOFTMAX",
        72: "FULLY_CONNECTED",
        76: "TRANSPOSE_CONV",
        84: "STRIDED_SLICE",
        112: "SQUARED_DIFFERENCE TFLite_Detection_PostProcess",
        256: "ELU",
        912: "UNIDIRECTIONAL_SEQUENCE_LSTM",
    }
)

_NOT_IN_FIRMWARE = ("BasicClassifier",)  # the wheel has it, and the published source does not
_OUTPUT = -1
# Prepare opens each operand at most once, except for these inputs and outputs.
_OPENED_AGAIN = _by_op(
    {
        (0,): "CONCATENATION TANH",
        (0, _OUTPUT): "AVERAGE_POOL_2D",
        (0, 1, _OUTPUT): """
            CONV_2D DEPTHWISE_CONV_2D MEAN REDUCE_ALL REDUCE_MAX REDUCE_MIN SUM""",
        (2, 1, _OUTPUT): "TRANSPOSE_CONV",
    }
)
_OPEN_NOTHING = ("PACK", "UNPACK", "WHILE")  # of those that may have many operands

_SOFTMAX_TABLE = 2 * 513
_RING_HEADER = 24  # CircularBuffer, of the signal library
_FFT_HEADERS = 12 + 264  # kiss_fftr_state, and kiss_fft_state without its twiddles
_DECODERS = {0: 36, 1: 28, 2: 40}  # by the first byte of the tables: look-up, Huffman and pruning


def footprint(node: StoredNode, build: Build) -> Footprint:
    op = node.operator.op
    if not micro_has(node.operator) or op in _NOT_IN_FIRMWARE:
        return Footprint()
    op_data = [Kept(_OP_DATA[op])] if op in _OP_DATA else []
    by_init, by_prepare = (rules[op](node) if op in rules else [] for rules in (_INIT, _PREPARE))
    if sums := kept_weight_sums(build, node):
        by_prepare.append(Kept(sums))
    is_known = op != "TFLM_DECODE" or None not in _decoders(node)
    return Footprint(
        is_known, _OPTIONS.get(op, (0, 1)), op_data + by_init, by_prepare, _opened(node)
    )


def _opened(node: StoredNode) -> list[TensorRecord]:
    operator = node.operator
    if operator.op in _OPEN_NOTHING:
        return []
    again = (
        operator.outputs[0] if position == _OUTPUT else operator.inputs[position]
        for position in _OPENED_AGAIN.get(operator.op, ())
    )
    return [node.tensors[i] for i in (*operator.inputs, *operator.outputs, *again) if i != ABSENT]


def _multipliers_and_shifts(channels: int) -> list[Kept]:
    return [Kept(INT * channels, copies=2)]


def _conv(node: StoredNode) -> list[Kept]:
    channels = node.shape(1)[3 if node.operator.op == "DEPTHWISE_CONV_2D" else 0]
    return _multipliers_and_shifts(channels) if node.type_at(0) in (T.INT8, T.INT16) else []


def _fully_connected(node: StoredNode) -> list[Kept]:
    is_per_channel = node.type_at(0) is not T.FLOAT32 and node.scale_count(1) > 1
    return _multipliers_and_shifts(node.scale_count(1)) if is_per_channel else []


def _shape_copy(tensor: TensorRecord) -> Kept:
    return Kept(INT * (1 + len(tensor.shape)))


def _output_shape(node: StoredNode) -> list[Kept]:
    """The file may be in flash, so a kernel that sets its output's shape copies it first."""
    return [_shape_copy(node.output)]


def _batch_matmul(node: StoredNode) -> list[Kept]:
    """It keeps room for a whole transposed copy of an operand, even of weights."""
    kept = _output_shape(node) + ([] if node.type_at(0) is T.FLOAT32 else [Kept(28)])
    are_transposed = node.options.get("adj_x"), not node.options.get("adj_y")
    for index, is_transposed in zip(node.operator.inputs, are_transposed, strict=True):
        if is_transposed:
            operand = node.tensors[index]
            kept += Kept(EVAL_TENSOR), _shape_copy(operand), Kept(tensor_bytes(operand))
    return kept


def _lstm(node: StoredNode) -> list[Kept]:
    """A sum for each row of the eight matrices, as wide as a bias."""
    width = {T.INT8: 4, T.INT16: 8}.get(node.type_at(0) or T.FLOAT32, 0)
    return [Kept(width * node.shape(2)[0], copies=8)] if width else []


def _only_for(type_: T, kept: Kept) -> Callable[[StoredNode], list[Kept]]:
    return lambda node: [kept] if node.type_at(0) is type_ else []


def _decoders(node: StoredNode) -> list[int | None]:
    tables = (node.tensors[index].data for index in node.operator.inputs[1::2])
    return [_DECODERS.get(table[0]) if table else None for table in tables]


def _decode(node: StoredNode) -> list[Kept]:
    return [Kept(POINTER * len(node.operator.outputs)), *map(Kept, filter(None, _decoders(node)))]


def _rings(capacity: int, count: int = 1) -> Kept:
    """Each holds its int16 samples twice over."""
    return Kept(_RING_HEADER + 4 * capacity, is_state=True, copies=count)


def _ring_for_each_row(node: StoredNode, capacity: int) -> list[Kept]:
    rows = node.size(0) // node.shape(0)[-1]
    return [Kept(POINTER * rows, copies=2), _rings(capacity, rows)]


def _framer(node: StoredNode) -> list[Kept]:
    frame_size, frame_step = node.option_at(0), node.option_at(1)
    return _ring_for_each_row(node, aligned(frame_size, frame_step))


def _delay(node: StoredNode) -> list[Kept]:
    return _ring_for_each_row(node, node.shape(0)[-1] + node.option_at(0))


def _stacker(node: StoredNode) -> list[Kept]:
    channels, left, right = map(node.option_at, range(3))
    return [_rings(channels * (left + 1 + right))]


def _overlap_add(node: StoredNode) -> list[Kept]:
    *_, frames, frame_size = node.shape(0)
    rows = node.size(0) // (frames * frame_size)
    return [Kept(POINTER * rows), Kept(frame_size * node.itemsize(0), is_state=True, copies=rows)]


def _fft(node: StoredNode) -> list[Kept]:
    """A complex transform of half the length, with its twiddles, a buffer and more twiddles."""
    half = node.option_at(1) // 2
    has_own_header = node.operator.op == "SignalIrfft" and node.type_at(0) is T.FLOAT32
    return [Kept(_FFT_HEADERS + 8 * has_own_header + 2 * node.itemsize(0) * (half + half * 3 // 2))]


_Rules = Mapping[str, Callable[[StoredNode], list[Kept]]]

_INIT: _Rules = {
    "SignalFilterBank": lambda node: [Kept(8 * (node.option_at(0) + 1))],
    "SignalFilterBankSpectralSubtraction": lambda node: [Kept(INT * node.option_at(4), True)],
    "SignalIrfft": _fft,
    "SignalRfft": _fft,
    "SignalStacker": _stacker,
}

_PREPARE: _Rules = {
    "ADD_N": _only_for(T.INT8, Kept(40)),
    "BATCH_MATMUL": _batch_matmul,
    "CONV_2D": _conv,
    "CUMSUM": _only_for(T.INT8, Kept(36)),
    "DEPTHWISE_CONV_2D": _conv,
    "DEPTH_TO_SPACE": _output_shape,
    "EMBEDDING_LOOKUP": lambda node: [*_output_shape(node), Kept(8)],
    "FULLY_CONNECTED": _fully_connected,
    "GATHER": _output_shape,
    "GATHER_ND": _output_shape,
    "L2_POOL_2D": _output_shape,
    "LOG_SOFTMAX": _only_for(T.INT8, Kept(28)),
    "SOFTMAX": _only_for(T.INT16, Kept(_SOFTMAX_TABLE, copies=2)),
    "SPACE_TO_DEPTH": _output_shape,
    "SignalDelay": _delay,
    "SignalFramer": _framer,
    "SignalOverlapAdd": _overlap_add,
    "TFLM_DECODE": _decode,
    "TRANSPOSE_CONV": lambda node: _multipliers_and_shifts(node.shape(1)[0]),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": _lstm,
}

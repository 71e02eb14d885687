"""The operators and types that TFLite Micro runs. The tests hold these tables against its wheel."""

from collections.abc import Collection, Iterator

from pytflite.arrays import Shape
from pytflite.format.enums import BUILTIN_CODES
from pytflite.format.enums import TensorType as T
from pytflite.format.records import OperatorRecord
from pytflite.runtime.node import Node
from pytflite.runtime.registry import declarations_of
from pytflite.runtime.tensor import Tensor

_FLOAT = (T.FLOAT32,)
_INT8 = (*_FLOAT, T.INT8)
_INT16 = (*_INT8, T.INT16)
_INT32 = (*_INT16, T.INT32)
_CASTS = (*_INT32, T.UINT32, T.BOOL)
# A tensor of one of these stops Micro even if no node uses it.
UNKNOWN_TYPES = (T.STRING, T.VARIANT, T.INT2, T.UINT4, T.UINT16, T.FLOAT8_E4M3FN, T.FLOAT8_E5M2)
_ANY = tuple(T)

# The types of an operator's data input, and the operators that take just those.
_OPS_BY_TYPES = {
    _FLOAT: """
        CEIL COS EXP FLOOR FLOOR_DIV FLOOR_MOD L2_POOL_2D LOG NEG ROUND SIN SQRT SQUARE
        TFLite_Detection_PostProcess""",
    _INT8: """
        ADD_N ARG_MAX ARG_MIN BATCH_TO_SPACE_ND CUMSUM DEPTH_TO_SPACE ELU EMBEDDING_LOOKUP GATHER
        GATHER_ND HARD_SWISH L2_NORMALIZATION LOG_SOFTMAX MIRROR_PAD REDUCE_MAX REDUCE_MIN
        RESIZE_BILINEAR SPACE_TO_BATCH_ND SPACE_TO_DEPTH SVDF""",
    _INT16: """
        ABS AVERAGE_POOL_2D BATCH_MATMUL CONV_2D DEPTHWISE_CONV_2D EXPAND_DIMS FULLY_CONNECTED
        LEAKY_RELU LOGISTIC MAX_POOL_2D MEAN PRELU RELU RELU6 RESIZE_NEAREST_NEIGHBOR RSQRT
        SELECT_V2 SOFTMAX SUM TANH TRANSPOSE TRANSPOSE_CONV UNIDIRECTIONAL_SEQUENCE_LSTM""",
    _INT32: """
        ADD DYNAMIC_UPDATE_SLICE MUL PAD PADV2 SPLIT SPLIT_V SQUARED_DIFFERENCE SUB UNPACK""",
    (*_INT8, T.INT32): "DIV FILL",
    (*_INT8, T.INT32, T.INT64): "GREATER GREATER_EQUAL LESS LESS_EQUAL ZEROS_LIKE",
    (*_INT8, T.INT32, T.INT64, T.BOOL): "EQUAL NOT_EQUAL",
    (*_INT32, T.BOOL): "SLICE STRIDED_SLICE",
    (*_INT32, T.INT64): "MAXIMUM MINIMUM PACK",
    (*_INT32, T.INT64, T.BOOL): "CONCATENATION",
    (*_INT32, T.INT64, T.BOOL, T.UINT8): "REVERSE_V2",
    (*_INT32, T.UINT8): "QUANTIZE",
    (T.INT8, T.UINT8, T.INT16): "DEQUANTIZE",
    (T.BOOL,): "LOGICAL_AND LOGICAL_NOT LOGICAL_OR REDUCE_ALL",
    (T.INT32,): "BasicClassifier",
    _CASTS: "CAST",
    # These take any type, or exactly the types that pytflite's kernels take.
    _ANY: """
        ASSIGN_VARIABLE BROADCAST_ARGS BROADCAST_TO CALL_ONCE CIRCULAR_BUFFER IF READ_VARIABLE
        RESHAPE SHAPE SQUEEZE SignalDelay SignalEnergy SignalFftAutoScale SignalFilterBank
        SignalFilterBankLog SignalFilterBankSpectralSubtraction SignalFilterBankSquareRoot
        SignalFramer SignalIrfft SignalOverlapAdd SignalPCAN SignalRfft SignalStacker SignalWindow
        TFLM_DECODE VAR_HANDLE WHILE ethos-u""",
}
TYPES = {op: types for types, ops in _OPS_BY_TYPES.items() for op in ops.split()}
# Those that pytflite runs and LiteRT does not.
OWN_OPERATORS = {op for op in TYPES if op.startswith("Signal")} | {
    "BasicClassifier",
    "CIRCULAR_BUFFER",
}

# Their second input, an axis or indices, must be int32.
_INT32_INDEXED = ("ARG_MAX", "ARG_MIN", "EXPAND_DIMS", "GATHER", "GATHER_ND")
_TAKE_INT4_WEIGHTS = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")
_QUANTIZES_TO = {
    T.FLOAT32: (T.INT8, T.INT16),
    T.INT8: (T.INT8, T.UINT8, T.INT16, T.INT32),
    T.UINT8: (T.INT8,),
    T.INT16: (T.INT8, T.INT16, T.INT32),
    T.INT32: (T.INT8, T.INT16),
}

# Inputs that decide a shape, and that Micro reads while it plans. It reads the others as it runs.
CONSTANT_INPUTS = {
    "BROADCAST_TO": (1,),
    "EXPAND_DIMS": (1,),
    "FILL": (0,),
    "PAD": (1,),
    "PADV2": (1,),
    "RESIZE_BILINEAR": (1,),
    "RESIZE_NEAREST_NEIGHBOR": (1,),
    "SPLIT": (0,),
    "SPLIT_V": (2,),
    "STRIDED_SLICE": (1, 2, 3),
    "TRANSPOSE": (1,),
}


def micro_has(operator: OperatorRecord) -> bool:
    """Whether Micro has a kernel for it. A custom operator that bears a builtin's name has none."""
    return operator.op in TYPES and operator.is_custom == (operator.op not in BUILTIN_CODES)


def hybrid_weights(node: Node) -> Tensor | None:
    """Integer weights beside a float input, which none of Micro's kernels takes."""
    declared = declarations_of(node.record)
    x, weights = node.optional(declared.data_input), node.optional(declared.weights_input)
    is_hybrid = x and weights and x.type is T.FLOAT32 and weights.dtype.kind in "iu"
    return weights if is_hybrid and micro_has(node.record) else None


def first_refused_type(node: Node) -> tuple[Tensor, Collection[T]] | None:
    """A tensor of a type that the node's kernel lacks, and the types that it takes there.

    Hybrid weights and `UNKNOWN_TYPES` are faults of their own, and do not count.
    """
    if micro_has(node.record) and not hybrid_weights(node):
        for tensor, allowed in _allowed_types(node):
            if tensor.type not in (*allowed, *UNKNOWN_TYPES):
                return tensor, allowed
    return None


def inputs_that_must_be_constant(node: Node) -> list[Tensor]:
    return list(filter(None, map(node.optional, CONSTANT_INPUTS.get(node.op, ()))))


def is_taken_for_dynamic(stored: Shape) -> bool:
    """Micro refuses an output with an empty axis, except [0]: old converters wrote that for []."""
    return 0 in stored and stored != (0,)


def extra_bias_types(node: Node) -> tuple[T, ...]:
    """Those that the quantisation specification lacks, and that Micro widens before it adds."""
    x = node.optional(declarations_of(node.record).data_input)
    return (T.INT16,) if node.op == "TRANSPOSE_CONV" and x and x.type is T.INT16 else ()


def _allowed_types(node: Node) -> Iterator[tuple[Tensor, Collection[T]]]:
    declared = declarations_of(node.record)
    if x := node.optional(declared.data_input):
        yield x, TYPES[node.op]
        if weights := node.optional(declared.weights_input):
            yield weights, _weight_types(node, x.type)
        for output in node.outputs:
            yield output, _output_types(node.op, x.type)
    if node.op in _INT32_INDEXED and (indices := node.optional(1)):
        yield indices, (T.INT32,)


def _weight_types(node: Node, given: T) -> Collection[T]:
    if node.op == "BATCH_MATMUL":
        return (given,)
    if declarations_of(node.record).channel_axis is None:
        return _ANY
    if given is T.INT8 and node.op in _TAKE_INT4_WEIGHTS:
        return T.INT8, T.INT4
    return _FLOAT if given is T.FLOAT32 else (T.INT8,)


def _output_types(op: str, given: T) -> Collection[T]:
    return {
        "ARG_MAX": (T.INT32,),
        "ARG_MIN": (T.INT32,),
        "BATCH_MATMUL": (given,),
        "CAST": _CASTS,
        "EMBEDDING_LOOKUP": _INT8,
        "MUL": (given,),
        "QUANTIZE": _QUANTIZES_TO.get(given, ()),
        "SHAPE": (T.INT32,),
    }.get(op, _ANY)

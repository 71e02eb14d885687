"""Types that pytflite takes and LiteRT does not. Micro's types are in `micro/operators.py`."""

from collections.abc import Collection
from functools import partial

from pytflite.commands.check.checked_subgraph import CheckedNode
from pytflite.commands.check.deviations.operands import constant, data, operand
from pytflite.commands.check.deviations.table import CRASHES, GARBAGE, REFUSES, Family
from pytflite.format.enums import TensorType as T

row = Family("Types")

_CAST = "Convert the model with this node in float32 or int8."
_INT32 = "Store the operand as int32."

# The types of the data input that LiteRT's own kernels lack.
_LACKING = {
    """ABS AVERAGE_POOL_2D BATCH_MATMUL CEIL DIV ELU EXP FULLY_CONNECTED HARD_SWISH LEAKY_RELU LOG
    MEAN PRELU REDUCE_MAX REDUCE_MIN RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 RSQRT SQRT SQUARE SUB
    SUM""": "float16",
    "SQUARED_DIFFERENCE": "float16 int16",
    "ADD_N CUMSUM ZEROS_LIKE": "int8",
    "UNIDIRECTIONAL_SEQUENCE_LSTM": "int16",
    "DEQUANTIZE": "bfloat16",
    "DILATE DYNAMIC_UPDATE_SLICE EMBEDDING_LOOKUP STABLEHLO_PAD": "string",
    "FILL SLICE STRIDED_SLICE": "complex128",
    """BATCH_TO_SPACE_ND MIRROR_PAD SPACE_TO_BATCH_ND STABLEHLO_GATHER
    TRANSPOSE""": "complex128 string",
    "CONCATENATION": "float64 complex64 complex128 uint16 uint64 string",
    "GATHER GATHER_ND": "float64 complex64 complex128 uint16 uint32 uint64",
    "PACK": "float16 float64 complex64 complex128 uint16 uint64 bool string",
    "RESIZE_NEAREST_NEIGHBOR": "float64 complex64 complex128 int64 uint64 string",
    "REVERSE_V2": "float64 complex64 complex128 uint16 uint32 uint64 string",
    "UNPACK": "float64 complex64 complex128 int64 uint16 uint32 uint64 string",
    "SPLIT": "float16 float64 complex64 complex128 uint16 uint32 uint64 bool string",
    "REVERSE_SEQUENCE": (
        "float16 float64 complex64 complex128 int8 uint16 uint32 uint64 bool string"
    ),
    "DEPTH_TO_SPACE SPACE_TO_DEPTH SPARSE_TO_DENSE": (
        "float16 float64 complex64 complex128 int16 uint16 uint32 uint64 bool string"
    ),
}

# Inputs of sizes, axes or indices that LiteRT's own kernels take only as int32.
_INT32_INPUTS = {
    (0,): "CONV_3D_TRANSPOSE TRANSPOSE_CONV",
    (1,): """CUMSUM DILATE MEAN MULTINOMIAL REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD
        RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR REVERSE_V2 RFFT2D SEGMENT_SUM SUM""",
    (2,): "EMBEDDING_LOOKUP_SPARSE NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5",
    (1, 2): """BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN
        UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_SUM""",
    (1, 2, 3): "STRIDED_SLICE",
}
_INT32_POSITIONS = {op: places for places, ops in _INT32_INPUTS.items() for op in ops.split()}


def _has_type(names: Collection[str], node: CheckedNode) -> bool:
    return str(data(node).type) in names


def _has_int64(node: CheckedNode, positions: Collection[int]) -> bool:
    return any(operand(node, position).type is T.INT64 for position in positions)


def _pads_otherwise_as_int32(node: CheckedNode) -> bool:
    paddings = constant(node.inputs[1]).ravel()
    return _has_int64(node, (1,)) and any(paddings.view("<i4")[: paddings.size] != paddings)


for _ops, _names in _LACKING.items():
    *_others, _last = _types = _names.split()
    _listed = f"{', '.join(_others)} or {_last}" if _others else _last
    row(_ops, f"{_listed} data", _CAST, litert=REFUSES, when=partial(_has_type, _types))

row(
    "MATRIX_SET_DIAG",
    "float16, float64, complex, uint16, uint64 or string data",
    _CAST,
    litert="treats it as float32",
    when=partial(
        _has_type, ("float16", "float64", "complex64", "complex128", "uint16", "uint64", "string")
    ),
)
row(
    "MATRIX_SET_DIAG",
    "bool data",
    _CAST,
    litert="treats it as float32, and so can write past the output",
    depends_on_values=True,
    when=partial(_has_type, ("bool",)),
)
row(
    "MATRIX_DIAG",
    "floats other than float32, or complex numbers",
    litert="treats them as float32",
    ours="an error",
    rule="prepare",
)
row(
    "ONE_HOT",
    "int16 values",
    _CAST,
    litert=REFUSES,
    when=lambda node: node.outputs[0].type is T.INT16,
)
row(
    "QUANTIZE",
    "an int8 input and an int32 output",
    "Go through int16, or check with --target micro if that is its use.",
    litert=REFUSES,
    rule="micro-only",
    when=lambda node: (data(node).type, node.outputs[0].type) == (T.INT8, T.INT32),
)
row(
    "REDUCE_MAX REDUCE_MIN REDUCE_PROD SUM",
    "bool data",
    "Use REDUCE_ANY or REDUCE_ALL.",
    optimised=REFUSES,
    when=lambda node: data(node).type is T.BOOL,
)
row(
    " ".join(sorted(_INT32_POSITIONS)),
    "int64 sizes, axes or indices",
    _INT32,
    litert=REFUSES,
    when=lambda node: _has_int64(node, _INT32_POSITIONS[node.op]),
)
row(
    "TRANSPOSE",
    "an int64 permutation",
    _INT32,
    litert=GARBAGE,
    xnnpack=REFUSES,
    micro=GARBAGE,
    when=lambda node: _has_int64(node, (1,)),
)
row(
    """CUMSUM MEAN REDUCE_ALL REDUCE_MAX REDUCE_MIN RESIZE_BILINEAR
    RESIZE_NEAREST_NEIGHBOR REVERSE_V2 STRIDED_SLICE SUM""",
    "int64 sizes or axes",
    _INT32,
    micro=REFUSES,
    when=lambda node: _has_int64(node, (1, 2, 3) if node.op == "STRIDED_SLICE" else (1,)),
)
row(
    "PAD PADV2",
    "int64 paddings",
    _INT32,
    micro="reads them as int32",
    when=_pads_otherwise_as_int32,
)
row(
    "BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND",
    "int64 blocks or margins",
    _INT32,
    micro=CRASHES,
    when=lambda node: _has_int64(node, (1, 2)),
)

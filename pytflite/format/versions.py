"""The version that an operator needs for its types, and the first release of LiteRT to have it.

A runtime refuses a version that it does not know, so an old one says why it cannot run a model.
Only the forms that an edit can bring about are here: int8, int16, and weights with many scales.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pytflite.format.enums import TensorType as T
from pytflite.format.records import ABSENT, OperatorRecord, TensorRecord

MIN_RUNTIME = "min_runtime_version"  # the metadata entry
_STORED_LENGTH = 16

Release = tuple[int, ...]


class Need(NamedTuple):
    version: int
    release: Release


def _table(groups: Mapping[tuple[int, Release], str]) -> dict[str, Need]:
    return {op: Need(*need) for need, ops in groups.items() for op in ops.split()}


_INT8 = _table(
    {
        (1, (1, 14, 0)): "QUANTIZE",
        (2, (1, 14, 0)): """
            ADD ARG_MAX ARG_MIN AVERAGE_POOL_2D BATCH_TO_SPACE_ND CONCATENATION DEQUANTIZE EQUAL
            GATHER GREATER GREATER_EQUAL L2_NORMALIZATION LESS LESS_EQUAL LOGISTIC LOG_SOFTMAX
            MAXIMUM MAX_POOL_2D MEAN MINIMUM MUL NOT_EQUAL PACK PAD PADV2 REDUCE_MAX REDUCE_MIN
            RELU6 RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR SELECT SLICE SOFTMAX SPACE_TO_BATCH_ND
            SPACE_TO_DEPTH SPLIT STRIDED_SLICE SUB TANH TOPK_V2 TRANSPOSE UNPACK""",
        (2, (1, 15, 0)): "SUM",
        (2, (2, 1, 0)): "RELU",
        (2, (2, 2, 0)): "TRANSPOSE_CONV",
        (2, (2, 3, 0)): "MIRROR_PAD SPLIT_V",
        (2, (2, 5, 0)): "DEPTH_TO_SPACE",
        (3, (1, 14, 0)): "CONV_2D DEPTHWISE_CONV_2D",
        (3, (2, 8, 0)): "TILE",
        (4, (1, 14, 0)): "FULLY_CONNECTED",
    }
)
_INT16 = _table(
    {
        (2, (1, 15, 0)): "QUANTIZE",
        (2, (2, 3, 0)): "LEAKY_RELU",
        (2, (2, 6, 0)): "REDUCE_PROD",
        (2, (2, 12, 0)): "EXP",
        (2, (2, 15, 0)): "LOG",
        (2, (2, 21, 0)): "SQRT",
        (3, (1, 15, 0)): "DEQUANTIZE",
        (3, (2, 3, 0)): "AVERAGE_POOL_2D CONCATENATION LOGISTIC MAX_POOL_2D PACK SOFTMAX TANH",
        (3, (2, 4, 0)): "ADD BATCH_MATMUL MEAN PAD PADV2",
        (3, (2, 5, 0)): "ABS BROADCAST_TO FILL GATHER_ND REDUCE_MAX REDUCE_MIN RELU RELU6",
        (3, (2, 12, 0)): "MIRROR_PAD",
        (3, (2, 13, 0)): "GREATER_EQUAL LESS TOPK_V2",
        (3, (2, 15, 0)): "RSQRT",
        (4, (2, 3, 0)): "CONV_2D MAXIMUM MINIMUM MUL SPLIT UNPACK",
        (4, (2, 4, 0)): "GATHER RESIZE_NEAREST_NEIGHBOR SLICE",
        (4, (2, 5, 0)): "RESIZE_BILINEAR",
        (4, (2, 12, 0)): "BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND",
        (4, (2, 20, 0)): "DYNAMIC_UPDATE_SLICE",
        (4, (2, 21, 0)): "NOT_EQUAL",
        (5, (2, 3, 0)): "DEPTHWISE_CONV_2D",
        (5, (2, 4, 0)): "SUB TRANSPOSE",
        (5, (2, 21, 0)): "EQUAL",
        (7, (2, 3, 0)): "FULLY_CONNECTED",
    }
)
# With a float result, and weights that have a scale for each channel.
_HYBRID_PER_CHANNEL = _table(
    {
        (4, (2, 18, 0)): "EMBEDDING_LOOKUP",
        (5, (2, 4, 0)): "CONV_2D",
        (5, (2, 7, 0)): "DEQUANTIZE",
        (6, (2, 3, 0)): "DEPTHWISE_CONV_2D",
        (12, (2, 17, 0)): "FULLY_CONNECTED",
    }
)


def need_of(operator: OperatorRecord, tensors: Sequence[TensorRecord]) -> Need | None:
    """What its types ask for. Its options and ranks may ask for more."""
    inputs = [tensors[index] for index in operator.inputs if index != ABSENT]
    outputs = [tensors[index] for index in operator.outputs]
    if operator.is_custom or not outputs:
        return None
    if outputs[0].type is T.FLOAT32 and any(map(_has_many_scales, inputs)):
        return _HYBRID_PER_CHANNEL.get(operator.op)
    types = {t.type for t in (*inputs, *outputs) if t.is_quantized and not t.data}
    if T.INT16 in types:
        return _INT16.get(operator.op)
    return _INT8.get(operator.op) if T.INT8 in types else None


def _has_many_scales(tensor: TensorRecord) -> bool:
    return tensor.type is T.INT8 and bool(
        tensor.quantization and tensor.quantization.scales[1:].size
    )


def read_release(stored: bytes) -> Release:
    """Empty if the entry is not a release's number."""
    parts = stored.rstrip(b"\0").split(b".")
    return tuple(map(int, parts)) if all(map(bytes.isdigit, parts)) else ()


def stored_release(release: Release) -> bytes:
    return ".".join(map(str, release)).encode().ljust(_STORED_LENGTH, b"\0")

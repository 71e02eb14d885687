"""Softmax, pools, normalisations and sums."""

import math

from pytflite.commands.check.checked_subgraph import CheckedNode
from pytflite.commands.check.deviations.operands import (
    BYTES,
    always,
    constant,
    data,
    is_quantized,
    weights,
)
from pytflite.commands.check.deviations.table import (
    AN_ERROR,
    CRASHES,
    GARBAGE,
    REFUSES,
    UNWRITTEN,
    Family,
)
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.tensor_types import QUANTIZED

row = Family("Reductions")

_IN_FLOAT = "Leave this node in float, or quantise it to int16."
_NOT_EMPTY = "Give the input a size, or replace the node with a constant."
_MOST_EXPONENTIALS = 512  # from this sum on, an 8-bit result would be shifted by 32 bits or more
_MOST_LOG_EXPONENTIALS = 4096  # the sum has 12 integer bits
_SMALLEST_GAP_SCALE = 2.0**-26


def _row_length(node: CheckedNode) -> int:
    """Of an 8-bit input, and 0 for any other."""
    x = data(node)
    return x.shape[-1] if x.type in BYTES and x.shape else 0


def _widest_gap(node: CheckedNode) -> float:
    return 255 * data(node).scale * float(node.options.get("beta", 1))


def _is_always_flat(node: CheckedNode) -> bool:
    if not (length := _row_length(node)):
        return False
    is_too_fine = _widest_gap(node) <= 255 * _SMALLEST_GAP_SCALE
    is_narrow = node.outputs[0].type in BYTES
    return is_too_fine or (
        is_narrow and length >= _MOST_EXPONENTIALS * math.exp(min(_widest_gap(node), 99))
    )


def _may_be_flat(node: CheckedNode) -> bool:
    most = _MOST_EXPONENTIALS if node.outputs[0].type in BYTES else 2 * _MOST_LOG_EXPONENTIALS
    if node.op == "LOG_SOFTMAX":
        most = 2 * _MOST_LOG_EXPONENTIALS
    return _row_length(node) >= most and not _is_trained_classifier(node)


def _is_trained_classifier(node: CheckedNode) -> bool:
    """Whether fixed weights make the logits, and calibration saw them far apart.

    Attention can be flat at any time. A trained classifier is never unsure among most classes.
    """
    writer = node.subgraph.origin(data(node))
    if writer is None or not constant(weights(writer)).size:
        return False
    return _widest_gap(node) > 2 * math.log(_row_length(node))


def _is_off_by_zero_point(node: CheckedNode) -> bool:
    x = data(node)
    return x.type is T.INT8 and abs(x.zero_point) * x.scale >= node.outputs[0].scale


def _names_a_missing_axis(node: CheckedNode) -> bool:
    axes, rank = constant(node.inputs[1]), data(node).ndim
    return bool(((axes < -rank) | (axes >= rank)).any())


def _skips_a_segment(node: CheckedNode) -> bool:
    ids = constant(node.inputs[1]).ravel().tolist()
    return bool(ids) and len(set(ids)) <= max(ids)


row(
    "SOFTMAX",
    "an 8-bit input whose scale or beta is so small that every row is flat",
    _IN_FLOAT,
    reference="aborts",
    micro="aborts",
    when=_is_always_flat,
)
row(
    "SOFTMAX",
    f"an 8-bit row whose exponentials can sum to {_MOST_EXPONENTIALS} or more, which `check` takes "
    "a trained classifier's never to do",
    _IN_FLOAT,
    reference="aborts",
    micro="aborts",
    depends_on_values=True,
    when=_may_be_flat,
)
row(
    "SOFTMAX",
    "int16 rows of one value",
    "Replace the node with a constant.",
    cmsis_nn=GARBAGE,
    when=lambda node: data(node).type is T.INT16 and data(node).shape[-1:] == (1,),
)
row(
    "LOG_SOFTMAX",
    f"an 8-bit row whose exponentials can sum to {2 * _MOST_LOG_EXPONENTIALS:,} or more",
    "Leave this node in float.",
    reference=GARBAGE,
    micro=GARBAGE,
    depends_on_values=True,
    when=_may_be_flat,
)
row(
    "MaxPoolingWithArgmax2D MaxUnpooling2D",
    "any operands",
    "Register MediaPipe's kernel, and name it with --ops.",
    litert="has no kernel for it",
    when=always,
)
row(
    "LOCAL_RESPONSE_NORMALIZATION",
    "a radius that is less than the number of channels",
    "Run it with LiteRT's default kernels.",
    reference="drops the last channel of each window",
    when=lambda node: node.options.radius < max(data(node).shape[-1:], default=0),
)
row(
    "MEAN SUM",
    "integers of 8 or 16 bits that have no scale",
    "Cast the input to int32.",
    litert="returns zeros",
    micro="returns zeros",
    ours="the integer result",
    when=lambda node: data(node).type in QUANTIZED and not data(node).quantization,
)
row(
    "MEAN",
    "an empty float input",
    _NOT_EMPTY,
    micro=CRASHES,
    ours="NaN",
    when=lambda node: data(node).type is T.FLOAT32 and not data(node).size,
)
row(
    "MEAN SUM",
    "an empty input, and an output whose zero point is not 0",
    _NOT_EMPTY,
    litert="stores 0",
    micro="stores 0",
    ours="the zero point",
    when=lambda node: not data(node).size and node.outputs[0].size and node.outputs[0].zero_point,
)
row(
    "MEAN",
    "an empty quantised input",
    _NOT_EMPTY,
    xnnpack=GARBAGE,
    ours="the zero point",
    when=lambda node: is_quantized(data(node)) and not data(node).size and node.outputs[0].size,
)
row(
    "REDUCE_PROD",
    "an empty quantised input",
    _NOT_EMPTY,
    litert=UNWRITTEN,
    ours="a quantised 1",
    when=lambda node: is_quantized(data(node)) and not data(node).size and node.outputs[0].size,
)
row(
    "ADD_N CUMSUM",
    "an int8 input whose zero point is not 0",
    "Quantise the input symmetrically, or use ADD.",
    micro="subtracts the zero point once too often",
    when=_is_off_by_zero_point,
)
row(
    "CUMSUM",
    "a constant axis that the input lacks",
    "Correct the axis.",
    litert=REFUSES,
    micro=REFUSES,
    ours=AN_ERROR,
    when=_names_a_missing_axis,
)
row(
    "SEGMENT_SUM",
    "constant ids that skip a segment",
    "Use UNSORTED_SEGMENT_SUM.",
    litert=REFUSES,
    when=_skips_a_segment,
)
row(
    "SEGMENT_SUM",
    "computed ids, which may skip a segment",
    "Use UNSORTED_SEGMENT_SUM, unless the ids start at 0 and rise by at most 1.",
    litert=REFUSES,
    depends_on_values=True,
    when=lambda node: not node.inputs[1].is_constant,
)

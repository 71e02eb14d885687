"""Quantised results that are so far outside their range that they wrap before they are clamped.

Each test bounds the result from the operands' ranges, so a calibrated model shows none of these.
"""

import math

import numpy as np

from pytflite.commands.check.checked_subgraph import CheckedNode
from pytflite.commands.check.deviations.operands import (
    BYTES,
    bias,
    constant,
    data,
    is_quantized,
    most_steps,
    reach,
    weights,
)
from pytflite.commands.check.deviations.table import SATURATES, Family
from pytflite.format.enums import TensorType as T
from pytflite.numerics.sigmoid_table import STEPS_PER_UNIT

row = Family("Results that wrap")

_RECALIBRATE = "Calibrate on data that reaches this node, so that its output's range fits."
_WRAPS = "wraps the result before it is clamped"
# A rescaling first shifts left by its exponent, which gives up to twice the result.
_MOST_STEPS = 2**30
_SOFTMAX_TABLE_STEP = 10 / 65535


def _largest_weighted_sum(node: CheckedNode) -> float:
    """As a real number, over all channels, and as if every weight were the largest."""
    x, matrix = data(node), weights(node)
    axis = node.declared.weights_channel_axis(node.record, matrix.ndim)
    if not matrix.quantization or axis is None or not matrix.size or matrix.ndim < 2:
        return 0
    terms = matrix.size // matrix.shape[min(axis, matrix.ndim - 1)]
    if node.op == "BATCH_MATMUL":
        terms //= math.prod(matrix.shape[:-2])
    scales, offsets = matrix.quantization.scales, np.abs(constant(bias(node)), dtype=np.float64)
    if offsets.size != scales.size:
        offsets = offsets.max(initial=0)
    sums = float(terms * most_steps(x) * most_steps(matrix)) + np.ravel(offsets)
    return float((sums * scales).max()) * x.scale


def _largest_result(node: CheckedNode) -> float:
    x = data(node)
    match node.op:
        case "MUL" | "PRELU":
            return reach(x) * max(reach(node.inputs[1]), node.op == "PRELU")
        case "SQUARED_DIFFERENCE":
            return (reach(x) + reach(node.inputs[1])) ** 2
        case "ADD" | "SUB":
            return reach(x) + reach(node.inputs[1])
        case "SUM":
            return reach(x) * (x.size // max(node.outputs[0].size, 1))
        case "LEAKY_RELU":
            return reach(x) * max(abs(float(node.options.alpha)), 1)
    return reach(x) if node.declared.weights_input is None else _largest_weighted_sum(node)


def _can_reach(node: CheckedNode, steps: float) -> bool:
    is_rescaled = is_quantized(data(node)) and is_quantized(node.outputs[0])
    return is_rescaled and _largest_result(node) >= steps * node.outputs[0].scale


def _may_overflow_a_partial_product(node: CheckedNode) -> bool:
    """Each factor takes an equal share of the rescaling, and a running product has 32 bits."""
    x, output = data(node), node.outputs[0]
    if not is_quantized(x) or not (count := x.size // max(output.size, 1)):
        return False
    growth = math.log2(max(most_steps(x), 1) * x.scale) - math.log2(output.scale) / count
    return math.log2(max(most_steps(x), 1)) + count * max(growth, 0) >= 31


def _wraps_table_argument(node: CheckedNode) -> bool:
    x = data(node)
    return x.type is T.INT16 and reach(x) * STEPS_PER_UNIT >= 2**31


def _may_be_huge(node: CheckedNode) -> bool:
    """Only constants tell, such as a mask's fill. An input that a user feeds is taken as sane."""
    x, output = data(node), node.outputs[0]
    if x.dtype.kind != "f":
        return False
    writer = node.subgraph.writer.get(x)
    passes_on = writer and not x.is_constant and writer.declared.weights_input is None
    sources = [x, *(writer.present_inputs if writer and passes_on else ())]
    floats = (constant(tensor) for tensor in sources if tensor.dtype.kind == "f")
    return any(float(np.abs(v).max(initial=0)) >= 2**31 * output.scale for v in floats)


row(
    """ABS BATCH_MATMUL CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED LEAKY_RELU MEAN MUL PRELU QUANTIZE
    RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 SQUARED_DIFFERENCE SUM TRANSPOSE_CONV""",
    "a rescaled result that can leave 32 bits, as when calibration saw the output only as zero",
    _RECALIBRATE,
    litert=_WRAPS,
    micro=_WRAPS,
    ours=SATURATES,
    depends_on_values=True,
    when=lambda node: _can_reach(node, _MOST_STEPS),
)
row(
    "ADD",
    "an 8-bit result that can leave 16 bits",
    _RECALIBRATE,
    optimised=_WRAPS,
    ours=SATURATES,
    depends_on_values=True,
    when=lambda node: data(node).type in BYTES and _can_reach(node, 2**15),
)
row(
    "REDUCE_PROD",
    "a quantised product that can leave 32 bits on its way",
    "Leave this node in float.",
    litert=_WRAPS,
    ours=SATURATES,
    depends_on_values=True,
    when=_may_overflow_a_partial_product,
)
row(
    "SOFTMAX",
    "an int16 input whose scale is so coarse that a gap can leave 32 bits",
    "Lower the mask's or the logits' range, or leave this node in float.",
    litert="wraps the gap, so that a low score can count as a high one",
    micro="wraps the gap, so that a low score can count as a high one",
    ours=SATURATES,
    depends_on_values=True,
    when=lambda node: (
        data(node).type is T.INT16
        and 65535 * data(node).scale * node.options.beta / _SOFTMAX_TABLE_STEP >= _MOST_STEPS
    ),
)
row(
    "MEAN SUM",
    "so many quantised terms that their sum can leave 32 bits",
    "Reduce one axis at a time.",
    litert=_WRAPS,
    micro=_WRAPS,
    ours="the true sum",
    depends_on_values=True,
    when=lambda node: (
        is_quantized(data(node))
        and most_steps(data(node)) * data(node).size >= 2**31 * max(node.outputs[0].size, 1)
    ),
)
row(
    "CUMSUM",
    "an int8 sum of so many terms that it can leave 32 bits",
    _RECALIBRATE,
    micro=_WRAPS,
    depends_on_values=True,
    when=lambda node: (
        data(node).type is T.INT8
        and most_steps(data(node)) * max(data(node).shape, default=1) >= 2**12
    ),
)
row(
    "LOGISTIC TANH",
    "an int16 input whose scale is above 5.3",
    "Clamp the input to a range that the function can tell apart, such as -16..16.",
    litert="wraps the table's argument, so that a large input can land at the wrong end",
    micro="wraps the table's argument, so that a large input can land at the wrong end",
    ours=SATURATES,
    depends_on_values=True,
    when=_wraps_table_argument,
)
row(
    "EXP",
    "an int16 input whose results can pass float32's range",
    "Clamp the input below 88.",
    litert="returns the lowest value",
    ours=SATURATES,
    depends_on_values=True,
    when=lambda node: (
        data(node).type is T.INT16
        and (32767 - data(node).zero_point) * data(node).scale > math.log(np.finfo(np.float32).max)
    ),
)
row(
    "QUANTIZE",
    "infinity or a huge value, which `check` sees only in a constant nearby",
    "Use a value that is within the output's range, such as -100 for a mask.",
    litert=_WRAPS,
    micro=_WRAPS,
    ours=SATURATES,
    depends_on_values=True,
    when=_may_be_huge,
)

"""Arithmetic, comparisons, activations and conversions."""

from pytflite.commands.check.checked_subgraph import CheckedNode
from pytflite.commands.check.deviations.operands import (
    BYTES,
    constant,
    data,
    is_per_channel,
    is_quantized,
    may_hold,
    most_steps,
)
from pytflite.commands.check.deviations.table import (
    AN_ERROR,
    CRASHES,
    GARBAGE,
    REFUSES,
    SATURATES,
    UNWRITTEN,
    Family,
)
from pytflite.format.enums import Activation
from pytflite.format.enums import TensorType as T
from pytflite.numerics.fixed_point import checked_log2, quantize_multiplier

row = Family("Elementwise operators")

_COMPARISONS = "EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL"
_RECALIBRATE = "Calibrate on data that reaches this node, so that its output's range fits."
_IN_INT32 = "Cast the operands to int32."
_NO_SHIFTS = "Clear the option pot_scale_int16."


def _is_plain_int16(node: CheckedNode) -> bool:
    return data(node).type is T.INT16 and not data(node).quantization


def _has_tiny_output_scale(node: CheckedNode) -> bool:
    """Whether the ratio from the inputs' common scale to the output's reaches 1."""
    if not is_quantized(data(node)):
        return False
    common, output = 2 * max(x.scale for x in node.inputs), node.outputs[0]
    if node.op == "SQUARED_DIFFERENCE":
        return output.type is T.INT8 and common**2 >= 2**14 * output.scale
    return common >= 2 ** (15 if output.type is T.INT16 else 20) * output.scale


def _shift_exponents(node: CheckedNode) -> list[int]:
    """Of the two inputs' scales and the output's, if LiteRT would shift in place of rescaling."""
    tensors = *node.inputs, *node.outputs
    if not node.options.pot_scale_int16 or data(node).type is not T.INT16:
        return []
    exponents = [found for t in tensors if (found := checked_log2(t.scale)) is not None]
    return exponents if len(exponents) == len(tensors) else []


def _cannot_shift(node: CheckedNode) -> bool:
    exponents = _shift_exponents(node)
    return bool(exponents) and max(exponents[:2]) != exponents[2]


def _broadcasts(node: CheckedNode) -> bool:
    return any(x.size != node.outputs[0].size for x in node.inputs)


def _compares_coarsely(node: CheckedNode) -> bool:
    is_equality = node.op in ("EQUAL", "NOT_EQUAL")
    if data(node).type not in BYTES and not (data(node).type is T.INT16 and is_equality):
        return False
    return not _is_plain_int16(node) and any(
        not x.quantization or x.scale >= 1 for x in node.inputs
    )


def _may_shift_too_far(node: CheckedNode) -> bool:
    """The quotient's last shift follows from the operands' bit lengths, and must be 0 to 31."""
    (a, b), (output,) = node.inputs, node.outputs
    if not is_quantized(a):
        return False
    exponent = int(quantize_multiplier(a.scale / (b.scale * output.scale))[1])
    fewest_a, fewest_b = (
        int(abs(constant(x).astype(int) - x.zero_point).min()) if constant(x).size else least
        for x, least in ((a, 0), (b, 1))
    )
    longest = 30 + most_steps(b).bit_length() - fewest_a.bit_length() - exponent
    shortest = 30 + fewest_b.bit_length() - most_steps(a).bit_length() - exponent
    return longest > 31 or shortest < 0


def _divides_by_zero(node: CheckedNode) -> bool:
    divisor = node.inputs[1]
    is_checked = divisor.dtype.kind != "f" or node.op == "FLOOR_DIV"
    zero = divisor.zero_point if node.op == "DIV" else 0
    return is_checked and bool((constant(divisor) == zero).any())


def _may_divide_lowest_by_minus_one(node: CheckedNode) -> bool:
    a, b = node.inputs
    return a.type is T.INT32 and may_hold(a, -(2**31)) and may_hold(b, -1)


def _has_other_parameters(node: CheckedNode) -> bool:
    x, output = data(node), node.outputs[0]
    if not is_quantized(x):
        return False
    return (
        abs(x.zero_point - output.zero_point) + most_steps(x) * abs(x.scale / output.scale - 1) > 1
    )


def _may_shift_past_the_width(node: CheckedNode) -> bool:
    counts = node.inputs[1]
    return not counts.is_constant or bool(((counts.data < 0) | (counts.data > 31)).any())


row(
    "ADD SQUARED_DIFFERENCE SUB",
    "an output scale so small that the last ratio reaches 1",
    _RECALIBRATE,
    litert="aborts or returns garbage",
    when=_has_tiny_output_scale,
)
row(
    "ADD SUB",
    "an output scale so small that the last ratio reaches 1",
    _RECALIBRATE,
    micro="aborts",
    when=_has_tiny_output_scale,
)
row(
    "ADD",
    "int16 scales that are powers of two, and inputs that broadcast",
    _NO_SHIFTS,
    litert=CRASHES,
    when=lambda node: _shift_exponents(node) and _broadcasts(node),
)
row(
    "ADD SUB",
    "int16 scales that are powers of two, of which the output's is not the coarser input's",
    _NO_SHIFTS,
    litert=REFUSES,
    when=_cannot_shift,
)
row(
    "ADD",
    "int32 values and a fused activation",
    "Apply the activation with MAXIMUM and MINIMUM.",
    micro="ignores the activation",
    when=lambda node: (
        data(node).type is T.INT32 and node.options.fused_activation_function != Activation.NONE
    ),
)
row(
    "ADD MUL SUB",
    "int16 values that have no scale",
    _IN_INT32,
    micro="refuses it, crashes or returns garbage",
    when=_is_plain_int16,
)
row(
    "DIV SUB",
    "int16 values that have no scale",
    _IN_INT32,
    litert="crashes or returns zeros",
    ours="the integer result",
    when=_is_plain_int16,
)
row(
    "",
    "other quantised arithmetic on tensors that have no scale",
    litert="often returns zeros",
    ours=AN_ERROR,
    rule="prepare",
)
row(
    "DIV",
    "quantised values whose quotient can be about one step or less, zero included, or huge",
    "Leave this node in float, or multiply by the reciprocal.",
    litert=GARBAGE,
    micro=GARBAGE,
    ours="the rounded quotient",
    depends_on_values=True,
    when=_may_shift_too_far,
)
row(
    "DIV FLOOR_DIV FLOOR_MOD",
    "a constant divisor of zero, where the result cannot be infinite",
    "Correct the divisor. If it is quantised, see whether it was rounded to zero.",
    litert=REFUSES,
    micro="refuses it, or returns garbage if it is quantised",
    ours=AN_ERROR,
    when=_divides_by_zero,
)
row(
    "DIV",
    "the lowest int32 divided by -1",
    "See that the operands never take these values.",
    micro=CRASHES,
    ours="the largest int32",
    depends_on_values=True,
    when=_may_divide_lowest_by_minus_one,
)
row(
    "FLOOR_MOD",
    "the lowest int32 divided by -1",
    "See that the operands never take these values.",
    litert=CRASHES,
    ours="0",
    depends_on_values=True,
    when=_may_divide_lowest_by_minus_one,
)
row(
    "POW",
    "a constant int32 exponent that is negative",
    "Cast the operands to float32.",
    litert=REFUSES,
    ours=AN_ERROR,
    when=lambda node: data(node).type is T.INT32 and (constant(node.inputs[1]) < 0).any(),
)
row(
    "POW",
    "several int32 exponents, and a result that overflows",
    "See that the results stay within int32.",
    litert="does not wrap it, as it does for a single exponent",
    ours="wraps",
    depends_on_values=True,
    when=lambda node: data(node).type is T.INT32 and node.inputs[1].size > 1,
)
row(
    "STABLEHLO_SHIFT_LEFT",
    "a count outside 0 to 31",
    "Clamp the count.",
    litert="takes it modulo 32",
    ours="0",
    depends_on_values=True,
    when=_may_shift_past_the_width,
)
row(
    _COMPARISONS,
    "quantised values whose scale is 1 or more, or missing",
    "Cast the operands to int32 or float32.",
    litert="aborts or returns garbage",
    micro="aborts",
    when=_compares_coarsely,
)
row(
    "NOT_EQUAL",
    "int16 values that have no scale",
    _IN_INT32,
    litert=UNWRITTEN,
    when=_is_plain_int16,
)
row(
    "GREATER",
    "int16 values",
    micro="always returns false",
    rule="micro-type",
)
row(
    "NEG",
    "the lowest quantised value",
    "Use MUL by -1, which saturates.",
    litert="leaves it as it is",
    ours=SATURATES,
    depends_on_values=True,
    when=lambda node: is_quantized(data(node)) and may_hold(data(node), data(node).type.limits[0]),
)
row(
    "LOGISTIC TANH",
    "an int8 input whose scale is 8 or more",
    "Clamp the input to a range that the function can tell apart, such as -16..16.",
    micro="takes a zero for the lowest value",
    depends_on_values=True,
    when=lambda node: data(node).type is T.INT8 and data(node).scale >= 8,
)
row(
    "RELU6",
    "an output whose scale or zero point is not the input's",
    "Fuse the activation into the layer before it, or give both tensors the same parameters.",
    micro="does not rescale",
    when=_has_other_parameters,
)
row(
    "HARD_SWISH",
    "an 8-bit output whose scale is more than 512 times the input's",
    _RECALIBRATE,
    reference="is a step off",
    micro="is a step off",
    depends_on_values=True,
    when=lambda node: is_quantized(data(node)) and node.outputs[0].scale > 512 * data(node).scale,
)
row(
    "DEQUANTIZE QUANTIZE",
    "a scale for each channel",
    "Give the tensor one scale.",
    micro=GARBAGE,
    when=lambda node: any(map(is_per_channel, (*node.inputs, *node.outputs))),
)
row(
    "",
    "NaN or infinity among the values that are fed",
    litert="drops a NaN in a maximum or a minimum",
    xnnpack="can clamp it to a number, or drop it",
    micro="drops a NaN in a maximum or a minimum",
    ours="passes it on",
    depends_on_values=True,
)

"""What the quantisation schemes ask of weights, biases and accumulators."""

from collections.abc import Iterator

import numpy as np

from pytflite.commands.check.prepared_subgraph import Site, Survey
from pytflite.commands.check.rules.quantization import affine
from pytflite.commands.check.rules.rule import Faults, at, named, rule
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.tensor_types import QUANTIZED
from pytflite.kernels.linear.weighted_sums import Operands

# The positions of the input and the bias, and the weights' axis of output channels.
_LAYOUTS = {
    "CONV_2D": (0, 2, 0),
    "DEPTHWISE_CONV_2D": (0, 2, 3),
    "FULLY_CONNECTED": (0, 2, 0),
    "TRANSPOSE_CONV": (2, 3, 0),
}
_SCALE_TOLERANCE = 1e-3  # relative; far above the rounding of a float32 product
_WIDE_ACCUMULATOR_BITS = 48  # what the 64-bit rescaling has room for


def _integer_layers(survey: Survey) -> Iterator[tuple[Site, Operands]]:
    for site in survey.sites:
        if site.op in _LAYOUTS and site.outputs:
            x_at, bias_at, axis = _LAYOUTS[site.op]
            x, weights, bias = map(site.node.optional, (x_at, 1, bias_at))
            is_integer = x and weights and x.type in QUANTIZED and weights.dtype.kind in "iu"
            if x and weights and is_integer and survey.is_sound(weights) and axis < weights.ndim:
                yield site, Operands(x, weights, bias, site.outputs[0], axis)


@rule("missing-scale", "error", "Quantise every tensor of an integer layer.", fails_prepare=True)
def missing_scale(survey: Survey) -> Faults:
    for site, layer in _integer_layers(survey):
        for tensor in (layer.x, layer.weights, layer.output):
            has_scale = tensor.quantization or tensor.record.block_quantization
            if tensor.type in QUANTIZED and not has_scale and not tensor.record.unread_feature:
                yield at(site, tensor, f"{named(tensor)} is {tensor.type}, and has no scale")


@rule("weight-zero-point", "error", "Quantise the weights symmetrically.", fails_prepare=True)
def weight_zero_point(survey: Survey) -> Faults:
    for site, layer in _integer_layers(survey):
        weights, quantization = layer.weights, layer.weights.quantization
        if weights.type is T.UINT8 or not quantization or not quantization.zero_points.any():
            continue
        # A product of two activations is converted to this, and the runtimes honour its offset.
        if site.op == "FULLY_CONNECTED" and not weights.is_constant:
            continue
        point = quantization.zero_points[quantization.zero_points != 0][0]
        yield at(
            site, weights, f"the weights, {named(weights)}, have the zero point {point}, not 0"
        )


@rule("weight-range", "warning", "Quantise the weights to -127..127 (a narrow range).")
def weight_range(survey: Survey) -> Faults:
    for site, layer in _integer_layers(survey):
        weights = layer.weights
        is_int8 = layer.x.type is weights.type is T.INT8
        if is_int8 and weights.is_constant and weights.data.min(initial=0) == -128:
            message = (
                f"the weights, {named(weights)}, hold -128, on which fast kernels may overflow"
            )
            yield at(site, weights, message)


@rule("channel-axis", "error", "Give the weights a scale per output channel.", fails_prepare=True)
def channel_axis(survey: Survey) -> Faults:
    for site, layer in _integer_layers(survey):
        if _has_wrong_axis(layer) and (quantization := layer.weights.quantization):
            found = f"{named(layer.weights)} has scales along axis {quantization.axis}"
            yield at(site, layer.weights, f"{found}, not {layer.channel_axis}")


def _has_wrong_axis(layer: Operands) -> bool:
    found = layer.weights.quantization
    return found is not None and found.scales.size > 1 and found.axis != layer.channel_axis


@rule("bias-type", "error", "Quantise the bias to that type.", fails_prepare=True)
def bias_type(survey: Survey) -> Faults:
    for site, layer in _integer_layers(survey):
        allowed = (T.INT64, T.INT32) if layer.x.type is T.INT16 else (T.INT32,)
        is_widened = site.op == "TRANSPOSE_CONV" and layer.x.type is T.INT16  # by TFLite Micro
        if layer.bias and layer.bias.type not in (*allowed, *[T.INT16] * is_widened):
            found = f"the bias, {named(layer.bias)}, is {layer.bias.type}"
            yield at(site, layer.bias, f"{found}, and must be {' or '.join(map(str, allowed))}")


@rule("bias-zero-point", "error", "Quantise the bias with the zero point 0.", fails_prepare=True)
def bias_zero_point(survey: Survey) -> Faults:
    for site, layer in _integer_layers(survey):
        if (bias := layer.bias) and bias.quantization and bias.quantization.zero_points.any():
            yield at(site, bias, f"the bias, {named(bias)}, has a zero point that is not 0")


@rule("bias-scale", "error", "Quantise the bias with the input's scale times the weights'.")
def bias_scale(survey: Survey) -> Faults:
    for site, layer in _integer_layers(survey):
        x, bias = affine(survey, layer.x), layer.bias
        if not (x and bias and bias.quantization and layer.weights.quantization):
            continue
        found = bias.quantization.scales
        if not survey.is_sound(bias) or _has_wrong_axis(layer):
            continue
        if found.size in (1, layer.channels):
            found, wanted = np.broadcast_arrays(found, x.scale * layer.weight_scales())
            if (wrong := np.flatnonzero(abs(found / wanted - 1) > _SCALE_TOLERANCE)).size:
                first = wrong[0]
                where = f" in channel {first} ({wrong.size} differ)" if found.size > 1 else ""
                message = (
                    f"the bias, {named(bias)}, has the scale {found[first]:.7g}{where}, and is "
                    f"added as if it had {wanted[first]:.7g}"
                )
                yield at(site, bias, message)


@rule(
    "accumulator-overflow",
    "warning",
    "Widen the scale of a channel with tiny weights and a large bias, or split the layer.",
)
def accumulator_overflow(survey: Survey) -> Faults:
    for site, layer in _integer_layers(survey):
        x = affine(survey, layer.x)
        if not (x and site.is_prepared and layer.weights.is_constant and layer.weights.size):
            continue
        is_wide = layer.x.type is T.INT16 and not (layer.bias and layer.bias.type is T.INT32)
        bits = _WIDE_ACCUMULATOR_BITS if is_wide else 32
        if (worst := _worst_sum(layer, x.zero_point)) >= 2 ** (bits - 1):
            message = (
                f"for the worst input a sum reaches {worst:.3g}, which {bits} bits cannot hold"
            )
            yield at(site, layer.output, message)


def _worst_sum(layer: Operands, input_zero_point: int) -> float:
    """The sum's magnitude when each input is at whichever end of its range suits its weight."""
    weights = layer.weights.data.astype(np.int16)
    weights -= np.int16(np.clip(layer.weights.zero_point, -255, 255))
    others = tuple(axis for axis in range(weights.ndim) if axis != layer.channel_axis)
    positive = weights.clip(min=0).sum(others, np.float64)
    negative = weights.clip(max=0).sum(others, np.float64)
    limits = np.iinfo(layer.x.dtype)
    low, high = limits.min - input_zero_point, limits.max - input_zero_point
    ends = np.stack([positive * high + negative * low, positive * low + negative * high])
    if layer.bias and layer.bias.is_constant and layer.bias.size == layer.channels:
        ends += layer.bias.data.ravel()
    return float(np.abs(ends).max())

"""What the quantisation schemes ask of weights, biases and accumulators."""

from collections.abc import Iterator

import numpy as np

from pytflite.commands.check.checked_subgraph import CheckedNode, CheckedSubgraph
from pytflite.commands.check.rules.rule import Faults, at, named, rule
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.tensor_types import QUANTIZED
from pytflite.kernels.linear.weighted_sums import Operands
from pytflite.kernels.quantization_spec import INT8_WEIGHT_LIMIT, IntegerLayer
from pytflite.micro.operators import extra_bias_types

_SCALE_TOLERANCE = 1e-3  # relative; far above the rounding of a float32 product


def _integer_layers(
    subgraph: CheckedSubgraph,
) -> Iterator[tuple[CheckedNode, IntegerLayer, Operands]]:
    for node in subgraph.nodes:
        if spec := node.constraints.layer:
            x, weights, output = (subgraph.tensors[i] for i in (spec.x, spec.weights, spec.output))
            bias = None if spec.bias is None else subgraph.tensors[spec.bias]
            if subgraph.is_sound(weights) and spec.channel_axis < weights.ndim:
                yield node, spec, Operands(x, weights, bias, output, spec.channel_axis)


@rule("missing-scale", "error", "Quantise every tensor of an integer layer.", fails_prepare=True)
def missing_scale(subgraph: CheckedSubgraph) -> Faults:
    for node, _, layer in _integer_layers(subgraph):
        for tensor in (layer.x, layer.weights, layer.output):
            has_scale = tensor.quantization or tensor.record.block_quantization
            if tensor.type in QUANTIZED and not has_scale and not tensor.record.unread_feature:
                yield at(node, tensor, f"{named(tensor)} is {tensor.type}, and has no scale")


@rule("weight-zero-point", "error", "Quantise the weights symmetrically.", fails_prepare=True)
def weight_zero_point(subgraph: CheckedSubgraph) -> Faults:
    for node, _, layer in _integer_layers(subgraph):
        weights, quantization = layer.weights, layer.weights.quantization
        if weights.type is T.UINT8 or not quantization or not quantization.zero_points.any():
            continue
        # Converters make a dense layer of a product of two activations, which have zero points.
        if node.declared.reads_weight_zero_point and not weights.is_constant:
            continue
        point = quantization.zero_points[quantization.zero_points != 0][0]
        yield at(
            node, weights, f"the weights, {named(weights)}, have the zero point {point}, not 0"
        )


@rule("weight-range", "warning", "Quantise the weights to -127..127 (a narrow range).")
def weight_range(subgraph: CheckedSubgraph) -> Faults:
    for node, _, layer in _integer_layers(subgraph):
        weights = layer.weights
        is_int8 = layer.x.type is weights.type is T.INT8
        if is_int8 and weights.is_constant and weights.data.min(initial=0) < -INT8_WEIGHT_LIMIT:
            message = (
                f"the weights, {named(weights)}, hold -128, on which fast kernels may overflow"
            )
            yield at(node, weights, message)


@rule("channel-axis", "error", "Give the weights a scale per output channel.", fails_prepare=True)
def channel_axis(subgraph: CheckedSubgraph) -> Faults:
    for node, _, layer in _integer_layers(subgraph):
        if _has_wrong_axis(layer) and (quantization := layer.weights.quantization):
            found = f"{named(layer.weights)} has scales along axis {quantization.axis}"
            yield at(node, layer.weights, f"{found}, not {layer.channel_axis}")


def _has_wrong_axis(layer: Operands) -> bool:
    found = layer.weights.quantization
    return found is not None and found.scales.size > 1 and found.axis != layer.channel_axis


@rule("bias-type", "error", "Quantise the bias to that type.", fails_prepare=True)
def bias_type(subgraph: CheckedSubgraph) -> Faults:
    for node, spec, layer in _integer_layers(subgraph):
        allowed = spec.bias_types
        if layer.bias and layer.bias.type not in (*allowed, *extra_bias_types(node)):
            found = f"the bias, {named(layer.bias)}, is {layer.bias.type}"
            yield at(node, layer.bias, f"{found}, and must be {' or '.join(map(str, allowed))}")


@rule("bias-zero-point", "error", "Quantise the bias with the zero point 0.", fails_prepare=True)
def bias_zero_point(subgraph: CheckedSubgraph) -> Faults:
    for node, _, layer in _integer_layers(subgraph):
        if (bias := layer.bias) and bias.quantization and bias.quantization.zero_points.any():
            yield at(node, bias, f"the bias, {named(bias)}, has a zero point that is not 0")


@rule("bias-scale", "error", "Quantise the bias with the input's scale times the weights'.")
def bias_scale(subgraph: CheckedSubgraph) -> Faults:
    for node, _, layer in _integer_layers(subgraph):
        x, bias = subgraph.affine(layer.x), layer.bias
        if not (x and bias and bias.quantization and layer.weights.quantization):
            continue
        found = bias.quantization.scales
        if not subgraph.is_sound(bias) or _has_wrong_axis(layer):
            continue
        if found.size in (1, layer.channels):
            found, wanted = np.broadcast_arrays(found, x.scale * layer.weight_scales())
            is_wrong = abs(found / wanted - 1) > _SCALE_TOLERANCE
            if bias.is_constant and bias.size == layer.channels:  # zero is zero on any scale
                is_used = bias.data.ravel() != 0
                is_wrong &= is_used if found.size > 1 else is_used.any()
            if (wrong := np.flatnonzero(is_wrong)).size:
                first = wrong[0]
                where = f" in channel {first} ({wrong.size} differ)" if found.size > 1 else ""
                message = (
                    f"the bias, {named(bias)}, has the scale {found[first]:.7g}{where}, and is "
                    f"added as if it had {wanted[first]:.7g}"
                )
                yield at(node, bias, message)


@rule(
    "accumulator-overflow",
    "warning",
    "Widen the scale of a channel with tiny weights and a large bias, or split the layer.",
)
def accumulator_overflow(subgraph: CheckedSubgraph) -> Faults:
    for node, spec, layer in _integer_layers(subgraph):
        x = subgraph.affine(layer.x)
        if not (x and node.is_prepared and layer.weights.is_constant and layer.weights.size):
            continue
        bits = spec.accumulator_bits
        if (worst := _worst_sum(layer, x.zero_point)) >= 2 ** (bits - 1):
            message = (
                f"for the worst input a sum reaches {worst:.3g}, which {bits} bits cannot hold"
            )
            yield at(node, layer.output, message)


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

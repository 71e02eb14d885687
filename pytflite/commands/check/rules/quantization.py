"""What the int8 and int16x8 quantisation schemes ask of activations."""

from collections.abc import Iterator

import numpy as np

from pytflite.commands.check.checked_subgraph import CheckedSubgraph, unusable_scales
from pytflite.commands.check.rules.rule import RECONVERT, Fault, Faults, at, named, rule
from pytflite.kernels.base.tensor_types import QUANTIZED
from pytflite.runtime.declarations import Affine
from pytflite.runtime.tensor import Tensor


def _worst_error_in_steps(tensor: Tensor, meant: Affine, read_as: Affine) -> float:
    """The worst error, in steps, from reading the tensor's integers with other parameters."""
    limits = np.iinfo(tensor.dtype)
    ends = np.array([limits.min, limits.max])
    right = (ends - meant.zero_point) * (meant.scale / read_as.scale) + read_as.zero_point
    return float(np.abs(right - ends).max())


@rule("scale", "error", "Calibrate on data that is finite and varies, and convert again.")
def scale(subgraph: CheckedSubgraph) -> Faults:
    for tensor in subgraph.tensors:
        positions, node = unusable_scales(tensor), subgraph.node_of(tensor)
        if positions.size and tensor.quantization and node:
            scales = tensor.quantization.scales
            where = f" in channel {positions[0]}" if scales.size > 1 else ""
            found = f"{named(tensor)} has the scale {scales[positions[0]]}{where}"
            yield at(node, tensor, f"{found}, which must be positive and finite")


@rule("zero-point-range", "error", RECONVERT, fails_prepare=True)
def zero_point_range(subgraph: CheckedSubgraph) -> Faults:
    for tensor in subgraph.tensors:
        if tensor.type in QUANTIZED and tensor.quantization and (node := subgraph.node_of(tensor)):
            limits, points = np.iinfo(tensor.dtype), tensor.quantization.zero_points
            if (outside := points[(points < limits.min) | (points > limits.max)]).size:
                found = f"{named(tensor)} has the zero point {outside[0]}"
                allowed = f"{tensor.type} is {limits.min} to {limits.max}"
                yield at(node, tensor, f"{found}, and {allowed}")


@rule("int16-zero-point", "error", "Quantise int16 activations symmetrically.", fails_prepare=True)
def int16_zero_point(subgraph: CheckedSubgraph) -> Faults:
    for node in subgraph.nodes:
        for tensor in (subgraph.tensors[index] for index in node.constraints.symmetric):
            if (found := subgraph.affine(tensor)) and found.zero_point:
                message = f"{named(tensor)} is int16 with the zero point {found.zero_point}, not 0"
                yield at(node, tensor, message)


@rule("per-channel-activation", "error", "Give the tensor one scale.", fails_prepare=True)
def per_channel_activation(subgraph: CheckedSubgraph) -> Faults:
    for tensor, node in subgraph.writer.items():
        count = tensor.quantization.scales.size if tensor.quantization else 0
        # Weights keep their scales through conversions and through operators that only move them.
        makes_weights = node.declared.only_converts or tensor.is_constant
        if count > 1 and tensor.type in QUANTIZED and not makes_weights:
            yield at(node, tensor, f"{named(tensor)} is an activation, and has {count} scales")


@rule(
    "same-parameters",
    "error",
    "Give the input and output the same parameters, with a QUANTIZE before or after if need be.",
    fails_prepare=True,
)
def same_parameters(subgraph: CheckedSubgraph) -> Faults:
    return (fault for steps, fault in _changed_parameters(subgraph) if steps > 1)


@rule("nearly-same-parameters", "warning", "Make the parameters equal: some runtimes insist.")
def nearly_same_parameters(subgraph: CheckedSubgraph) -> Faults:
    return (fault for steps, fault in _changed_parameters(subgraph) if steps <= 1)


def _changed_parameters(subgraph: CheckedSubgraph) -> Iterator[tuple[float, Fault]]:
    for node in subgraph.nodes:
        for pair in node.constraints.same_parameters:
            x, output = (subgraph.tensors[index] for index in pair)
            before, after = subgraph.affine(x), subgraph.affine(output)
            if before and after and before != after:
                steps = _worst_error_in_steps(x, before, after)
                message = (
                    f"it does not rescale, but reads tensor {x.index} with {before} and writes "
                    f"tensor {output.index} with {after}: up to {steps:.3g} steps off"
                )
                yield steps, at(node, output, message)


@rule("fixed-parameters", "error", "Give the output the fixed parameters.", fails_prepare=True)
def fixed_parameters(subgraph: CheckedSubgraph) -> Faults:
    for node in subgraph.nodes:
        for index, fixed in node.constraints.fixed_parameters.items():
            output = subgraph.tensors[index]
            if (found := subgraph.affine(output)) and _differ(found, fixed):
                yield at(node, output, f"{named(output)} has {found}, and must have {fixed}")


def _differ(found: Affine, fixed: Affine) -> bool:
    """Old converters wrote 1/255 for 1/256, which is one step at the top of the range."""
    return found.zero_point != fixed.zero_point or abs(found.scale / fixed.scale - 1) > 1 / 250

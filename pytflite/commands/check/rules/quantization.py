"""What the int8 and int16x8 quantisation schemes ask of activations."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pytflite.commands.check.prepared_subgraph import Site, Survey, unusable_scales
from pytflite.commands.check.rules.rule import RECONVERT, Faults, at, named, rule
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.tensor_types import QUANTIZED
from pytflite.runtime.tensor import Tensor

# Operators that work on the stored integers, and which of their inputs hold those.
_FIRST, _SECOND, _ALL = slice(0, 1), slice(1, 2), slice(None)
_KEEPS_PARAMETERS = {
    **dict.fromkeys(
        """AVERAGE_POOL_2D BATCH_TO_SPACE_ND BROADCAST_TO DEPTH_TO_SPACE EXPAND_DIMS GATHER
        GATHER_ND MAX_POOL_2D MIRROR_PAD PAD REDUCE_MAX REDUCE_MIN RESHAPE RESIZE_BILINEAR
        RESIZE_NEAREST_NEIGHBOR REVERSE_V2 SLICE SPACE_TO_BATCH_ND SPACE_TO_DEPTH SPLIT_V SQUEEZE
        STRIDED_SLICE TILE TRANSPOSE UNPACK""".split(),  # noqa: SIM905
        _FIRST,
    ),
    **dict.fromkeys(["CONCATENATION", "MAXIMUM", "MINIMUM", "PACK"], _ALL),
    **dict.fromkeys(["SELECT", "SELECT_V2"], slice(1, 3)),
    "PADV2": slice(0, 3, 2),
    "SPLIT": _SECOND,
}


class Affine(NamedTuple):
    scale: float
    zero_point: int

    def __str__(self) -> str:
        return f"the scale {self.scale:.7g} and zero point {self.zero_point}"


_FIXED_OUTPUTS = {
    ("L2_NORMALIZATION", T.INT8): Affine(1 / 128, 0),
    ("L2_NORMALIZATION", T.UINT8): Affine(1 / 128, 128),
    ("LOG_SOFTMAX", T.INT8): Affine(1 / 16, 127),
    ("LOG_SOFTMAX", T.UINT8): Affine(1 / 16, 255),
    ("LOGISTIC", T.INT8): Affine(1 / 256, -128),
    ("LOGISTIC", T.UINT8): Affine(1 / 256, 0),
    ("LOGISTIC", T.INT16): Affine(1 / 32768, 0),
    ("SOFTMAX", T.INT8): Affine(1 / 256, -128),
    ("SOFTMAX", T.UINT8): Affine(1 / 256, 0),
    ("SOFTMAX", T.INT16): Affine(1 / 32768, 0),
    ("TANH", T.INT8): Affine(1 / 128, 0),
    ("TANH", T.INT16): Affine(1 / 32768, 0),
}
_SOFTMAX_8_TO_16_BITS = Affine(1 / 65536, -32768)
_NEEDS_SYMMETRIC_INT16 = {
    *("ADD", "CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "LOGISTIC", "MUL", "SUB", "TANH"),
    *("BATCH_MATMUL", "TRANSPOSE_CONV"),
}


def affine(survey: Survey, tensor: Tensor) -> Affine | None:
    """The parameters of a sound activation that is quantised as a whole."""
    if tensor.type not in QUANTIZED or not tensor.quantization or not survey.is_sound(tensor):
        return None
    return Affine(tensor.scale, tensor.zero_point) if tensor.quantization.scales.size == 1 else None


def kept_inputs(site: Site) -> list[Tensor]:
    """The inputs whose stored integers reach the outputs unscaled."""
    return site.node.inputs[_KEEPS_PARAMETERS.get(site.op, slice(0))]


def _steps_astray(tensor: Tensor, meant: Affine, read_as: Affine) -> float:
    """The worst error, in steps, from reading the tensor's integers with other parameters."""
    limits = np.iinfo(tensor.dtype)
    ends = np.array([limits.min, limits.max])
    right = (ends - meant.zero_point) * (meant.scale / read_as.scale) + read_as.zero_point
    return float(np.abs(right - ends).max())


@rule("scale", "error", "Calibrate on data that is finite and varies, and convert again.")
def scale(survey: Survey) -> Faults:
    for tensor in survey.tensors:
        positions, site = unusable_scales(tensor), survey.site_of(tensor)
        if positions.size and tensor.quantization and site:
            scales = tensor.quantization.scales
            where = f" in channel {positions[0]}" if scales.size > 1 else ""
            found = f"{named(tensor)} has the scale {scales[positions[0]]}{where}"
            yield at(site, tensor, f"{found}, which must be positive and finite")


@rule("zero-point-range", "error", RECONVERT, fails_prepare=True)
def zero_point_range(survey: Survey) -> Faults:
    for tensor in survey.tensors:
        if tensor.type in QUANTIZED and tensor.quantization and (site := survey.site_of(tensor)):
            limits, points = np.iinfo(tensor.dtype), tensor.quantization.zero_points
            if (outside := points[(points < limits.min) | (points > limits.max)]).size:
                found = f"{named(tensor)} has the zero point {outside[0]}"
                yield at(
                    site, tensor, f"{found}, and {tensor.type} is {limits.min} to {limits.max}"
                )


@rule("int16-zero-point", "error", "Quantise int16 activations symmetrically.", fails_prepare=True)
def int16_zero_point(survey: Survey) -> Faults:
    for site in survey.sites:
        for tensor in (*site.inputs, *site.outputs) if site.op in _NEEDS_SYMMETRIC_INT16 else ():
            found = affine(survey, tensor)
            if tensor.type is T.INT16 and found and found.zero_point:
                message = f"{named(tensor)} is int16 with the zero point {found.zero_point}, not 0"
                yield at(site, tensor, message)


@rule("per-channel-activation", "error", "Give the tensor one scale.", fails_prepare=True)
def per_channel_activation(survey: Survey) -> Faults:
    for tensor, site in survey.writer.items():
        count = tensor.quantization.scales.size if tensor.quantization else 0
        # Weights keep their scales through QUANTIZE, DENSIFY and operators that only move them.
        makes_weights = site.op in ("QUANTIZE", "DENSIFY") or tensor.is_constant
        if count > 1 and tensor.type in QUANTIZED and not makes_weights:
            yield at(site, tensor, f"{named(tensor)} is an activation, and has {count} scales")


@rule(
    "same-parameters",
    "error",
    "Give the input and output the same parameters, with a QUANTIZE before or after if need be.",
    fails_prepare=True,
)
def same_parameters(survey: Survey) -> Faults:
    for site, output, steps, message in _changed_parameters(survey):
        if steps > 1:
            yield at(site, output, message)


@rule("nearly-same-parameters", "warning", "Make the parameters equal: some runtimes insist.")
def nearly_same_parameters(survey: Survey) -> Faults:
    for site, output, steps, message in _changed_parameters(survey):
        if steps <= 1:
            yield at(site, output, message)


def _changed_parameters(survey: Survey) -> Iterator[tuple[Site, Tensor, float, str]]:
    for site in survey.sites:
        for output in site.outputs:
            if site.op == "CONCATENATION" and output.type is T.UINT8:  # which does rescale
                continue
            for x in kept_inputs(site):
                before, after = affine(survey, x), affine(survey, output)
                if before and after and before != after and x.type is output.type:
                    steps = _steps_astray(x, before, after)
                    message = (
                        f"it does not rescale, but reads tensor {x.index} with {before} and writes "
                        f"tensor {output.index} with {after}: up to {steps:.3g} steps off"
                    )
                    yield site, output, steps, message


@rule("fixed-parameters", "error", "Give the output the fixed parameters.", fails_prepare=True)
def fixed_parameters(survey: Survey) -> Faults:
    for site in survey.sites:
        for x, output in zip(site.inputs[:1], site.outputs, strict=False):
            found, fixed = affine(survey, output), _FIXED_OUTPUTS.get((site.op, output.type))
            if site.op == "SOFTMAX" and output.type is T.INT16 and x.type is not T.INT16:
                fixed = _SOFTMAX_8_TO_16_BITS
            if found and fixed and _differ(found, fixed):
                yield at(site, output, f"{named(output)} has {found}, and must have {fixed}")


def _differ(found: Affine, fixed: Affine) -> bool:
    """Old converters wrote 1/255 for 1/256, which is one step at the top of the range."""
    return found.zero_point != fixed.zero_point or abs(found.scale / fixed.scale - 1) > 1 / 250

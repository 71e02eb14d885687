"""Conversions that are valid, and that cost accuracy or speed."""

from collections.abc import Iterable, Mapping
from itertools import product
from typing import NamedTuple

import numpy as np

from pytflite.commands.check.prepared_subgraph import Site, Survey
from pytflite.commands.check.rules.quantization import affine, kept_inputs
from pytflite.commands.check.rules.rule import Faults, at, named, rule
from pytflite.kernels.base.tensor_types import QUANTIZED
from pytflite.runtime.tensor import Tensor

_FEW_LEVELS = 8
_RANGE_RATIO = 16
_VANISHING_SCALE = 1e-20
_BOUNDED_OPS = {"LOGISTIC": (0, 1), "RELU6": (0, 6), "SOFTMAX": (0, 1), "TANH": (-1, 1)}


@rule(
    "float-island",
    "warning",
    "Replace these operators with ones that have integer kernels, or accept the float detour.",
)
def float_island(survey: Survey) -> Faults:
    requantized = _floats_that_reach_quantize(survey)
    start_of: dict[Tensor, Site] = {}
    islands: dict[Site, list[Site]] = {}
    for site in survey.sites:
        outputs = requantized.intersection(site.outputs)
        starts = [start_of[tensor] for tensor in site.inputs if tensor in start_of]
        if site.op == "DEQUANTIZE" and any(map(_is_quantized_activation, site.inputs)):
            start_of |= dict.fromkeys(outputs, site)
        elif starts and outputs:
            start_of |= dict.fromkeys(outputs, starts[0])
            islands.setdefault(starts[0], []).append(site)
    for start, sites in islands.items():
        ops = ", ".join(dict.fromkeys(site.op for site in sites))
        count = f"{len(sites)} nodes run" if len(sites) > 1 else "this node runs"
        where = f"between the DEQUANTIZE at node {start.index} and a QUANTIZE"
        yield at(sites[0], None, f"{count} in float {where}: {ops}")


def _is_quantized_activation(tensor: Tensor) -> bool:
    return tensor.type in QUANTIZED and not tensor.is_constant and not tensor.record.data


def _floats_that_reach_quantize(survey: Survey) -> set[Tensor]:
    found: set[Tensor] = set()
    for site in reversed(survey.sites):
        if site.op == "QUANTIZE" or found.intersection(site.outputs):
            found.update(tensor for tensor in site.inputs if tensor.dtype.kind == "f")
    return found


@rule("needless-conversion", "warning", "Remove the pair, or leave one QUANTIZE that rescales.")
def needless_conversion(survey: Survey) -> Faults:
    for site in survey.sites:
        for tensor in site.inputs[:1]:
            before = survey.writer.get(tensor)
            if before and {before.op, site.op} == {"QUANTIZE", "DEQUANTIZE"}:
                is_round_trip = [t.type for t in before.inputs] == [t.type for t in site.outputs]
                has_other_use = len(survey.readers[tensor]) > 1
                if is_round_trip and not (has_other_use or tensor.index in survey.record.outputs):
                    yield at(site, tensor, f"it undoes the {before.op} at node {before.index}")


@rule(
    "empty-range",
    "warning",
    "Calibrate on data that reaches this tensor, or prune the branch.",
    fails_prepare=True,
)
def empty_range(survey: Survey) -> Faults:
    """Native runtimes write arbitrary integers there, which do no harm as they all stand for 0."""
    for tensor, site in survey.writer.items():
        if (found := affine(survey, tensor)) and found.scale < _VANISHING_SCALE:
            message = f"{named(tensor)} has the scale {found.scale:.3g}, so it can hold only zeros"
            refusal = f", and pytflite refuses the node: {site.refusal}" if site.refusal else ""
            yield at(site, tensor, message + refusal)


class _Range(NamedTuple):
    low: float
    high: float

    @property
    def width(self) -> float:
        return self.high - self.low

    def __str__(self) -> str:
        return f"{self.low:.3g}..{self.high:.3g}"


@rule(
    "concatenation-ranges",
    "warning",
    "Make the parts separate outputs, or bring them to like ranges before they are joined.",
)
def concatenation_ranges(survey: Survey) -> Faults:
    ranges = _real_ranges(survey)
    for site in survey.sites:
        if site.op != "CONCATENATION" or not site.outputs:
            continue
        joined = affine(survey, site.outputs[0])
        parts = [tensor for tensor in site.inputs if tensor in ranges and not tensor.is_constant]
        if not (joined and parts):
            continue
        narrow, *_, wide = sorted(parts * 2, key=lambda tensor: ranges[tensor].width)
        levels = ranges[narrow].width / joined.scale
        if levels < _FEW_LEVELS and ranges[wide].width > _RANGE_RATIO * ranges[narrow].width:
            message = (
                f"{named(narrow)} spans {ranges[narrow]} and tensor {wide.index} spans "
                f"{ranges[wide]}: their shared scale leaves the first {levels:.2g} steps"
            )
            yield at(site, narrow, message)


def _real_ranges(survey: Survey) -> dict[Tensor, _Range]:
    """Bounds on the real values of each quantised tensor, and of floats where they are known.

    Converters give a concatenation's inputs its own scale, so their parameters hide how little of
    the range they use. The nodes that write them can still tell.
    """
    ranges = {}
    for tensor in survey.tensors:
        if found := affine(survey, tensor):
            limits = np.iinfo(tensor.dtype)
            ends = (found.scale * (end - found.zero_point) for end in (limits.min, limits.max))
            ranges[tensor] = _Range(*ends)
    for site in survey.sites:
        if bound := _bound_on_outputs(site, ranges):
            for output in site.outputs:
                low, high = np.clip(bound, *ranges.get(output, bound)).tolist()
                ranges[output] = _Range(low, high)
    return ranges


def _bound_on_outputs(site: Site, ranges: Mapping[Tensor, _Range]) -> _Range | None:
    if site.op in _BOUNDED_OPS:
        return _Range(*_BOUNDED_OPS[site.op])
    sources = site.inputs if site.op in ("DEQUANTIZE", "MUL", "QUANTIZE") else kept_inputs(site)
    if not sources or not all(tensor in ranges for tensor in sources):
        return None
    if site.op == "MUL":
        return _span(a * b for a, b in product(ranges[sources[0]], ranges[sources[-1]]))
    return _span(end for tensor in sources for end in ranges[tensor])


def _span(values: Iterable[float]) -> _Range:
    ordered = sorted(values)
    return _Range(ordered[0], ordered[-1])

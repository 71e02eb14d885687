"""Conversions that are valid, and that cost accuracy or speed."""

from collections.abc import Iterable, Mapping
from itertools import product
from typing import NamedTuple

import numpy as np

from pytflite.commands.check.checked_subgraph import CheckedNode, CheckedSubgraph
from pytflite.commands.check.rules.rule import Faults, at, named, rule
from pytflite.kernels.base.tensor_types import QUANTIZED
from pytflite.kernels.quantization_spec import same_scale_inputs
from pytflite.runtime.tensor import Tensor

_FEW_LEVELS = 8
_RANGE_RATIO = 16
_VANISHING_SCALE = 1e-20


@rule(
    "float-island",
    "warning",
    "Replace these operators with ones that have integer kernels, or accept the float detour.",
)
def float_island(subgraph: CheckedSubgraph) -> Faults:
    requantized = _floats_that_reach_quantize(subgraph)
    start_of: dict[Tensor, CheckedNode] = {}
    islands: dict[CheckedNode, list[CheckedNode]] = {}
    for node in subgraph.nodes:
        outputs = requantized.intersection(node.outputs)
        starts = [start_of[tensor] for tensor in node.present_inputs if tensor in start_of]
        if node.op == "DEQUANTIZE" and any(map(_is_quantized_activation, node.present_inputs)):
            start_of |= dict.fromkeys(outputs, node)
        elif starts and outputs:
            start_of |= dict.fromkeys(outputs, starts[0])
            islands.setdefault(starts[0], []).append(node)
    for start, nodes in islands.items():
        ops = ", ".join(dict.fromkeys(node.op for node in nodes))
        count = f"{len(nodes)} nodes run" if len(nodes) > 1 else "this node runs"
        where = f"between the DEQUANTIZE at node {start.index} and a QUANTIZE"
        yield at(nodes[0], None, f"{count} in float {where}: {ops}")


def _is_quantized_activation(tensor: Tensor) -> bool:
    return tensor.type in QUANTIZED and not tensor.is_constant and not tensor.record.data


def _floats_that_reach_quantize(subgraph: CheckedSubgraph) -> set[Tensor]:
    found: set[Tensor] = set()
    for node in reversed(subgraph.nodes):
        if node.op == "QUANTIZE" or found.intersection(node.outputs):
            found.update(tensor for tensor in node.present_inputs if tensor.dtype.kind == "f")
    return found


@rule("needless-conversion", "warning", "Remove the pair, or leave one QUANTIZE that rescales.")
def needless_conversion(subgraph: CheckedSubgraph) -> Faults:
    for node in subgraph.nodes:
        for tensor in node.present_inputs[:1]:
            before = subgraph.writer.get(tensor)
            if before and {before.op, node.op} == {"QUANTIZE", "DEQUANTIZE"}:
                is_round_trip = [t.type for t in before.present_inputs] == [
                    t.type for t in node.outputs
                ]
                has_other_use = len(subgraph.readers[tensor]) > 1
                if is_round_trip and not (has_other_use or tensor.index in subgraph.record.outputs):
                    yield at(node, tensor, f"it undoes the {before.op} at node {before.index}")


@rule(
    "empty-range",
    "warning",
    "Calibrate on data that reaches this tensor, or prune the branch.",
    fails_prepare=True,
)
def empty_range(subgraph: CheckedSubgraph) -> Faults:
    """Only a warning: whatever integers a runtime writes there, they all stand for about 0."""
    for tensor, node in subgraph.writer.items():
        if (found := subgraph.affine(tensor)) and found.scale < _VANISHING_SCALE:
            message = f"{named(tensor)} has the scale {found.scale:.3g}, so it can hold only zeros"
            refusal = f", and pytflite refuses the node: {node.refusal}" if node.refusal else ""
            yield at(node, tensor, message + refusal)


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
def concatenation_ranges(subgraph: CheckedSubgraph) -> Faults:
    ranges = _real_ranges(subgraph)
    for node in subgraph.nodes:
        if node.op != "CONCATENATION" or not node.outputs:
            continue
        joined = subgraph.affine(node.outputs[0])
        parts = [
            tensor for tensor in node.present_inputs if tensor in ranges and not tensor.is_constant
        ]
        if not (joined and parts):
            continue
        narrow, *_, wide = sorted(parts * 2, key=lambda tensor: ranges[tensor].width)
        levels = ranges[narrow].width / joined.scale
        if levels < _FEW_LEVELS and ranges[wide].width > _RANGE_RATIO * ranges[narrow].width:
            message = (
                f"{named(narrow)} spans {ranges[narrow]} and tensor {wide.index} spans "
                f"{ranges[wide]}: their shared scale leaves the first {levels:.2g} steps"
            )
            yield at(node, narrow, message)


def _real_ranges(subgraph: CheckedSubgraph) -> dict[Tensor, _Range]:
    """Bounds on the real values of each quantised tensor, and of floats where they are known.

    Converters give a concatenation's inputs its own scale, so their parameters hide how little of
    the range they use. The nodes that write them can still tell.
    """
    ranges = {}
    for tensor in subgraph.tensors:
        if found := subgraph.affine(tensor):
            limits = np.iinfo(tensor.dtype)
            ends = (found.scale * (end - found.zero_point) for end in (limits.min, limits.max))
            ranges[tensor] = _Range(*ends)
    for node in subgraph.nodes:
        if bound := _bound_on_outputs(node, ranges):
            for output in node.outputs:
                low, high = np.clip(bound, *ranges.get(output, bound)).tolist()
                ranges[output] = _Range(low, high)
    return ranges


def _bound_on_outputs(node: CheckedNode, ranges: Mapping[Tensor, _Range]) -> _Range | None:
    if node.declared.output_range:
        return _Range(*node.declared.output_range)
    sources = [node.tensors[index] for index in same_scale_inputs(node.record)]
    if node.declared.only_converts or node.op == "MUL":
        sources = node.present_inputs
    if not sources or not all(tensor in ranges for tensor in sources):
        return None
    if node.op == "MUL":
        return _span(a * b for a, b in product(ranges[sources[0]], ranges[sources[-1]]))
    return _span(end for tensor in sources for end in ranges[tensor])


def _span(values: Iterable[float]) -> _Range:
    ordered = sorted(values)
    return _Range(ordered[0], ordered[-1])

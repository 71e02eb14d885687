"""Conversions that are valid, and that cost accuracy or speed."""

from pytflite.commands.check.checked_subgraph import CheckedNode, CheckedSubgraph
from pytflite.commands.check.real_ranges import real_ranges
from pytflite.commands.check.rules.rule import Faults, at, named, rule
from pytflite.kernels.base.tensor_types import QUANTIZED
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


@rule("empty-range", "warning", "Calibrate on data that reaches this tensor, or prune the branch.")
def empty_range(subgraph: CheckedSubgraph) -> Faults:
    """Only a warning: whatever integers a runtime writes there, they all stand for about 0."""
    for tensor, node in subgraph.writer.items():
        if (found := subgraph.affine(tensor)) and found.scale < _VANISHING_SCALE:
            message = f"{named(tensor)} has the scale {found.scale:.3g}, so it can hold only zeros"
            yield at(node, tensor, message)


@rule(
    "concatenation-ranges",
    "warning",
    "Make the parts separate outputs, or bring them to like ranges before they are joined.",
)
def concatenation_ranges(subgraph: CheckedSubgraph) -> Faults:
    ranges = real_ranges(subgraph)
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

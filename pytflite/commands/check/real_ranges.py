"""Bounds on the real values that a subgraph's tensors can hold."""

from collections.abc import Iterable, Mapping
from itertools import product
from typing import NamedTuple

import numpy as np

from pytflite.commands.check.checked_subgraph import CheckedNode, CheckedSubgraph
from pytflite.kernels.quantization_spec import same_scale_inputs
from pytflite.runtime.tensor import Tensor


class Range(NamedTuple):
    low: float
    high: float

    @property
    def width(self) -> float:
        return self.high - self.low

    def __str__(self) -> str:
        return f"{self.low:.3g}..{self.high:.3g}"


def real_ranges(subgraph: CheckedSubgraph) -> dict[Tensor, Range]:
    """Bounds on the real values of each quantised tensor, and of floats where they are known.

    Converters give a concatenation's inputs its own scale, so their parameters hide how little of
    the range they use. The nodes that write them can still tell.
    """
    ranges = {}
    for tensor in subgraph.tensors:
        if found := subgraph.affine(tensor):
            limits = np.iinfo(tensor.dtype)
            ends = (found.scale * (end - found.zero_point) for end in (limits.min, limits.max))
            ranges[tensor] = Range(*ends)
    for node in subgraph.nodes:
        if bound := _bound_on_outputs(node, ranges):
            for output in node.outputs:
                low, high = np.clip(bound, *ranges.get(output, bound)).tolist()
                ranges[output] = Range(low, high)
    return ranges


def _bound_on_outputs(node: CheckedNode, ranges: Mapping[Tensor, Range]) -> Range | None:
    if node.declared.output_range:
        return Range(*node.declared.output_range)
    sources = [node.tensors[index] for index in same_scale_inputs(node.record)]
    if node.declared.only_converts or node.op == "MUL":
        sources = node.present_inputs
    if not sources or not all(tensor in ranges for tensor in sources):
        return None
    if node.op == "MUL":
        return _span(a * b for a, b in product(ranges[sources[0]], ranges[sources[-1]]))
    return _span(end for tensor in sources for end in ranges[tensor])


def _span(values: Iterable[float]) -> Range:
    ordered = sorted(values)
    return Range(ordered[0], ordered[-1])

"""Refuses calls between subgraphs that would never end, or would overflow the stack."""

import sys
from collections.abc import Collection, Mapping
from graphlib import CycleError, TopologicalSorter

from pytflite.errors import LimitError, ModelError
from pytflite.limits import Limits, refusal

_FRAMES_PER_LEVEL = 12  # with room for the caller's own


def require_bounded_calls(callees: Mapping[int, Collection[int]], limits: Limits) -> None:
    """`callees` says which subgraphs each subgraph calls."""
    try:
        innermost_first = list(TopologicalSorter(callees).static_order())
    except CycleError as error:
        cycle = error.args[1][::-1]
        raise ModelError(
            f"subgraph {cycle[0]} calls itself ({' -> '.join(map(str, cycle))}), "
            "and a subgraph has memory for only one call at a time"
        ) from None
    depths: dict[int, int] = {}
    for index in innermost_first:
        depths[index] = max((depths[callee] + 1 for callee in callees.get(index, ())), default=0)
    if (deepest := max(depths.values())) > limits.depth:
        raise refusal(limits, "depth", f"subgraphs are nested {deepest} deep")
    if (frames := deepest * _FRAMES_PER_LEVEL) > sys.getrecursionlimit():
        raise LimitError(f"nesting {deepest} deep needs sys.setrecursionlimit({frames})")

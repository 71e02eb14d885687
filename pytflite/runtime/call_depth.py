"""Refuses calls between subgraphs that would never end, or would overflow the stack."""

import sys
from collections.abc import Collection, Mapping

from pytflite.errors import LimitError
from pytflite.format.topology import call_order
from pytflite.limits import Limits, refusal

_FRAMES_PER_LEVEL = 12  # with room for the caller's own


def require_bounded_calls(callees: Mapping[int, Collection[int]], limits: Limits) -> None:
    """`callees` says which subgraphs each subgraph calls."""
    depths: dict[int, int] = {}
    for index in call_order(callees):
        depths[index] = max((depths[callee] + 1 for callee in callees.get(index, ())), default=0)
    if (deepest := max(depths.values())) > limits.depth:
        raise refusal(limits, "depth", f"subgraphs are nested {deepest} deep")
    if (frames := deepest * _FRAMES_PER_LEVEL) > sys.getrecursionlimit():
        raise LimitError(f"nesting {deepest} deep needs sys.setrecursionlimit({frames})")

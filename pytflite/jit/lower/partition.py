"""Cuts a subgraph's nodes into native calls, at each node that lowering declines."""

from collections.abc import Collection, Iterator, Sequence

from pytflite.jit.codegen.target import Target
from pytflite.jit.lower.dispatch import Declined, lower_node
from pytflite.jit.plan.assemble import LoweredCall
from pytflite.jit.plan.builder import Builder
from pytflite.jit.plan.program import NumpyCall
from pytflite.runtime.node import Node
from pytflite.runtime.subgraph import CallingKernel
from pytflite.runtime.tensor import Tensor


def lower_nodes(
    nodes: Sequence[Node], kept: Collection[Tensor], target: Target
) -> Iterator[LoweredCall | NumpyCall]:
    """Calls that run `nodes` in order. They store what is `kept`, and what a later call reads."""
    last_read = {tensor: i for i, node in enumerate(nodes) for tensor in node.inputs}
    last_read |= dict.fromkeys(kept, len(nodes))
    start = 0
    while start < len(nodes):
        builder, end, declined = _lower_until_declined(nodes, range(start, len(nodes)), target)
        if end > start:
            needed = (tensor for tensor in builder.results if last_read.get(tensor, -1) >= end)
            places = tuple(node.place for node in nodes[start:end])
            yield LoweredCall(places, builder.finish(needed), tuple(builder.inlined))
        if declined:
            yield NumpyCall(nodes[end].place, declined)
        start = end + 1


def lower_each(nodes: Sequence[Node], target: Target) -> Iterator[LoweredCall | NumpyCall]:
    """One call for each node, for an invoke that stops after each and steps inside callees."""
    for node in nodes:
        if isinstance(node.kernel, CallingKernel):
            yield NumpyCall(node.place, "it is stepped through")
        else:
            yield from lower_nodes([node], node.outputs, target)


def _lower_until_declined(
    nodes: Sequence[Node], positions: range, target: Target
) -> tuple[Builder, int, str | None]:
    """A builder with the first of these nodes, the position of the next, and why it is declined."""
    builder = Builder(target, nodes[0].subgraph_index)
    for position in positions:
        stages = len(builder.stages)
        try:
            lower_node(nodes[position], builder)
        except Declined as reason:
            if len(builder.stages) > stages:  # such as half of a loop
                builder = _lower_until_declined(nodes, range(positions.start, position), target)[0]
            return builder, position, str(reason)
    return builder, positions.stop, None

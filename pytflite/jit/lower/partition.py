"""Cuts a subgraph's nodes into native calls, at each node that lowering declines."""

from collections.abc import Collection, Iterator, Sequence

from pytflite.jit.codegen.target import Target
from pytflite.jit.lower.dispatch import Declined, lower_node
from pytflite.jit.plan.assemble import LoweredCall
from pytflite.jit.plan.builder import Builder
from pytflite.jit.plan.program import NumpyCall
from pytflite.runtime.node import Node
from pytflite.runtime.tensor import Tensor


def lower_nodes(
    nodes: Sequence[Node], kept: Collection[Tensor], target: Target
) -> Iterator[LoweredCall | NumpyCall]:
    """Calls that run `nodes` in order. They store what is `kept`, and what a later call reads."""
    last_read = {tensor: i for i, node in enumerate(nodes) for tensor in node.inputs}
    last_read |= dict.fromkeys(kept, len(nodes))
    start = 0
    while start < len(nodes):
        builder, end, declined = Builder(target, nodes[start].subgraph_index), start, None
        try:
            while end < len(nodes):
                lower_node(nodes[end], builder)
                end += 1
        except Declined as reason:
            declined = NumpyCall(nodes[end].place, str(reason))
        if end > start:
            needed = (tensor for tensor in builder.results if last_read.get(tensor, -1) >= end)
            yield LoweredCall(
                tuple(node.place for node in nodes[start:end]), builder.finish(needed)
            )
        if declined:
            yield declined
        start = end + 1

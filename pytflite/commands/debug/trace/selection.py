"""Choosing the part of a trace to show."""

from collections.abc import Collection
from dataclasses import replace

from pytflite.commands.debug.trace.records import Trace


def select(
    trace: Trace, nodes: tuple[int | None, slice] | None, ops: Collection[str], name: str | None
) -> Trace:
    """The nodes that pass every filter that is given. Operators and names match in any case."""
    chosen = trace.nodes
    if nodes is not None:
        subgraph, span = nodes
        subgraph = trace.subgraph if subgraph is None else subgraph
        chosen = [node for node in chosen if node.subgraph == subgraph]
        indices = range(max((node.index + 1 for node in chosen), default=0))[span]
        chosen = [node for node in chosen if node.index in indices]
    if wanted := {op.casefold() for op in ops}:
        chosen = [node for node in chosen if node.op.casefold() in wanted]
    if name is not None:
        part = name.casefold()
        chosen = [n for n in chosen if any(part in t.name.casefold() for t in n.outputs)]
    return replace(trace, nodes=chosen)

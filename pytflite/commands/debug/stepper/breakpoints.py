"""Reasons to stop after a node."""

from collections.abc import Callable
from dataclasses import dataclass

from pytflite.commands.debug.notation import parse_place
from pytflite.commands.debug.statistics import has_non_finite
from pytflite.commands.debug.stepper.session import Session
from pytflite.errors import BadValueError
from pytflite.format.tensor_names import is_in_name
from pytflite.runtime.node import Node


@dataclass(frozen=True)
class Breakpoint:
    """`is_hit` is asked of each node just after it has run."""

    description: str
    is_hit: Callable[[Node], bool]


def parse_breakpoint(text: str, session: Session) -> Breakpoint:
    """A node, "nan", an operator of the model, or else part of an output's name."""
    subgraphs, wanted = session.entry.graph.model.subgraphs, text.casefold()
    if place := parse_place(text, session.entry.subgraph.index):
        subgraph, index = place
        if index >= (count := len(session.subgraph(subgraph).record.operators)):
            raise BadValueError(f"there is no node {text}: subgraph {subgraph} has {count}")
        return Breakpoint(f"node {text}", lambda node: (node.subgraph_index, node.index) == place)
    if wanted == "nan":
        return Breakpoint(
            "NaN or Inf", lambda node: any(has_non_finite(session.read(t)) for t in node.outputs)
        )
    if ops := {o.op for graph in subgraphs for o in graph.operators if o.op.casefold() == wanted}:
        return Breakpoint(f"operator {min(ops)}", lambda node: node.op in ops)
    names = {g.tensors[i].name for g in subgraphs for o in g.operators for i in o.outputs}
    if matching := {name for name in names if is_in_name(text, name)}:
        return Breakpoint(
            f"name {text!r}", lambda node: any(t.name in matching for t in node.outputs)
        )
    raise BadValueError(f"{text!r} is not a node, an operator or part of an output's name")

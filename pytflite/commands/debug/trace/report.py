"""What `pytflite trace` prints."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from pytflite.commands.debug.statistics import FIGURES, figures
from pytflite.commands.debug.trace.records import NonFinite, Trace, TracedTensor, node_label
from pytflite.format.tensor_names import short_name
from pytflite.render.report import Line, Name, Report, Table
from pytflite.render.text import place_text, shape_text

Labelled = tuple[str, str, TracedTensor | None]  # a place, an operator or a role, and its tensor


def trace_report(result: Trace, chosen: Trace, full: bool, with_inputs: bool) -> Report:
    """`chosen` is the part of `result` that passes the filters."""
    yield from _nodes(chosen, full, with_inputs)
    if result.first_non_finite:
        yield from _non_finite(result, result.first_non_finite)


def statistics_table(headers: tuple[str, str], items: Iterable[Labelled]) -> Table:
    """Two lines for each tensor, which leaves room for its name."""
    rows: list[tuple[object, ...]] = []
    for place, title, tensor in items:
        if tensor is None:
            rows.append((place, Name(title)))
            continue
        *shown, nan_count, inf_count = figures(tensor.statistics)
        counts = [f"NaN {nan_count}" if nan_count else "", f"Inf {inf_count}" if inf_count else ""]
        rows.append((place, Name(title), tensor.type, *shown))
        rows.append(("", Name(short_name(tensor.name)), shape_text(tensor.shape), *counts))
    columns = (f">{headers[0]}", headers[1], "type", *(f">{name}" for name in FIGURES[:-2]))
    return Table(columns, rows)


def _nodes(result: Trace, full: bool, with_inputs: bool) -> Report:
    last = {(node.subgraph, node.index): node for node in result.nodes}
    first = {(node.subgraph, node.index): node for node in reversed(result.nodes)}
    ends = {id(node) for node in (*first.values(), *last.values())}
    shown = [node for node in result.nodes if full or id(node) in ends]
    items = _items("", "input", result.inputs.values()) if with_inputs and result.inputs else []
    for node in shown:
        items += _items(node_label(result, node), node.op, node.outputs)
    yield statistics_table(("node", "operator, tensor"), items)
    if not items:
        yield "no node passes the filters"
    if hidden := len(result.nodes) - len(shown):
        yield f"{hidden:,} runs of nodes between their first and last are left out: see --full"


def _items(place: str, title: str, tensors: Collection[TracedTensor]) -> list[Labelled]:
    numbered = [replace(t, name=f"{t.index} {short_name(t.name)}") for t in tensors]
    return [(place, title, tensor) for tensor in numbered] or [(place, title, None)]


def _non_finite(result: Trace, first: NonFinite) -> Report:
    node, label = first.node, node_label(result, first.node)
    yield ""
    yield Line(f"The first NaN or Inf comes from node {label} ({node.op}), which reads:", "bold")
    places = [place_text(node.subgraph, tensor.index, result.subgraph) for tensor in first.inputs]
    roles = [f"in{node.inputs.index(tensor.index)}" for tensor in first.inputs]
    yield statistics_table(("tensor", "name"), zip(places, roles, first.inputs, strict=True))

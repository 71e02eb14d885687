"""Tables for notebooks, which `_repr_html_` methods return."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Protocol

from pytflite.arrays import Shape
from pytflite.render.page import table_html
from pytflite.render.report import Table

_MOST_ROWS = 1000
_STYLE = "<style>.pytflite .text {text-align:left; max-width:32em; overflow-wrap:anywhere}</style>"
# Notebooks typeset what stands between dollar signs, except under the last two of these.
_CLASSES = "pytflite tex2jax_ignore mathjax_ignore"


class _Tensor(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def type(self) -> object: ...
    @property
    def shape(self) -> Shape: ...


class _Node(Protocol):
    @property
    def op(self) -> str: ...
    @property
    def inputs(self) -> tuple[int, ...]: ...
    @property
    def outputs(self) -> tuple[int, ...]: ...


def notebook_html(table: Table) -> str:
    shown = replace(table, most_rows=_MOST_ROWS, rest="are left out here")
    return _STYLE + table_html(shown, table.title, _CLASSES)


def subgraph_html(
    index: int, tensors: Sequence[_Tensor], inputs: Iterable[int], nodes: Sequence[_Node]
) -> str:
    """A row for each input of the subgraph, then one for each output of each node."""

    def cells(at: int) -> tuple[object, ...]:
        return at, tensors[at].name, tensors[at].type, list(tensors[at].shape)

    rows = [("", "input", "", *cells(at)) for at in inputs] + [
        (position, node.op, list(node.inputs), *output)
        for position, node in enumerate(nodes)
        for output in [cells(at) for at in node.outputs] or [("",) * 4]
    ]
    headers = "node", "operator", "reads", "tensor", "name", "type", "shape"
    return notebook_html(Table(headers, rows, f"Subgraph {index}"))

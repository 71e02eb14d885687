"""Tables for notebooks. Every cell is escaped, so a model's names stay text."""

import html
from collections.abc import Iterable, Sequence
from typing import Protocol

from pytflite.arrays import Shape

_MOST_ROWS = 1000
_CELL_STYLE = "text-align:left;max-width:32em;overflow-wrap:anywhere"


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


def html_table(caption: str, headers: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    if len(rows) > _MOST_ROWS:
        caption += f" (the first {_MOST_ROWS:,} of {len(rows):,} rows)"
    body = "".join(_row("td", row) for row in rows[:_MOST_ROWS])
    # Notebooks typeset what stands between dollar signs, except under these classes.
    return (
        f'<table class="tex2jax_ignore mathjax_ignore"><caption>{html.escape(caption)}</caption>'
        f"<thead>{_row('th', headers)}</thead><tbody>{body}</tbody></table>"
    )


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
    return html_table(f"Subgraph {index}", headers, rows)


def _row(tag: str, cells: Iterable[object]) -> str:
    shown = (f'<{tag} style="{_CELL_STYLE}">{html.escape(str(cell))}</{tag}>' for cell in cells)
    return f"<tr>{''.join(shown)}</tr>"

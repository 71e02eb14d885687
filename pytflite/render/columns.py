"""Lays a table out as lines of text."""

from collections.abc import Iterator
from itertools import accumulate, zip_longest

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from pytflite.render.report import Line, Name, Table
from pytflite.render.text import printable

_ELLIPSIS = "..."


def table_lines(table: Table, width: int) -> Iterator[Line]:
    """The widest columns give way until the table fits. Headers that are all empty take no line."""
    if not table.rows:
        return
    if table.title:
        yield from (Line(""), Line(table.title, "bold"))
    body = [[*cells, "!" if fault else ""] for cells, fault in table.shown_rows()]
    labels, aligns_right = [*table.labels, ""], [*table.aligns_right, False]
    rows = [labels, *body] if any(labels) else body
    widths = {
        at: max(cell_len(printable(row[at])) for row in rows)
        for at in range(len(labels))
        if any(row[at] for row in body) or (at < len(table.headers) and not table.is_dense)
    }
    gap = " " if table.is_dense else "  "
    if not table.is_dense:
        _narrow(widths, width - len(gap) * (len(widths) - 1))
    for row in rows:
        folded = [_fitted(row[at], room) for at, room in widths.items()]
        for parts in zip_longest(*folded, fillvalue=""):
            cells = [
                _padded(part, room, aligns_right[at])
                for part, (at, room) in zip(parts, widths.items(), strict=True)
            ]
            yield Line(gap.join(cells).rstrip(), "dim" if row is labels else "")
    if table.footer:
        yield Line(table.footer, "dim")


def _narrow(widths: dict[int, int], room: int) -> None:
    for at in widths:  # so that a name of any length costs no more than a screen's worth of turns
        widths[at] = min(widths[at], max(room, 1))
    while sum(widths.values()) > room and max(widths.values()) > 1:
        widths[max(widths, key=widths.__getitem__)] -= 1


def _fitted(cell: str, width: int) -> list[str]:
    text = printable(cell)
    if cell_len(text) <= width:
        return [text]
    if not isinstance(cell, Name):
        return [line.plain.rstrip() for line in Text(text).wrap(Console(), width, overflow="fold")]
    if cell_len(text := _from_its_number(text)) <= width:
        return [text]
    if (kept := width - len(_ELLIPSIS)) < 0:
        return [_start(text, width)]
    return [_start(text, kept // 3) + _ELLIPSIS + _start(text[::-1], kept - kept // 3)[::-1]]


def _from_its_number(text: str) -> str:
    """A module's path without the start, since the number is what tells one block from the next."""
    label, space, path = text.rpartition(" ")
    parts = path.split(".")
    if not all(part.isidentifier() or part.isdigit() for part in parts):
        return text
    first = next((at for at, part in enumerate(parts[:-2]) if part.isdigit()), 0)
    return f"{label}{space}{'.' * bool(first)}{'.'.join(parts[first:])}"


def _start(text: str, width: int) -> str:
    """As much as fits. East Asian characters take two columns."""
    return text[: sum(used <= width for used in accumulate(map(cell_len, text)))]


def _padded(text: str, width: int, aligns_right: bool) -> str:
    spaces = " " * (width - cell_len(text))
    return spaces + text if aligns_right else text + spaces

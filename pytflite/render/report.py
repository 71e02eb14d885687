"""What a command has to show, apart from the medium that shows it."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass


@dataclass(frozen=True)
class Line:
    """A line that a terminal shows in a style, such as "bold", "dim" or "bold red"."""

    text: str
    style: str = ""


class Name(str):
    """A cell that stays on one line, by losing its middle if it must. Other cells fold."""


@dataclass(frozen=True)
class Table:
    """Rows of cells, each of which is shown as its `str`. A short row ends in empty cells.

    A header that starts with ">" aligns its column right. A table without rows is not shown.
    """

    headers: Sequence[str]
    rows: Sequence[Sequence[object]]
    title: str = ""
    _: KW_ONLY
    most_rows: int | None = None  # the rest are only counted
    rest: str = "--json lists"  # ends the line "and 12 more, which ..."
    faults: Sequence[str | None] = ()  # for each row, why it is marked, if it is
    is_dense: bool = False  # as text: narrow gaps, no empty columns, and nothing folds

    @property
    def labels(self) -> list[str]:
        return [header.removeprefix(">") for header in self.headers]

    @property
    def aligns_right(self) -> list[bool]:
        return [header.startswith(">") for header in self.headers]

    def shown_rows(self) -> list[tuple[list[str], str | None]]:
        """Each row's cells, one for every column, and its fault."""
        shown = []
        for at, row in enumerate(self.rows[: self.most_rows]):
            cells = [cell if isinstance(cell, Name) else str(cell) for cell in row]
            cells += [""] * (len(self.headers) - len(row))
            shown.append((cells, self.faults[at] if self.faults else None))
        return shown

    @property
    def footer(self) -> str:
        hidden = len(self.rows) - len(self.rows[: self.most_rows])
        return f"and {hidden:,} more, which {self.rest}" if hidden else ""


# A function that reports a result yields these in turn. "" is an empty line.
Report = Iterable[str | Line | Table]

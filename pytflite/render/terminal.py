"""Everything printed for people passes through here, so that a model's names stay plain text."""

import logging
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NoReturn

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.measure import Measurement
from rich.table import Table
from rich.text import Text


def printable(text: str) -> str:
    """`text`, with control characters spelt out."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def say(line: str = "", style: str = "") -> None:
    Console().print(Text(printable(line), style), soft_wrap=True)


def complain(message: str) -> None:
    print("error:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)


def fail(message: str) -> NoReturn:
    complain(message)
    sys.exit(2)


class Notes(logging.Handler):
    """Prints what the library logs, one line for each record."""

    def emit(self, record: logging.LogRecord) -> None:
        print("note:", printable(record.getMessage()), file=sys.stderr)


@dataclass(frozen=True)
class Name:
    """A cell that stays on one line, by losing its middle if it must."""

    text: str

    def __rich_measure__(self, console: Console, options: ConsoleOptions) -> Measurement:
        return Measurement(1, Text(printable(self.text)).cell_len)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        text, width = printable(self.text), options.max_width
        if cell_len(text) > width >= 3:
            head = (width - 3) // 3
            text = f"{_start(text, head)}...{_start(text[::-1], width - 3 - head)[::-1]}"
        yield Text(text, no_wrap=True)


def _start(text: str, width: int) -> str:
    """As much as fits. East Asian characters take two columns."""
    return text[: sum(used <= width for used in accumulate(map(cell_len, text)))]


def print_table(title: str, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A header that starts with ">" aligns right. The widest columns fold; `Name` cells shorten.

    Nothing is printed if there are no rows.
    """
    table = Table(box=None, pad_edge=False, padding=(0, 2, 0, 0), header_style="dim")
    for header in headers:
        is_right = header.startswith(">")
        label = Text(printable(header.removeprefix(">")))
        table.add_column(label, justify="right" if is_right else "left", overflow="fold")
    for row in rows:
        table.add_row(*(c if isinstance(c, Name) else Text(printable(str(c))) for c in row))
    if table.row_count:
        if title:
            say()
            say(title, "bold")
        Console().print(table)


def shape_text(shape: Sequence[int]) -> str:
    return "x".join("?" if size == -1 else str(size) for size in shape) or "scalar"


def duration_text(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.2f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.1f} us"

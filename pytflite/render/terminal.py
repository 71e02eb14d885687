"""Everything printed for people passes through here, so that a model's names stay plain text."""

import logging
import sys
from collections.abc import Iterator
from contextlib import suppress

from rich.console import Console
from rich.text import Text

from pytflite.render.columns import table_lines
from pytflite.render.report import Line, Report, Table
from pytflite.render.text import printable

_PLAIN_WIDTH = 100


def show(report: Report) -> None:
    console = Console()
    for line in _lines(report, console.width):
        console.print(Text(printable(line.text), line.style), soft_wrap=True)


def say(line: str = "", style: str = "") -> None:
    show([Line(line, style)])


def plain_text(report: Report) -> str:
    """What `show` prints, without styles, for an exception's message or a log."""
    return "\n".join(printable(line.text) for line in _lines(report, _PLAIN_WIDTH))


def _lines(report: Report, width: int) -> Iterator[Line]:
    for part in report:
        if isinstance(part, Table):
            yield from table_lines(part, width)
        else:
            yield Line(part) if isinstance(part, str) else part


def to_standard_error(text: str) -> None:
    """If that is closed or full, there is nowhere to say so, and the job goes on."""
    with suppress(OSError):
        print(text, file=sys.stderr)


def complain(message: str) -> None:
    """Further lines are indented, so that none can pass for a message of its own."""
    to_standard_error("error: " + "\n  ".join(map(printable, message.split("\n"))))


class Notes(logging.Handler):
    """Prints what the library logs, one line for each record."""

    def emit(self, record: logging.LogRecord) -> None:
        to_standard_error(f"note: {printable(record.getMessage())}")

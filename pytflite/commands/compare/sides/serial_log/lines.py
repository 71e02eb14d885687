"""Finds the tensors in a serial log, among boot messages, time stamps and line noise."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from pytflite.commands.compare.sides.side import SideTensor
from pytflite.inputs.readers.text import without_colours

_CLOCK = r"\d{1,2}:\d\d:\d\d(?:[.,:]\d+)*"
_STAMP = re.compile(
    rf"""[ \t]*(?:
        (?:\d[\d/.-]{{7,9}}[ T]|[A-Z][a-z]{{2}}\ +\d\d?\ )?{_CLOCK}  # Arduino, PlatformIO, ts
            (?:Z|[+-]\d\d:?\d\d|\ [AP]M)?[ \t]*(?:->|>|\||:|-(?=\ ))?
      | \[[^\[\]]{{0,60}}(?::|[g-zG-Z]{{2}}|[IWV])[^\[\]]{{0,60}}\](?:\ \w+\(\):)?  # minicom, tags
      | \[\ *(?:[\d.]+|[DE])\](?=[ \t]*(?:[^\s,\[\]]|\[[A-Z]\]|\[[\w.]+:))  # ticks
      | \d\d> | \w+:~\$  # a channel of Segger's RTT, and the prompt of Zephyr's shell
    )""",
    re.VERBOSE,
)
# ESP-IDF and Zephyr name the task that printed each line.
_LOGGER = re.compile(r"[ \t]*(?:[EWIDV] \([\d:.]+\)|<(?:err|wrn|inf|dbg)>) ([^:]{1,80}):")
_NUMBERED = re.compile(r"(?<![A-Za-z0-9/])((?:node|tensor)[ _#]{0,2}\d{1,9})\b[^:]{0,80}:", re.I)
_NAME_END = re.compile(r"[ \t]*(?::(?![0-9]+:)|=)")
_LONGEST_LABEL = 2000
_SEPARATORS = re.compile(r"[\s,;|\[\]{}]+")
_VALUE = re.compile(
    r"(?:0x)?[0-9a-f]{1,16}|[-+]?(?:(?:\d{1,60}\.?\d{0,60}|\.\d{1,60})(?:e[-+]?\d{1,3})?f?|nan|inf)"
)
_PROSE = re.compile(r"(?!ff|nan|inf)[a-z]{3,}")  # such as "added", alone on a line
_FEWEST_BEFORE_NOISE = 3  # so that "node 3: 12 ms" is no tensor


@dataclass
class Printout:
    """One tensor as it was printed once: its values, still as words in lower case."""

    tensor: SideTensor
    label: str
    line: int
    logger: str | None
    rows: list[list[str]] = field(default_factory=list)
    # These came after some other message, and so may be no part of it.
    later_rows: list[list[str]] | None = None
    is_unfinished: bool = False  # the log ends in its last word

    @property
    def words(self) -> list[str]:
        return [word for row in self.rows for word in row]


def find_printouts(content: bytes, find: Callable[[str], SideTensor | None]) -> list[Printout]:
    """`find` gives the tensor that a label means, or None for the text of any other message."""
    # A board's first bytes are often garbage, as its port starts at another speed.
    text = without_colours(content.decode("utf-8-sig", "replace")).replace("\0", "")
    lines, found = text.splitlines(), list[Printout]()
    for number, line in enumerate(lines, 1):
        logger, rest = _without_stamps(line)
        if not rest.strip():
            continue
        last, row = found[-1] if found else None, None
        if labelled := _labelled(rest, logger, find):
            label, tensor, row, is_whole = labelled
            # ESP_LOG_BUFFER_HEX repeats its tag on every line.
            if not (last and label == logger == last.logger and _has_room(last)):
                found.append(last := Printout(tensor, label, number, logger))
        elif last and logger in (None, last.logger):
            row, is_whole = _values(rest)
        if last is None:
            continue
        if row:
            (last.rows if last.later_rows is None else last.later_rows).append(row)
            last.is_unfinished = number == len(lines) and text.lower().endswith(row[-1])
        if last.later_rows is None and (row is None or not is_whole):
            last.later_rows = []
    return [printout for printout in found if printout.rows]


def _without_stamps(line: str) -> tuple[str | None, str]:
    start = 0
    while stamp := _STAMP.match(line, start):
        start = stamp.end()
    if logger := _LOGGER.match(line, start):
        return logger[1], line[logger.end() :]
    return None, line[start:]


def _labelled(
    text: str, logger: str | None, find: Callable[[str], SideTensor | None]
) -> tuple[str, SideTensor, list[str], bool] | None:
    for label, rest in _possible_labels(text, logger):
        row, is_whole = _values(rest)
        if row is not None and (tensor := find(label)):
            return label, tensor, row, is_whole
    return None


def _possible_labels(text: str, logger: str | None) -> Iterator[tuple[str, str]]:
    """A name may hold colons itself, and a task's own tag may come before it."""
    if numbered := _NUMBERED.search(text, 0, _LONGEST_LABEL):
        yield numbered[1], text[numbered.end() :]
    if ends := list(_NAME_END.finditer(text, 0, _LONGEST_LABEL)):
        for start in (0, *(end.end() for end in ends[-2:-1])):
            yield text[start : ends[-1].start()].strip(" \t\ufffd"), text[ends[-1].end() :]
    elif logger:
        yield logger, text


def _values(text: str) -> tuple[list[str] | None, bool]:
    """The numbers that start the text, and whether that is all of it. None for another message."""
    plain = text.lower().replace("\N{MINUS SIGN}", "-")
    words = [word for word in _SEPARATORS.split(plain) if word]
    count = next((at for at, word in enumerate(words) if not _VALUE.fullmatch(word)), len(words))
    if count == len(words):
        return None if count == 1 and _PROSE.fullmatch(words[0]) else words, True
    is_elided = words[count].startswith(("...", "\N{HORIZONTAL ELLIPSIS}"))
    return words[:count] if count >= _FEWEST_BEFORE_NOISE or is_elided else None, False


def _has_room(printout: Printout) -> bool:
    record, rows = printout.tensor.record, printout.rows
    size = math.prod(record.shape) * record.type.dtype.itemsize
    return not rows or (len(rows[-1]) == len(rows[0]) and len(rows) * len(rows[0]) < size)

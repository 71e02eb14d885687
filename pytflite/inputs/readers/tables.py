"""Numbers or strings in a text file: CSV, or columns between spaces, tabs or semicolons."""

import csv
import io
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pytflite.errors import BadValueError
from pytflite.files import FilePath
from pytflite.inputs.input_array import InputArray
from pytflite.inputs.readers.text import read_text
from pytflite.inputs.shapes import allowed_shape
from pytflite.runtime.tensor import Tensor

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")

_INTEGER = re.compile(r"[-+]?[0-9]{1,20}")
_REAL = re.compile(r"[-+]?(([0-9]+([.,][0-9]*)?|[.,][0-9]+)(e[-+]?[0-9]+)?|nan|inf(inity)?)")
_GROUPED = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")  # "1,234": a thousand or so, or one?
_COMMENT = re.compile(r"\s*#(\s|$)")  # and not a spreadsheet's "#N/A"
_TRUTHS = {"true": "1", "false": "0"}
_SEPARATORS = "\t;|,"  # in order of precedence: a comma may be a decimal mark


class Row(NamedTuple):
    line: int
    cells: list[str]


def read_numbers(text: str, shown: str, tensor: Tensor) -> InputArray:
    notes: list[str] = []
    lines = ["" if _COMMENT.match(line) else line for line in text.split("\n")]
    separator = _separator(lines)
    rows = _split(lines, separator, shown)
    start = _first_of_the_data(rows, tensor, notes, shown)
    rows = _value_columns(rows[start:], rows[start - 1].cells if start else [], notes)
    _require_numbers(rows, shown)
    if _has_decimal_commas(rows, separator, shown):
        notes.append("commas read as decimal points")
    values = np.array([_number(cell) for row in rows for cell in row.cells])
    width = len(rows[0].cells)
    if odd := next((row for row in rows if len(row.cells) != width), None):
        if values.size != tensor.size:
            raise BadValueError(
                f"line {odd.line} of {shown} has {len(odd.cells)} values, and line {rows[0].line} "
                f"has {width}"
            )
        notes.append("rows of different lengths read as one list")
    elif len(rows) > 1 and width > 1:
        values = values.reshape(len(rows), width)
    return InputArray(shown, values, conversions=notes)


def read_strings(path: FilePath, tensor: Tensor) -> InputArray:
    """Each cell of a table or each line of a text, unless the input is a single string."""
    shown, text = repr(os.fspath(path)), read_text(path).rstrip()
    if not text:
        raise BadValueError(f"{shown} holds no text")
    if separator := {".csv": ",", ".tsv": "\t"}.get(Path(path).suffix.lower()):
        rows = [row.cells for row in parse_csv(text, separator, shown) if row.cells]
        if len({len(row) for row in rows}) != 1:
            raise BadValueError(f"{shown} must have the same number of cells in each row")
        strings, how = np.array(rows, object), "each cell read as a string"
        strings = strings.ravel() if 1 in strings.shape else strings
    elif tensor.size == 1 and -1 not in allowed_shape(tensor):
        strings, how = np.array(text, object), "read as one string"
    else:
        lines = [line.rstrip() for line in text.split("\n")]
        strings, how = np.array(lines, object), "each line read as a string"
    return InputArray(shown, strings, conversions=[how])


def _separator(lines: Sequence[str]) -> str | None:
    """Taken from the last row of numbers that has one. None stands for any run of spaces."""
    for line in reversed(lines):
        bare = re.sub(r",\s+", ",", re.sub(r'"[^"]*"', "0", line)).strip()
        found = [separator for separator in _SEPARATORS if separator in bare]
        if found and _is_data(bare.split(found[0])):
            return found[0]
    return None


def parse_csv(text: str, separator: str, shown: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        return [Row(reader.line_num, cells) for cells in reader]
    except csv.Error as error:
        raise BadValueError(f"line {reader.line_num} of {shown} is not CSV: {error}") from error


def _split(lines: Sequence[str], separator: str | None, shown: str) -> list[Row]:
    """The rows that hold something, without the empty cells at their ends."""
    text = "\n".join(lines if separator else (" ".join(line.split()) for line in lines))
    rows = []
    for line, stored in parse_csv(text, separator or " ", shown):
        cells = [cell.strip() for cell in stored]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append(Row(line, cells))
    return rows


def _first_of_the_data(rows: Sequence[Row], tensor: Tensor, notes: list[str], shown: str) -> int:
    """The place of the first row below any title and heading."""
    start = next((at for at, row in enumerate(rows) if _is_data(row.cells)), None)
    if start is None:
        raise BadValueError(f"{shown} has no row of numbers, which {tensor} takes")
    # pandas numbers the columns that have no names, and gives its row numbers no heading.
    (line, first), rest = rows[start], rows[start + 1 :]
    if rest and _counts_from_zero(first if first[0] else first[1:]):
        is_fixed = -1 not in allowed_shape(tensor)
        if is_fixed:
            is_heading = sum(len(row.cells) for row in rest) == tensor.size
        else:  # among values that all have decimals, whole numbers are the columns' own
            is_heading = len(first) > 1 and all("." in cell for row in rest for cell in row.cells)
        if is_heading or not first[0]:
            start += 1
        elif len(first) > 1 and not is_fixed:
            notes.append(f"line {line} read as values, though it may number the columns")
    if start:
        notes.append(f"the heading skipped, up to line {rows[start - 1].line}; columns in order")
    return start


def _value_columns(rows: list[Row], heading: Sequence[str], notes: list[str]) -> list[Row]:
    """Without a margin, row numbers, and named columns of text, such as a sample's class."""
    margin = min(next(at for at, cell in enumerate(row.cells) if cell) for row in rows)
    skipped = set(range(margin))
    for column, name in enumerate(heading[margin:], margin):
        cells = (row.cells[column] if column < len(row.cells) else "" for row in rows)
        if column == 0 and not name:
            notes.append("the first column skipped, as it has no heading")
        elif name and all(_is_word(cell) or not cell for cell in cells):
            notes.append(f"the column {name[:40]!r} skipped, as it holds no numbers")
        else:
            continue
        skipped.add(column)
    return [
        Row(line, [cell for column, cell in enumerate(cells) if column not in skipped])
        for line, cells in rows
    ]


def _require_numbers(rows: Sequence[Row], shown: str) -> None:
    for line, cells in rows:
        for place, cell in enumerate(cells, 1):
            if not _is_number(cell):
                what = f"is {cell[:40]!r}, and not a plain number" if cell else "is empty"
                raise BadValueError(f"value {place} on line {line} of {shown} {what}")


def _is_data(cells: Sequence[str]) -> bool:
    """A row with a mistyped or oddly written number is data, to be refused and not skipped."""
    filled = [cell for cell in cells if cell.strip()]
    return 2 * sum(not _is_word(cell.strip()) for cell in filled) > len(filled)


def _is_word(cell: str) -> bool:
    return bool(re.search(r"[^\W\d]", cell)) and not _is_number(cell)


def _counts_from_zero(cells: Sequence[str]) -> bool:
    return bool(cells) and all(cell == str(index) for index, cell in enumerate(cells))


def _has_decimal_commas(rows: Sequence[Row], separator: str | None, shown: str) -> bool:
    """Spreadsheets that write semicolons write decimal commas. The other mark may group digits."""
    usual, other = (",", ".") if separator == ";" else (".", ",")
    marked = {
        mark: [(line, cell) for line, cells in rows for cell in cells if mark in cell]
        for mark in ".,"
    }
    doubtful = marked[other]
    if doubtful and (marked[usual] or all(_GROUPED.fullmatch(cell) for _, cell in doubtful)):
        line, cell = doubtful[0]
        raise BadValueError(
            f"{cell!r} on line {line} of {shown} may hold a decimal mark or a thousands separator: "
            "save the file with commas between the values, decimal points, and no grouping"
        )
    return bool(marked[","])


def _plain(cell: str) -> str:
    plain = cell.lower().replace("\N{MINUS SIGN}", "-")
    return _TRUTHS.get(plain, plain)


def _is_number(cell: str) -> bool:
    return bool(_REAL.fullmatch(_plain(cell)))


def _number(cell: str) -> int | float:
    plain = _plain(cell)
    return int(plain) if _INTEGER.fullmatch(plain) else float(plain.replace(",", "."))

"""Files as bytes, and as UTF-8 text."""

import io
import os
import re
from pathlib import Path

from pytflite.errors import BadValueError
from pytflite.files import FilePath

_COLOUR_CODE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")


def read_bytes(path: FilePath) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise BadValueError(f"could not open {os.fspath(path)!r}: {error.strerror}") from error


def read_text(path: FilePath) -> str:
    return decode(read_bytes(path), repr(os.fspath(path)))


def without_colours(text: str) -> str:
    """A serial monitor saves the codes that colour a terminal, and move its cursor."""
    return _COLOUR_CODE.sub("", text)


def decode(content: bytes, shown: str) -> str:
    """Without a byte-order mark, and with every kind of line ending as "\\n"."""
    try:
        text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise BadValueError(f"{shown} is not UTF-8 text: save it as UTF-8") from error
    if "\0" in text:
        raise BadValueError(f"{shown} holds NUL bytes, as UTF-16 does: save it as UTF-8")
    return text

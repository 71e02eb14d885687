"""A tensor's bytes as hexadecimal text, and how such text is told from a table of decimals."""

import re

import numpy as np

from pytflite.arrays import Array
from pytflite.errors import BadValueError
from pytflite.inputs.ports import Port
from pytflite.inputs.readers.dumps import Dump, stored_size

HEX_SUFFIX = ".hex"

_WORD = re.compile(r"(?:0x)?[0-9a-f]+")
_SEPARATORS = re.compile(r"[\s,;|\"]+")
_XXD_LINE = re.compile(r"[0-9a-f]{8}: ((?:[0-9a-f]{2,8} )+) .*")
_EXPONENT = re.compile(r"[0-9]+e[0-9]+")
_SIGN_EXTENSION = re.compile(r"^ffffff(?=[89a-f].$)")  # "%x" prints an int8 as an int
_LONGEST_VALUE = 16  # digits. A longer word is a run of bytes, as `xxd -p` writes them.


def read_hex(text: str, shown: str, port: Port, is_named_so: bool) -> Dump | None:
    """None if the text is not hexadecimal, and may be a table.

    Words without a letter or 0x could be either. They are decimal, unless they have the padding
    and the number of the input's bytes.
    """
    lines = [line for line in text.lower().split("\n") if line.strip()[:1] not in ("", "#")]
    if lines and all(dumped := [_XXD_LINE.fullmatch(line) for line in lines]):
        return Dump(shown, _joined([match[1] for match in dumped if match], shown))
    words = _words(lines)
    digits = [_SIGN_EXTENSION.sub("", word.removeprefix("0x")) for word in words]
    if not words:
        if is_named_so:
            raise BadValueError(f"{shown} must hold only hexadecimal numbers, such as 7F 00 A3")
        return None
    sizes = {stored_size(tensor) for tensor in port.tensors}
    widths = set(map(len, digits))
    is_of_bytes = max(widths) <= 2
    has_letters = not all(w.isdigit() or _EXPONENT.fullmatch(w) for w in words)
    if not (is_named_so or has_letters):
        is_count = any(len(words) == tensor.size for tensor in port.tensors)
        is_padded = widths == {2} and any(word.startswith("0") for word in words)
        if not (is_padded and len(words) in sizes):
            return None
        if is_count and max(words) > "09":  # up to 9, the two readings are the same
            raise BadValueError(
                f"{shown} may be decimal or hexadecimal, as its numbers are padded to two digits "
                f"and have no letter. If {max(words)} means {int(max(words), 16)}, end the file's "
                f"name in {HEX_SUFFIX}. If not, write the numbers without leading zeros"
            )
    for tensor in port.tensors:
        width = tensor.dtype.itemsize
        is_bytewise = is_of_bytes and len(words) in sizes
        if len(words) == tensor.size and max(widths) <= _LONGEST_VALUE and not is_bytewise:
            values = np.array([int(word, 16) for word in words], np.uint64)
            if tensor.dtype.kind in "iu" or (tensor.dtype.kind == "f" and max(widths) == 2 * width):
                return Dump(shown, _narrowed(values, width, shown))
    if is_of_bytes:
        return Dump(shown, bytes(int(word, 16) for word in digits))
    if len(words) > 1 and max(widths) <= _LONGEST_VALUE:
        raise BadValueError(
            f"{shown} holds {len(words):,} hexadecimal numbers that are wider than bytes, and "
            f"{port.tensors[-1]} takes {port.tensors[-1].size:,} values"
        )
    return Dump(shown, _joined(digits, shown))


def _words(lines: list[str]) -> list[str]:
    """Those below any title, if all are hexadecimal numbers."""
    words: list[str] = []
    for number, line in enumerate(lines, 1):
        row = [word for word in _SEPARATORS.split(line) if word]
        is_numbers = all(map(_WORD.fullmatch, row))
        # Columns may be called a, b and c, or f1 and f2.
        is_heading = all(word[0].isalpha() for word in row) and len(set(row)) == len(row)
        if not words and is_heading and number < len(lines):
            is_numbers &= any(re.search("[a-fx]", later) for later in lines[number : number + 100])
        if is_numbers:
            words += row
        elif words or not any(re.search(r"[g-wyz:]", word) or is_heading for word in row):
            return []
    return words


def _narrowed(values: Array, width: int, shown: str) -> bytes:
    """One value for each word, where a negative one may have been widened to 32 bits."""
    narrow = values.astype(f"<u{width}")
    if not np.all((narrow == values) | (narrow.view(f"<i{width}").astype(np.uint32) == values)):
        raise BadValueError(f"{shown} holds numbers of more than the input's {8 * width} bits")
    return narrow.tobytes()


def _joined(runs: list[str], shown: str) -> bytes:
    try:
        return bytes.fromhex(" ".join(runs))
    except ValueError as error:
        raise BadValueError(f"{shown} has an odd number of hexadecimal digits") from error

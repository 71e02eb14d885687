"""Turns the words of a printout into the values that its tensor stores."""

import re
from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from pytflite.arrays import Array
from pytflite.commands.compare.sides.serial_log.lines import Printout
from pytflite.commands.compare.sides.stored_integers import as_stored
from pytflite.errors import BadValueError
from pytflite.format.records import TensorRecord
from pytflite.numerics.affine import broadcastable, quantize, real_units

_REAL_MARK = re.compile(r"\.|n|e[-+]")
_HEX_LETTER = re.compile(r"[a-fx]")
_DIGITS_OF_PRINTF = 6  # that %g keeps
_FLOAT_ROUNDING = 2**-22


def shown_base(printout: Printout) -> int | None:
    """10 or 16, or None if its words could be either."""
    words, dtype = printout.words, printout.tensor.record.type.dtype
    text, widths = " ".join(words), set(map(len, words[:-1] or words))
    if "-" in text or _REAL_MARK.search(text):
        return 10
    if _HEX_LETTER.search(text):
        return 16
    if dtype.kind == "f":
        return 16 if widths == {2 * dtype.itemsize} else None
    return 10 if dtype.itemsize == 1 and 3 in widths else None


def settle_bases(printouts: Sequence[Printout], shown: str) -> list[int]:
    """The base of each. One that does not show its own has that of the log's other integers."""
    bases = [shown_base(printout) for printout in printouts]
    others = {
        base
        for base, printout in zip(bases, printouts, strict=True)
        if base and not any("x" in word or _REAL_MARK.search(word) for word in printout.words)
    }
    for base, printout in zip(bases, printouts, strict=True):
        is_padded = any(len(word) > 1 and word.startswith("0") for word in printout.words)
        is_in_doubt = len(others) == 2 or (is_padded and not others)
        if not base and is_in_doubt and any(len(w.lstrip("0")) > 1 for w in printout.words):
            raise BadValueError(
                f"{printout.label!r} on line {printout.line} of {shown} may be decimal or "
                "hexadecimal, and the rest of the log does not settle that: print hexadecimal "
                "with 0x, or decimals without leading zeros"
            )
    return [base or min(others, default=10) for base in bases]


def read_values(printout: Printout, base: int, size: int, expected: Array | None) -> Array:
    """Flat, and perhaps only the first of `size` values.

    Printing loses digits. Where the words are what printing `expected` would leave, those values
    are returned.
    """
    record, words = printout.tensor.record, printout.words
    dtype = record.type.dtype
    is_bytewise = base == 16 and all(len(word.removeprefix("0x")) <= 2 for word in words)
    is_bytewise &= dtype.itemsize > 1 and (dtype.kind == "f" or len(words) != size)
    words = _fitting_words(printout, size * dtype.itemsize if is_bytewise else size)
    if expected is not None:
        expected = np.ascontiguousarray(expected).ravel()
        units = expected.view(np.uint8) if is_bytewise else expected
        if printout.is_unfinished and _is_cut_short(words, base, record, units):
            words = words[:-1]
    if is_bytewise:
        content = bytes(int(word, 16) for word in words)
        return np.frombuffer(content, dtype, len(content) // dtype.itemsize)
    if base == 10 and (dtype.kind == "f" or any(map(_REAL_MARK.search, words))):
        return _from_reals(words, record, None if expected is None else expected[: len(words)])
    return _from_integers([int(word, base) for word in words], record)


def _fitting_words(printout: Printout, size: int) -> list[str]:
    """Values after another message count only if they make the tensor whole."""
    words: list[str] = []
    for row in printout.rows:
        if len(words) == size and len(row) == 1:  # a lone number, such as a time
            return words
        words += row
    if len(words) > size:
        raise ValueError(f"it has {len(words):,} values, where there is room for {size:,}")
    resumed = [*words]
    for row in printout.later_rows or ():
        if len(resumed) < size:
            resumed += row
    return resumed if len(resumed) == size else words


def _is_cut_short(words: list[str], base: int, record: TensorRecord, expected: Array) -> bool:
    """Whether the last word is only the start of the value that is expected there."""
    word, value = words[-1].removeprefix("0x"), expected[len(words) - 1]
    if len(words) > 1 and "." in words[-2]:
        decimals = len(words[-2].partition(".")[2])
        spellings = [f"{real_units(record, expected)[len(words) - 1]:.{decimals}f}"]
    elif expected.dtype.kind == "f":
        return base == 16 and len(words) > 1 and len(words[-1]) < len(words[-2])
    else:
        unsigned, widened = int(value) % 256**value.itemsize, int(value) % 2**32
        spellings = [f"{int(value)}", f"{unsigned}", f"{widened}"]
        if base == 16:
            spellings = [f"{unsigned:x}", f"{unsigned:0{2 * value.itemsize}x}", f"{widened:x}"]
    is_bare_prefix = base == 16 and words[-1] == "0" and words[0].startswith("0x")
    return is_bare_prefix or (word not in spellings and any(s.startswith(word) for s in spellings))


def _from_integers(numbers: list[int], record: TensorRecord) -> Array:
    dtype = record.type.dtype
    values: Array | None = None
    if dtype.kind in "iu" and dtype.itemsize <= 4:
        values = as_stored(np.array(numbers, np.float64), record.type)
    elif all(-(2**63) <= number < 256**dtype.itemsize for number in numbers):
        bits = np.array([number % 2**64 for number in numbers], np.uint64)
        values = bits != 0 if dtype.kind == "b" else bits.astype(f"u{dtype.itemsize}").view(dtype)
    if values is None:
        raise ValueError(f"its values, from {min(numbers)} to {max(numbers)}, are not {dtype}")
    return values


@np.errstate(all="ignore")
def _from_reals(words: list[str], record: TensorRecord, expected: Array | None) -> Array:
    """Floats, or a quantised tensor's values, which a board may print dequantised."""
    words = [word if word.endswith("inf") else word.removesuffix("f") for word in words]
    reals = np.array(list(map(float, words)))
    slack = _half_last_digits(words, reals) + _FLOAT_ROUNDING * np.abs(np.nan_to_num(reals))
    if record.type.dtype.kind == "f":
        values = reals.astype(record.type.dtype)
    else:
        scale, zero = broadcastable(record.quantization, 1) if record.quantization else (1, 0)
        values = quantize(reals, scale, zero, record.type.dtype)
        if not np.all(np.abs(real_units(record, values) - reals) <= slack):
            if (stored := as_stored(reals, record.type)) is None:
                raise ValueError("its values are neither the stored integers nor their real values")
            return stored
    if expected is None:
        return values
    return np.where(np.abs(real_units(record, expected) - reals) <= slack, expected, values)


def _half_last_digits(words: list[str], reals: Array) -> Array:
    """How far printing may have moved each: %f keeps so many decimals, and %g so many digits."""
    parts = [Decimal(word).as_tuple() for word in words if "n" not in word]
    exponents = {int(part.exponent) for part in parts}
    # Whatever the format, zero may be written as 0.0.
    is_fixed = set(words) - {"0.0", "-0.0"} and not any("e" in word for word in words)
    if is_fixed and len(exponents) == 1 and min(exponents) < 0:
        return np.full(len(words), 0.5 * 10.0 ** min(exponents))
    digits = max((len(part.digits) for part in parts), default=0)
    if not all("e" in word for word in words):  # %g drops the zeros at the end
        digits = max(digits, _DIGITS_OF_PRINTF)
    leading = np.floor(np.log10(np.abs(np.nan_to_num(reals, posinf=0, neginf=0))))
    return np.asarray(0.5 * 10.0 ** (leading + 1 - digits))

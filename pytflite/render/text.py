"""How names, numbers and places are written, in every medium."""

from collections.abc import Sequence

import numpy as np

from pytflite.arrays import Array


def printable(text: str) -> str:
    """`text`, with control characters spelt out."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 3]}..."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def place_text(subgraph: int, index: int | str, home: int = 0) -> str:
    """A node or tensor: "3" in the subgraph `home`, and "1/3" in subgraph 1."""
    return str(index) if subgraph == home else f"{subgraph}/{index}"


def shape_text(shape: Sequence[int]) -> str:
    return "x".join("?" if size == -1 else str(size) for size in shape) or "scalar"


def duration_text(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.2f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.1f} us"


def number_text(value: float | None, missing: str = "") -> str:
    """Three significant digits, or all the whole ones where they are no longer than an exponent."""
    if value is None:
        return missing
    return f"{value:.0f}" if 100 <= abs(value) < 1e7 else f"{value:.3g}"


def share_text(share: float, decimals: int = 0) -> str:
    """A percentage that never rounds some to none, or most to all."""
    least = 10 ** -(decimals + 2)
    if 0 < share < least:
        return f"<{least:.{decimals}%}"
    if 1 - least < share < 1:
        return ">99%"
    return f"{share:.{decimals if 0 < share < 1 else 0}%}"


def array_lines(values: Array, most: int) -> list[str]:
    """As NumPy prints it. An array of more than `most` values shows only its edges."""
    return np.array2string(values, 80, precision=5, threshold=most).split("\n")

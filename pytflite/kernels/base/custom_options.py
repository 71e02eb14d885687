"""Numbers from a custom operator's options, which have no schema to vouch for their types."""

import math
from typing import Any

import numpy as np

from pytflite.format.enums import Padding
from pytflite.kernels.base.checks import require
from pytflite.runtime.node import Node


def integer_option(node: Node, name: str, least: int, default: int | None = None) -> int:
    value = _number(node, name, default)
    require(
        least <= value < 2**31, f"{name} must be {least} or more and fit 32 bits, not {value:g}"
    )
    return int(value)


def real_option(node: Node, name: str) -> float:
    """Rounded to float32. The native runtimes read a missing option as 0."""
    return float(np.float32(_number(node, name, 0)))


def _number(node: Node, name: str, default: float | None) -> float:
    value: Any = node.options.get(name, default)
    require(value is not None, f"the option {name} is missing")
    is_number = isinstance(value, int | float) and not math.isnan(value)
    require(is_number, f"{name} must be a number, not {value!r}")
    return float(value)


def c_padding(code: int) -> Padding:
    """MediaPipe's options are C structs, with the padding codes of LiteRT's C interface."""
    require(code in (1, 2), f"the padding code {code} is neither SAME nor VALID")
    return Padding.SAME if code == 1 else Padding.VALID

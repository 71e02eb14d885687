"""How people name nodes and parts of tensors. Nothing here is evaluated as Python."""

import re
from types import EllipsisType

from pytflite.errors import BadValueError

Subscript = tuple[int | slice | EllipsisType, ...]

_INTEGER = r"-?[0-9]{1,18}"
_PLACE = re.compile(r"(?:([0-9]{1,9})/)?([0-9]{1,9})")
_NODES = re.compile(rf"(?:([0-9]{{1,9}})/)?(?:({_INTEGER})|({_INTEGER})?:({_INTEGER})?)")
_SLICE = re.compile(rf"({_INTEGER})?:({_INTEGER})?(?::({_INTEGER})?)?")


def parse_place(text: str, home: int) -> tuple[int, int] | None:
    match = _PLACE.fullmatch(text)
    return (int(match[1] or home), int(match[2])) if match else None


def parse_nodes(text: str) -> tuple[int | None, slice]:
    """The subgraph, if one is named, and the nodes of "3", "3:7", ":7", "-2:" or "1/3:7"."""
    if not (match := _NODES.fullmatch(text.strip())):
        raise BadValueError(f"nodes are given as A:B, which leaves out B, or as N, not {text!r}")
    subgraph, only, start, stop = _integers(match)
    return subgraph, slice(start, stop) if only is None else slice(only, only + 1 or None)


def parse_subscript(text: str) -> Subscript:
    """What stands between NumPy's square brackets: integers, slices and an ellipsis."""
    parts: list[int | slice | EllipsisType] = []
    for part in text.replace(" ", "").removesuffix(",").split(","):
        if re.fullmatch(_INTEGER, part):
            parts.append(int(part))
        elif match := _SLICE.fullmatch(part):
            parts.append(slice(*_integers(match)))
        elif part == "...":
            parts.append(...)
        else:
            raise BadValueError(f"{part!r} is not an integer, a slice such as 2:5, or ...")
    return tuple(parts)


def _integers(match: re.Match[str]) -> list[int | None]:
    return [None if group is None else int(group) for group in match.groups()]

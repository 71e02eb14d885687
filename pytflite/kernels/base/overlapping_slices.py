"""Walks a tensor in slices along one axis."""

from collections.abc import Iterator
from itertools import product

from pytflite.arrays import Shape
from pytflite.plain_data import plain_data

Index = tuple[slice, ...]


@plain_data()
class Slice:
    """One slice of the padded tensor: the cells that exist, and the padding around them."""

    index: Index  # of the cells that exist; it keeps the tensor's rank
    before: int  # cells of padding that this slice has ahead of them
    after: int


def slices(
    shape: Shape,
    axis: int,
    size: int,
    *,
    overlap: int = 0,
    before: int = 0,
    after: int = 0,
    interleaved: bool = False,
) -> Iterator[Slice]:
    """Slices of `size` cells of the padded axis, the last one clipped to what is left.

    Each repeats the last `overlap` cells of the one before, or skips cells if that is negative.
    A slice is one run of memory: it takes a single index of each outer axis, and those change
    slowest. An `interleaved` one takes every other axis whole, as slicing channels needs.
    """
    if not (0 <= axis < len(shape) and size > max(overlap, 0) and min(before, after) >= 0):
        raise ValueError(
            f"cannot slice axis {axis} of {list(shape)} by {size}, with an overlap of {overlap} "
            f"and the padding ({before}, {after})"
        )
    extent = shape[axis]
    end = extent + after
    outer = (
        [slice(0, count)] if interleaved else [slice(i, i + 1) for i in range(count)]
        for count in shape[:axis]
    )
    inner = [slice(0, count) for count in shape[axis + 1 :]]
    for leading in product(*outer):
        for start in range(-before, end, size - overlap):
            stop = min(start + size, end)
            cells = slice(min(max(start, 0), extent), min(max(stop, 0), extent))
            ahead, behind = min(stop, 0) - start, stop - max(start, extent)
            yield Slice((*leading, cells, *inner), max(ahead, 0), max(behind, 0))
            if stop == end:
                break

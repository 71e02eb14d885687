"""How an array's shape suits an input: as one sample, or as a stack of them."""

import math
from collections.abc import Iterable
from itertools import accumulate
from operator import mul

from pytflite.arrays import Array, Shape
from pytflite.errors import BadValueError
from pytflite.inputs.input_array import InputArray
from pytflite.runtime.tensor import Tensor


def fit_shape(array: InputArray, tensor: Tensor) -> None:
    """Values are reordered only if nothing else fits, and moving the channels does."""
    shape = array.values.shape
    if array.is_series or shape == tensor.shape:
        return
    if _reshaping(shape, tensor) is None and (axes := _transposition(shape, tensor)):
        array.convert(array.values.transpose(axes), f"transposed by the axes {list(axes)}")
        shape = array.values.shape
    if (target := _reshaping(shape, tensor)) is None:
        raise BadValueError(
            f"{array.origin} has the shape {list(shape)}, and the input {tensor.name!r} "
            f"takes {list(allowed_shape(tensor))}"
        )
    if target != shape:
        array.convert(
            array.values.reshape(target), f"reshaped from {list(shape)} to {list(target)}"
        )


def count_samples(shape: Shape, tensor: Tensor) -> int:
    """How many samples an array of this shape holds, which is 0 if it does not fit."""

    def stacked(size: int) -> int:
        if not (size and shape and shape[0] and shape[0] % size == 0):
            return 0
        part = (size, *shape[1:])
        # Open axes are stored as 1, which does not make a sequence a stack of single values.
        is_sized = tensor.size > 1 or -1 not in allowed_shape(tensor)[1:]
        fits = _matches(part, tensor) or (is_sized and _is_regrouping(part, tensor.shape))
        return shape[0] // size if fits or _transposition(part, tensor) else 0

    whole = int(_reshaping(shape, tensor) is not None or bool(_transposition(shape, tensor)))
    batch = tensor.shape[0] if tensor.ndim else 1
    if tensor.ndim > 1 and batch == 1:  # rows are samples, even if the batch axis is open
        return stacked(1) or whole
    return whole or stacked(1) or stacked(batch)


def rows_of(stack: Array, row: int, rows: int) -> Array:
    """One sample's part of the first axis, or all of an array that cannot be shared out."""
    if not stack.ndim or len(stack) % rows:
        return stack
    size = len(stack) // rows
    return stack[row * size : (row + 1) * size]


def squeezed(shape: Iterable[int]) -> Shape:
    return tuple(size for size in shape if size != 1)


def _reshaping(shape: Shape, tensor: Tensor) -> Shape | None:
    """The shape in which the input takes these values in the order that they have."""
    if _matches(shape, tensor):
        return shape
    if _is_regrouping(shape, tensor.shape):
        return tensor.shape
    options = [(1, *shape), (*shape, 1), (1, *shape, 1)]
    if len(shape) == 2 and shape[1] == math.prod(tensor.shape[1:]):  # a row for each of a batch
        options.append((shape[0], *tensor.shape[1:]))
    if shape[:1] == (1,):
        options += [shape[1:], (*shape[1:], 1)]
    return next((option for option in options if _matches(option, tensor)), None)


def _transposition(shape: Shape, tensor: Tensor) -> tuple[int, ...] | None:
    """The axes that move the channels to the other end, if the array then fits."""
    rank = len(shape)
    if rank < 3:
        return None
    for axes in ((0, *range(2, rank), 1), (0, rank - 1, *range(1, rank - 1))):
        moved = tuple(shape[axis] for axis in axes)
        if _matches(moved, tensor) or squeezed(moved) == squeezed(tensor.shape):
            return axes
    return None


def allowed_shape(tensor: Tensor) -> Shape:
    """The shape with -1 for each axis that the model leaves open."""
    return tensor.record.shape_signature or tensor.shape


def _matches(shape: Shape, tensor: Tensor) -> bool:
    allowed = allowed_shape(tensor)
    pairs = zip(shape, allowed, strict=False)
    return len(shape) == len(allowed) and all(wanted in (-1, size) for size, wanted in pairs)


def _is_regrouping(one: Shape, other: Shape) -> bool:
    """Whether joining neighbouring axes turns either into the other, as a transposition cannot."""
    cuts, other_cuts = (set(accumulate(shape, mul, initial=1)) for shape in (one, other))
    return math.prod(one) == math.prod(other) and (cuts <= other_cuts or other_cuts <= cuts)

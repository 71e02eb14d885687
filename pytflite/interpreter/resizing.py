"""Giving an input a new shape, under LiteRT's rules."""

import numpy as np
from numpy.typing import ArrayLike

from pytflite.arrays import Shape
from pytflite.errors import BadStateError, BadValueError
from pytflite.runtime.subgraph import Subgraph
from pytflite.runtime.tensor import Tensor


class ResizeError(BadValueError, BadStateError):
    """LiteRT raises ValueError for some wrong arguments, and RuntimeError for others."""


def resize(subgraph: Subgraph, tensor: Tensor, size: ArrayLike, strict: bool) -> None:
    """`strict` allows only the axes that the model marks with -1 to change."""
    try:
        shape = _shape(size)
    except ValueError as error:
        raise ResizeError(f"cannot resize: {error}") from None
    if tensor.is_constant:
        raise BadStateError(f"{tensor} is a constant, and cannot be resized")
    if strict and not fits_signature(tensor, shape):
        raise BadStateError(
            f"a strict resize of {tensor} must match {list(_signature(tensor))}, not {list(shape)}"
        )
    subgraph.resize_input(tensor, shape)


def fits_signature(tensor: Tensor, shape: Shape) -> bool:
    signature = _signature(tensor)
    pairs = zip(shape, signature, strict=False)
    return len(shape) == len(signature) and all(allowed in (-1, size) for size, allowed in pairs)


def _signature(tensor: Tensor) -> Shape:
    return tensor.record.shape_signature or tensor.shape


def _shape(size: ArrayLike) -> Shape:
    array = np.asarray(size)
    sizes = array.tolist() if array.ndim == 1 and array.dtype.kind in "iuf" else None
    if sizes is None or not all(each >= 0 for each in sizes):
        raise BadValueError(f"a shape must be a list of sizes that are not negative, not {size!r}")
    return tuple(map(int, sizes))

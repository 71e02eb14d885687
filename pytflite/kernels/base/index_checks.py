"""Checks of indices that arrive as data, which NumPy would wrap around if they were negative."""

import numpy as np

from pytflite.arrays import Array, Shape
from pytflite.errors import OperatorError


def out_of_range(index: object, length: int, role: str) -> str:
    return f"{role} {index} is out of range: it must lie in [0, {length})"


def require_in_range(indices: Array, length: int, role: str = "the index") -> None:
    if indices.size and not 0 <= indices.min() <= indices.max() < length:
        stray = indices[(indices < 0) | (indices >= length)].flat[0]
        raise OperatorError(out_of_range(stray, length, role))


def flat_positions(coordinates: Array, shape: Shape) -> Array:
    """Where points fall in a flattened array of that shape. The last axis holds each point."""
    positions = np.zeros(coordinates.shape[:-1], np.intp)
    for axis, length in enumerate(shape):
        require_in_range(coordinates[..., axis], length, f"along axis {axis}, the index")
        positions *= length
        positions += coordinates[..., axis]
    return positions

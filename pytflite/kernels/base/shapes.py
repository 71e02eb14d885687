"""Arithmetic on shapes and axes."""

import functools
from collections.abc import Iterable

import numpy as np

from pytflite.arrays import Shape
from pytflite.errors import OperatorError
from pytflite.kernels.base.checks import require
from pytflite.runtime.tensor import MAX_RANK


def resolve_axis(axis: int, rank: int) -> int:
    require(-rank <= axis < rank, f"axis {axis} is out of range for rank {rank}")
    return axis % rank


def with_dim(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def broadcast_shape(shapes: Iterable[Shape]) -> Shape:
    return _broadcast(tuple(shapes))


@functools.lru_cache(maxsize=256)  # NumPy makes an array of each shape, and models repeat theirs
def _broadcast(shapes: tuple[Shape, ...]) -> Shape:
    require(all(len(shape) <= MAX_RANK for shape in shapes), f"a rank is above {MAX_RANK}")
    if len(set(shapes)) == 1 and min(shapes[0], default=0) >= 0:
        return shapes[0]
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError as error:
        listed = " and ".join(str(list(shape)) for shape in shapes)
        raise OperatorError(f"the shapes {listed} do not broadcast") from error

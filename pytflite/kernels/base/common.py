"""What the Prepare of many operators has in common: type groups, checks and shape arithmetic."""

import math
from collections.abc import Iterable

import numpy as np

from pytflite.arrays import Array, Shape
from pytflite.errors import OperatorError, UnsupportedError
from pytflite.format.enums import TensorType as T
from pytflite.numerics.floats import round_to_bfloat16
from pytflite.runtime.tensor import MAX_RANK, Tensor

FLOATS = (T.FLOAT32, T.FLOAT16)
QUANTIZED = (T.INT8, T.UINT8, T.INT16)
INDICES = (T.INT32, T.INT64)


def require(condition: object, fault: str) -> None:
    if not condition:
        raise OperatorError(fault)


def require_type(tensor: Tensor, role: str, *types: T) -> None:
    if tensor.type not in types:
        raise UnsupportedError(f"{role} must be {' or '.join(map(str, types))}, not {tensor.type}")


def require_same_type(first: Tensor, *others: Tensor) -> None:
    for other in others:
        if other.type is not first.type:
            raise OperatorError(
                f"tensor {other.index} is {other.type}, "
                f"and must be {first.type} as tensor {first.index} is"
            )


def same_quantization(a: Tensor, b: Tensor) -> bool:
    """Like the native runtimes, this sees only the parameters of tensors quantised as a whole."""
    return a.type not in QUANTIZED or _scale_and_zero_point(a) == _scale_and_zero_point(b)


def _scale_and_zero_point(tensor: Tensor) -> tuple[float, int]:
    if tensor.quantization is None or tensor.quantization.scales.size != 1:
        return 0.0, 0
    return float(tensor.quantization.scales[0]), tensor.zero_point


def require_same_quantization(first: Tensor, *others: Tensor) -> None:
    for other in others:
        if not same_quantization(first, other):
            raise OperatorError(
                f"tensor {other.index} has the scale and zero point {_scale_and_zero_point(other)},"
                f" and must have those of tensor {first.index}, {_scale_and_zero_point(first)}"
            )


def require_quantization(tensor: Tensor, role: str, steps: int, zero_point: int) -> None:
    """For an operator whose formula has a scale of 1 / `steps` built in."""
    require(
        tensor.zero_point == zero_point and math.isclose(tensor.scale * steps, 1, rel_tol=1e-3),
        f"{role} must have the scale 1/{steps} and the zero point {zero_point}",
    )


def store(output: Tensor, values: Array) -> None:
    """Assignment rounds to every type but bfloat16, which is held as float32."""
    output.data[...] = round_to_bfloat16(values) if output.type is T.BFLOAT16 else values


def require_rank(tensor: Tensor, role: str, *ranks: int) -> None:
    if tensor.ndim not in ranks:
        allowed = " or ".join(map(str, ranks))
        raise OperatorError(f"{role} must have rank {allowed}, not {tensor.ndim}")


def integers(tensor: Tensor, role: str) -> list[int]:
    """The values of a tensor of axes, sizes or indices, flattened."""
    require_type(tensor, role, *INDICES)
    return list(tensor.data.ravel().tolist())


def vector(tensor: Tensor, role: str, count: int | None = None) -> list[int]:
    """The integers of a tensor that must have rank 1, and `count` of them if that is given."""
    require_rank(tensor, role, 1)
    require(count in (None, tensor.size), f"{role} must have {count} numbers, not {tensor.size}")
    return integers(tensor, role)


def require_single(tensor: Tensor, role: str) -> None:
    require(tensor.size == 1, f"{role} must be one number, not {tensor.size}")


def one_integer(tensor: Tensor, role: str) -> int:
    require_single(tensor, role)
    return integers(tensor, role)[0]


def resolve_axis(axis: int, rank: int) -> int:
    require(-rank <= axis < rank, f"axis {axis} is out of range for rank {rank}")
    return axis % rank


def with_dim(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def broadcast_shape(shapes: Iterable[Shape]) -> Shape:
    shapes = list(shapes)
    require(all(len(shape) <= MAX_RANK for shape in shapes), f"a rank is above {MAX_RANK}")
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError as error:
        listed = " and ".join(str(list(shape)) for shape in shapes)
        raise OperatorError(f"the shapes {listed} do not broadcast") from error

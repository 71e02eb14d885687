"""Reads the inputs that hold axes, sizes or indices as Python integers."""

from pytflite.kernels.base.checks import require, require_rank, require_single, require_type
from pytflite.kernels.base.tensor_types import INDICES
from pytflite.runtime.tensor import Tensor


def integers(tensor: Tensor, role: str) -> list[int]:
    """The values of a tensor of axes, sizes or indices, flattened."""
    require_type(tensor, role, *INDICES)
    return list(tensor.data.ravel().tolist())


def vector(tensor: Tensor, role: str, count: int | None = None) -> list[int]:
    """The integers of a tensor that must have rank 1, and `count` of them if that is given."""
    require_vector(tensor, role, count)
    return integers(tensor, role)


def require_vector(tensor: Tensor, role: str, count: int | None) -> None:
    require_rank(tensor, role, 1)
    require(count in (None, tensor.size), f"{role} must have {count} numbers, not {tensor.size}")
    require_type(tensor, role, *INDICES)


def one_integer(tensor: Tensor, role: str) -> int:
    require_single(tensor, role)
    return integers(tensor, role)[0]

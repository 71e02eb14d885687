"""Checks on the tensors of a recurrent operator, and its weights in the form that Eval uses."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from pytflite.arrays import Array
from pytflite.errors import OperatorError
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import require
from pytflite.runtime.tensor import Storage, Tensor


def present(tensor: Tensor | None, role: str) -> Tensor:
    if tensor is None:
        raise OperatorError(f"the model leaves out {role}")
    return tensor


def shaped(tensor: Tensor | None, role: str, *shape: int) -> Tensor:
    tensor = present(tensor, role)
    require(
        tensor.shape == shape, f"{role} must have the shape {list(shape)}, not {list(tensor.shape)}"
    )
    return tensor


def matrix_shape(tensor: Tensor | None, role: str) -> tuple[int, int]:
    shape = present(tensor, role).shape
    require(len(shape) == 2 and all(shape), f"{role} must be a matrix, not of shape {list(shape)}")
    return shape[0], shape[1]


class State:
    """A variable tensor, seen in `shape`. The model may give it any shape of the same size."""

    def __init__(self, tensor: Tensor | None, role: str, *shape: int) -> None:
        self.tensor, self.shape = present(tensor, role), shape
        require(self.tensor.storage is Storage.STATE, f"{role} must be a variable tensor")
        zero_point = self.tensor.zero_point
        require(
            self.tensor.type is not T.INT8 or -128 <= zero_point <= 127,
            f"{role} starts at its zero point, {zero_point}, which does not fit in int8",
        )
        require(
            self.tensor.size == math.prod(shape),
            f"{role} holds {self.tensor.size} values, and a batch of {shape[0]} needs "
            f"{' x '.join(map(str, shape))}: the batch size is fixed when the model is converted",
        )

    @property
    def data(self) -> Array:
        return self.tensor.data.reshape(self.shape)


class GateStack:
    """Call it for one array that holds each gate's tensor, along a new first axis.

    Weights may be graph inputs, so it reads them at Eval, and keeps the array only for constants.
    """

    def __init__(self, tensors: Sequence[Tensor], read: Callable[[Tensor], Array]) -> None:
        self._tensors, self._read = tensors, read
        self._kept: Array | None = None

    def __call__(self) -> Array:
        if self._kept is not None:
            return self._kept
        stack = self.stack()
        if all(tensor.is_constant for tensor in self._tensors):
            self._kept = stack
        return stack

    def stack(self) -> Array:
        """The same array, which is not kept."""
        return np.stack([self._read(tensor) for tensor in self._tensors])


def by_gate(x: Array, weights: Array) -> Array:
    """[..., inputs] times [gates, units, inputs] gives [..., gates, units], in one product."""
    gates, units, inputs = weights.shape
    sums = x.reshape(-1, inputs) @ weights.reshape(-1, inputs).T
    return np.asarray(sums.reshape(*x.shape[:-1], gates, units))

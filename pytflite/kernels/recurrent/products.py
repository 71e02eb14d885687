"""A vector times the weights of every gate at once: in float, hybrid, or in integers."""

from collections.abc import Sequence

import numpy as np

from pytflite.arrays import Array
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import require_same_type, require_type
from pytflite.kernels.linear.weighted_sums import exact_type
from pytflite.kernels.recurrent.operands import GateStack, by_gate, matrix_shape
from pytflite.numerics.hybrid import quantize_rows
from pytflite.runtime.tensor import Tensor

_FLOAT_OR_HYBRID = (T.FLOAT32, T.INT8, T.UINT8)


def gate_scales(tensors: Sequence[Tensor]) -> Array:
    """A column, so that it broadcasts against [gates, units]."""
    return np.array([[tensor.scale] for tensor in tensors], np.float32)


def float_stack(tensors: Sequence[Tensor], role: str) -> GateStack:
    """Float tensors as they are, and hybrid ones dequantised."""
    for tensor in tensors:
        require_type(tensor, role, *_FLOAT_OR_HYBRID)
    return GateStack(
        tensors, lambda t: t.data if t.type is T.FLOAT32 else _signed(t) * np.float32(t.scale)
    )


def integer_stack(tensors: Sequence[Tensor], role: str, *types: T) -> GateStack:
    for tensor in tensors:
        require_type(tensor, role, *types)
    return GateStack(tensors, lambda tensor: tensor.data.astype(np.int64))


class FloatProduct:
    """With integer weights it is hybrid: each row of the input is quantised on its own."""

    def __init__(self, weights: Sequence[Tensor], asymmetric: bool) -> None:
        first = weights[0]
        require_type(first, "the weights", *_FLOAT_OR_HYBRID)
        require_same_type(*weights)
        self.asymmetric = asymmetric
        self.is_diagonal = first.ndim == 1
        self.is_hybrid = first.type is not T.FLOAT32 and not self.is_diagonal
        if self.is_hybrid:
            self.scales, self.dtype = gate_scales(weights), exact_type(255 * 128 * first.shape[1])
            self.weights = GateStack(weights, lambda tensor: _signed(tensor).astype(self.dtype))
        else:
            self.weights = float_stack(weights, "the weights")

    def __call__(self, x: Array) -> Array:
        if self.is_diagonal:
            return np.asarray(x[..., None, :] * self.weights())
        if not self.is_hybrid:
            return by_gate(x, self.weights())
        steps, scales = quantize_rows(x, self.asymmetric)
        sums = by_gate(steps.astype(self.dtype), self.weights()).astype(np.float32)
        return np.asarray(sums * (scales[..., None] * self.scales))


class IntegerProduct:
    """Exact int64 sums of int8 weights times an input less its zero point."""

    def __init__(self, weights: Sequence[Tensor], zero_point: int, input_bits: int) -> None:
        for tensor in weights:
            require_type(tensor, "the weights", T.INT8)
            matrix_shape(tensor, "integer weights")
        self.zero_point, self.scales = zero_point, gate_scales(weights)
        self.largest_input = 2 ** (input_bits - 1) + abs(zero_point)
        self.largest_sum = self.largest_input * 128 * weights[0].shape[1]
        self.dtype = exact_type(self.largest_sum)
        self.weights = GateStack(weights, lambda tensor: tensor.data.astype(self.dtype))

    def __call__(self, x: Array) -> Array:
        centred = np.subtract(x, self.zero_point, dtype=self.dtype)
        return by_gate(centred, self.weights()).astype(np.int64)


def _signed(tensor: Tensor) -> Array:
    # The oldest converters stored signed weights in a uint8 tensor.
    return tensor.data.view(np.int8)

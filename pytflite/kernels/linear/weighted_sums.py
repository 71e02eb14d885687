"""The ways to compute a weighted sum: in float, in integers, and hybrid.

Each turns the input and the weights into plain numbers, lets the operator multiply them in its own
geometry, and turns the sums into outputs. Integers go through floating-point BLAS too, in a type
that Prepare proves wide enough to hold every partial sum exactly.
"""

import math
import warnings
from collections.abc import Callable
from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np

from pytflite.arrays import Array
from pytflite.errors import OperatorError
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import require, require_type
from pytflite.kernels.base.fused_activation import quantized_bounds, real_bounds, requantize_to
from pytflite.kernels.base.scratch_limit import buffer_bytes
from pytflite.kernels.base.tensor_types import largest_centred, largest_stored
from pytflite.kernels.linear.blockwise import block_scales, scale_blocks
from pytflite.kernels.linear.optimized_rounding import optimized_rounding
from pytflite.numerics.fast_requantize import fast_requantize, has_fast_form, largest_chunk
from pytflite.numerics.floats import round_to_bfloat16
from pytflite.numerics.hybrid import quantize_rows, quantize_rows_as_xnnpack
from pytflite.numerics.rescale import Requantize, Rescale, Rounding
from pytflite.plain_data import plain_data
from pytflite.runtime.node import Node
from pytflite.runtime.tensor import Tensor

Multiply = Callable[[Array], Array]  # the input's numbers to sums, with channels last

SIGNED_WEIGHTS = (T.INT8, T.INT4, T.INT2)
REAL_WEIGHTS = (T.FLOAT32, T.FLOAT16, T.BFLOAT16)

# For each type of input, those of the weights and of the bias.
_INTEGER_OPERANDS = {
    T.UINT8: ((T.UINT8,), (T.INT32,)),
    T.INT8: (SIGNED_WEIGHTS, (T.INT32,)),
    T.INT16: ((*SIGNED_WEIGHTS, T.INT16), (T.INT16, T.INT32, T.INT64)),
}
_EXACT_IN_FLOAT32 = 2**24
_QUANTIZING_BYTES = 20  # of temporaries, for each input
_REQUANTIZING_BYTES = 44  # of temporaries, for each sum


@plain_data()
class Operands:
    """A layer's tensors, by role."""

    x: Tensor
    weights: Tensor
    bias: Tensor | None
    output: Tensor
    channel_axis: int  # of the weights
    depth_axis: int | None = None  # the weights' axis that is summed; None for all but the channels

    @property
    def channels(self) -> int:
        return self.weights.shape[self.channel_axis]

    def weight_scales(self) -> Array:
        """One scale, or one for each output channel."""
        quantization = self.weights.quantization
        if quantization is None:
            raise OperatorError("integer weights must be quantised, and these have no scale")
        require(
            quantization.scales.size == 1 or quantization.axis == self.channel_axis,
            f"the weights have scales along axis {quantization.axis}, not {self.channel_axis}",
        )
        return quantization.scales

    def largest_sum(self, largest_input: int, weight_zero_point: int) -> int:
        """A bound on the magnitude of any partial sum of products."""
        weights = self.weights
        others = tuple(axis for axis in range(weights.ndim) if axis != self.channel_axis)
        summed = others if self.depth_axis is None else (self.depth_axis,)
        terms = math.prod(weights.shape[axis] for axis in summed)
        most = largest_centred(weights, weight_zero_point)
        if not weights.is_constant:
            return largest_input * most * terms
        dtype = np.int16 if most < 2**15 else np.int32
        magnitudes = np.subtract(weights.data, weight_zero_point, dtype=dtype)
        np.abs(magnitudes, out=magnitudes)
        total = np.int32 if most * terms < 2**31 else np.int64  # the narrower is twice as quick
        return largest_input * int(magnitudes.sum(summed, total).max(initial=0))


class FloatWeightedSum:
    """Sums in float32, then the bias and the activation's clamp.

    Every weighted sum is made in Prepare, which checks the operands' types. `weights()` gives the
    weights as plain numbers of `dtype`, and a call computes the output from `x` with `multiply`.
    """

    def __init__(self, operands: Operands, activation: int) -> None:
        require_type(operands.output, "the output", operands.x.type)
        if operands.bias:
            require_type(operands.bias, "the bias", *REAL_WEIGHTS)
        self.operands = operands
        self.low, self.high = real_bounds(activation)

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.float32)

    def weights(self) -> Array:
        return self.operands.weights.data.astype(self.dtype, copy=False)

    def working_bytes(self, inputs: int, outputs: int) -> int:
        """The memory that this many values take, besides what the multiplication does."""
        return 4 * outputs + buffer_bytes(outputs, 4)

    def __call__(
        self, x: Array, multiply: Multiply, output: Array, extremes: Array | None = None
    ) -> None:
        """If `x` is a band of an entry, `extremes` has the whole entry's minimum and maximum."""
        sums = self.sums(x.astype(np.float32, copy=False), multiply, extremes)
        if self.operands.bias:
            sums += self.operands.bias.data.ravel()
        sums.reshape(output.shape).clip(self.low, self.high, out=output)

    def sums(self, x: Array, multiply: Multiply, extremes: Array | None = None) -> Array:
        return multiply(x)


class HybridMethod(Enum):
    """How the input is quantised: by SymmetricQuantizeFloats, AsymmetricQuantizeFloats or "qd8"."""

    SYMMETRIC = "symmetric"
    ASYMMETRIC = "asymmetric"
    ASYMMETRIC_WEIGHT_SCALE_FIRST = "asymmetric, and the two scales are applied one at a time"
    XNNPACK = "asymmetric in XNNPACK's way, and the input's scale is applied first"

    def quantize(self, rows: Array, extremes: Array | None = None) -> tuple[Array, Array]:
        """The rows as whole numbers less their zero points, and a column of their scales."""
        if self is HybridMethod.XNNPACK:
            return quantize_rows_as_xnnpack(rows, extremes)
        return quantize_rows(rows, self is not HybridMethod.SYMMETRIC, extremes)


class HybridWeightedSum(FloatWeightedSum):
    """Float inputs and outputs around integer weights. Each batch entry is quantised on its own."""

    by_pixel = False  # or each pixel of an image is, if a convolution sets this

    def __init__(self, operands: Operands, activation: int, method: HybridMethod) -> None:
        super().__init__(operands, activation)
        self.method = method
        self.scales = operands.weight_scales()

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        """This reads all the weights, which a compiled dense layer need never do."""
        return exact_type(self.operands.largest_sum(255, 0))

    def weights(self) -> Array:
        # The oldest converters stored signed weights in a uint8 tensor.
        return self.operands.weights.data.view(np.int8).astype(self.dtype)

    def working_bytes(self, inputs: int, outputs: int) -> int:
        return _hybrid_bytes(inputs, outputs)

    def sums(self, x: Array, multiply: Multiply, extremes: Array | None = None) -> Array:
        rows, extremes = (x, None) if self.by_pixel else (x.reshape(len(x), -1), extremes)
        steps, scales = self.method.quantize(rows, extremes)
        sums = multiply(steps.reshape(x.shape).astype(self.dtype)).astype(np.float32)
        scales = scales.reshape(*scales.shape, *(1,) * (sums.ndim - scales.ndim))
        if self.method is HybridMethod.ASYMMETRIC_WEIGHT_SCALE_FIRST:
            return np.asarray(sums * self.scales * scales)
        if self.method is HybridMethod.XNNPACK:
            return np.asarray(sums * scales * self.scales)
        return np.asarray(sums * (scales * self.scales))


class BlockwiseWeightedSum(FloatWeightedSum):
    """Hybrid, with a scale for each block of a row of weights. The scales go into the weights."""

    def __init__(
        self, operands: Operands, activation: int, scales: Tensor, method: HybridMethod
    ) -> None:
        super().__init__(operands, activation)
        self.method = method
        self.scales_tensor = scales
        self.scales = block_scales(operands.weights, scales)  # as the file has them
        self.scales_in_bfloat16 = method is HybridMethod.XNNPACK  # so they are rounded for use

    def weights(self) -> Array:
        scales = round_to_bfloat16(self.scales) if self.scales_in_bfloat16 else self.scales
        return scale_blocks(self.operands.weights.data, scales)

    def working_bytes(self, inputs: int, outputs: int) -> int:
        return _hybrid_bytes(inputs, outputs)

    def sums(self, x: Array, multiply: Multiply, extremes: Array | None = None) -> Array:
        steps, scales = self.method.quantize(x)
        return np.asarray(multiply(steps) * scales)


class IntegerWeightedSum:
    """Exact sums of integers less their zero points, the bias, and MultiplyByQuantizedMultiplier.

    It is called as `FloatWeightedSum` is. An int32 output gets the sums of the stored values, with
    no rescaling. `rounding`, if given, replaces the profile's.
    """

    def __init__(
        self, node: Node, operands: Operands, activation: int, rounding: Rounding | None = None
    ) -> None:
        x, weights, bias, output = operands.x, operands.weights, operands.bias, operands.output
        weight_types, bias_types = _INTEGER_OPERANDS[x.type]
        require_type(weights, "the weights", *weight_types)
        if bias:
            require_type(bias, "the bias", *bias_types)
        self.operands = operands
        bias_type = bias.type if bias else node.options.get("quantized_bias_type")
        if not bias and node.op in node.profile.narrow_without_bias:
            bias_type = T.INT32
        self.is_wide = x.type is T.INT16 and (
            bias_type != T.INT32 or weights.type is T.INT16 or node.op in node.profile.always_wide
        )
        ties_up: Array | bool = False
        if x.type is T.UINT8:
            rounding = rounding or node.profile.uint8_layer_rounding
        is_open = node.profile.optimized and not rounding
        if is_open and (optimized := optimized_rounding(node, x, weights, bias)):
            (rounding, ties_up), self.is_wide = optimized, False
        self.input_zero_point, self.weight_zero_point = _zero_points(node, operands)
        largest_input = largest_centred(x, self.input_zero_point)
        self.largest_sum = operands.largest_sum(largest_input, self.weight_zero_point)
        self.largest_accumulator = self.largest_sum + largest_stored(bias)
        if output.type is T.INT32:
            self.requantize = Requantize(Rescale.of(1, Rounding.FLOAT), 0, -(2**31), 2**31 - 1)
        else:
            rescale = node.profile.rescale(
                node.op,
                x.scale,
                _scales_in_use(node, operands),
                over=output.scale,
                per_channel=operands.weight_scales().size > 1,
                wide=self.is_wide,
                largest=self.largest_accumulator,
                rounding=rounding,
            ).with_ties_up(ties_up)
            self.requantize = requantize_to(output, rescale, quantized_bounds(node, activation))
        self.is_wide |= self.largest_accumulator >= 2**31 and not node.profile.wraps
        self.dtype = exact_type(self.largest_sum)
        self.output_multiple = output.size  # every call's output has a multiple of this size

    def weights(self) -> Array:
        return np.subtract(self.operands.weights.data, self.weight_zero_point, dtype=self.dtype)

    def working_bytes(self, inputs: int, outputs: int) -> int:
        at_once = min(outputs, largest_chunk(self.operands.channels)) if self._is_fast else outputs
        return self.dtype.itemsize * (inputs + outputs) + _REQUANTIZING_BYTES * at_once

    def __call__(
        self, x: Array, multiply: Multiply, output: Array, extremes: Array | None = None
    ) -> None:
        if self._fast_requantize:
            self._fast_requantize(multiply(self._centred(x)), output)
        else:
            output[...] = self.requantize(self.accumulators(x, multiply)).reshape(output.shape)

    def accumulators(self, x: Array, multiply: Multiply) -> Array:
        """The sums with their bias: in 64 bits if `is_wide`, and otherwise wrapped to 32."""
        sums = multiply(self._centred(x))
        if self.largest_sum >= 2**31:
            sums = sums.astype(np.int64)
        sums = sums.astype(np.int64 if self.is_wide else np.int32)
        if self.operands.bias:
            sums += self.operands.bias.data.ravel()
        return sums

    def _centred(self, x: Array) -> Array:
        centred = x.astype(self.dtype)
        centred -= self.input_zero_point
        return centred

    @cached_property
    def _is_fast(self) -> bool:
        bias = self.operands.bias
        if not has_fast_form(self.requantize) or (bias and not bias.is_constant):
            return False
        return self.largest_accumulator < 2**31

    @cached_property
    def _fast_requantize(self) -> Callable[[Array, Array], None] | None:
        if not self._is_fast:
            return None
        bias = np.zeros(self.operands.channels, np.int64)
        if self.operands.bias:
            bias += self.operands.bias.data.ravel()
        return fast_requantize(self.requantize, bias, self.output_multiple)


WeightedSum = FloatWeightedSum | IntegerWeightedSum


def _zero_points(node: Node, operands: Operands) -> tuple[int, int]:
    """Those that the kernel subtracts from the input and from the weights."""
    if operands.output.type is T.INT32:
        return 0, 0
    has_one_scale, weights = operands.weight_scales().size == 1, operands.weights
    is_affine = weights.type is T.UINT8 or (node.kernel.reads_weight_zero_point and has_one_scale)
    return operands.x.zero_point, weights.zero_point if is_affine else 0


def _scales_in_use(node: Node, operands: Operands) -> Array:
    scales = operands.weight_scales()
    if scales.size == 1 or node.op not in node.profile.one_weight_scale:
        return scales
    warnings.warn(
        f"{node.op} has a scale for each column, which LiteRT reads as 0, so every result is 0. "
        "Quantise its weights with one scale, or name no numerics to see the true products.",
        stacklevel=1,
    )
    return np.zeros_like(scales)


def _hybrid_bytes(inputs: int, outputs: int) -> int:
    return _QUANTIZING_BYTES * inputs + 20 * outputs


def exact_type(largest_sum: int) -> np.dtype[Any]:
    return np.dtype(np.float32 if largest_sum <= _EXACT_IN_FLOAT32 else np.float64)

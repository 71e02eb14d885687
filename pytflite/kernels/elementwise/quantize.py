"""Conversions between real numbers and quantised integers, and from one scale to another."""

import numpy as np

from pytflite.arrays import Array
from pytflite.errors import OperatorError
from pytflite.format.enums import PACKED_BITS
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import require, require_type
from pytflite.kernels.base.custom_options import real_option
from pytflite.kernels.base.fused_activation import requantize_to
from pytflite.kernels.base.tensor_types import QUANTIZED, largest_centred
from pytflite.kernels.base.unary import table_entries
from pytflite.numerics.affine import broadcastable, dequantize, quantize_steps, quantize_to_even
from pytflite.numerics.rescale import Requantize, in_whole_vectors
from pytflite.runtime.node import Kernel, Node
from pytflite.runtime.registry import register
from pytflite.runtime.tensor import Tensor

_FLOAT_LANES, _BYTE_LANES = 8, 16  # what LiteRT's optimised loops take at a time
_LEAST_TOLERANCE = 0.1  # below it, NumericVerify never fails


def _parameters(tensor: Tensor) -> tuple[Array, Array]:
    """Scales and zero points that broadcast against the tensor in its present shape."""
    if tensor.quantization is None:
        raise OperatorError(f"{tensor} must be quantised, and has no scale")
    count = tensor.quantization.scales.size
    axis = 0 if tensor.ndim == 1 else tensor.quantization.axis
    require(
        count == 1 or tensor.shape[axis : axis + 1] == (count,),
        f"{tensor} has {count} scales, which does not match its axis {axis}",
    )
    return broadcastable(tensor.quantization, tensor.ndim)


@register("QUANTIZE", max_version=6)
class Quantize(Kernel):
    types = (T.FLOAT32, T.FLOAT16, *QUANTIZED, T.INT32)
    only_converts = True

    requantize: Requantize | None  # of integers, once centred on their zero point
    to_even: Array  # which floats are multiplied by `reciprocals`; the rest go over `divisors`

    def prepare(self, node: Node) -> None:
        (x,), (output,), profile = node.inputs, node.outputs, node.profile
        output.resize(x.shape)
        if x.dtype.kind == "f":
            require_type(output, "the output", *QUANTIZED, T.INT4, T.UINT4)
            self.requantize = None
            self.scales, self.zero_points = _parameters(output)
            require((self.scales > 0).all(), "the output's scales must be positive")
            self.to_even = np.array(profile.quantizes_to_even)
            self.reciprocals, self.divisors = 1 / self.scales, self.scales
            if profile.optimized and self.scales.size == 1 and output.type in QUANTIZED:
                self.to_even = in_whole_vectors(x.shape, _FLOAT_LANES)
                self.divisors = self.scales.astype(np.float64)
            elif profile.quantizes_to_even and (x.type, output.type) == (T.FLOAT16, T.INT8):
                self.reciprocals = self.reciprocals.astype(np.float16).astype(np.float32)
        else:
            require_type(output, "the output", *QUANTIZED, T.INT32)
            rescale = node.profile.rescale(
                node.op, x.scale, over=output.scale, largest=largest_centred(x)
            )
            if profile.optimized and x.dtype.itemsize == output.dtype.itemsize == 1:
                rescale = rescale.with_ties_up(in_whole_vectors(x.shape, _BYTE_LANES))
            self.requantize = requantize_to(output, rescale)

    def eval(self, node: Node) -> None:
        (x,), (output,) = node.inputs, node.outputs
        if self.requantize:
            output.data[...] = self.requantize(x.data.astype("int64") - x.zero_point)
            return
        if not self.to_even.all():
            real = np.asarray(x.data, self.divisors.dtype) / self.divisors
            output.data[...] = quantize_steps(real, self.zero_points, output.dtype)
        if node.profile.quantizes_to_even and (x.type, output.type) == (T.FLOAT16, T.UINT8):
            # XNNPACK has no vector code for this pair, and computes it as it does a table.
            output.data[...] = table_entries(node, x.data).clip(*output.type.limits)
        elif self.to_even.any():
            even = quantize_to_even(x.data, self.reciprocals, self.zero_points, output.dtype)
            np.copyto(output.data, even, where=self.to_even)
        if output.type in PACKED_BITS:
            output.data.clip(*output.type.limits, out=output.data)


@register("DEQUANTIZE", max_version=10)
class Dequantize(Kernel):
    types = (*QUANTIZED, T.FLOAT16, T.BFLOAT16, *PACKED_BITS)
    only_converts = True

    def prepare(self, node: Node) -> None:
        (x,), (output,) = node.inputs, node.outputs
        require_type(output, "the output", T.FLOAT32)
        output.resize(x.shape)
        self.only_widens = x.dtype.kind == "f"
        if not self.only_widens:
            self.scales, self.zero_points = _parameters(x)

    def eval(self, node: Node) -> None:
        x, output = node.inputs[0].data, node.outputs[0].data
        output[...] = x if self.only_widens else dequantize(x, self.scales, self.zero_points)


@register("NumericVerify")
class NumericVerify(Kernel):
    """The converter's quantisation debugger: how far a tensor is from its float counterpart."""

    inputs = 2
    types = (*QUANTIZED, T.FLOAT16)

    def prepare(self, node: Node) -> None:
        (x, reference), (output,) = node.inputs, node.outputs
        require_type(reference, "the reference", T.FLOAT32)
        require_type(output, "the output", T.FLOAT32)
        require(
            reference.size == x.size, f"the reference has {reference.size} values, not {x.size}"
        )
        output.resize(x.shape)
        self.parameters = None if x.type is T.FLOAT16 else _parameters(x)
        steps = real_option(node, "tolerance")
        may_fail = real_option(node, "log_if_failed") and steps >= _LEAST_TOLERANCE
        scale = self.parameters[0] if self.parameters else 0
        self.limit = np.float32(steps) * scale if may_fail else np.inf

    def eval(self, node: Node) -> None:
        (x, reference), errors = (t.data for t in node.inputs), node.outputs[0].data
        real = dequantize(x, *self.parameters) if self.parameters else x
        errors[...] = real - reference.reshape(x.shape)
        if (misses := np.flatnonzero(np.abs(errors) > self.limit)).size:
            first = misses[0]
            raise OperatorError(
                f"element {first} is {real.flat[first]:g} and its reference is "
                f"{reference.flat[first]:g}, which is past the tolerance"
            )

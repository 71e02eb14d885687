"""Operators that combine two broadcast inputs, element by element."""

import math
from typing import ClassVar

import numpy as np

from pytflite.arrays import Array
from pytflite.format.enums import Activation
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import require, require_same_type
from pytflite.kernels.base.fused_activation import (
    open_bounds,
    plain_bounds,
    quantized_bounds,
    requantize_to,
)
from pytflite.kernels.base.shapes import broadcast_shape
from pytflite.kernels.base.tensor_types import FLOATS, QUANTIZED, largest_centred, store
from pytflite.kernels.base.unary import table_entries
from pytflite.kernels.elementwise.binary_formulas import (
    Formula,
    MultipliedSum,
    Plain,
    QuantizedProduct,
    QuantizedSquaredSum,
    QuantizedSum,
    ShiftedSum,
    TabulatedSquare,
)
from pytflite.kernels.elementwise.binary_vector_loops import (
    VectorProduct,
    VectorSum,
    innermost_run,
)
from pytflite.numerics.affine import dequantize
from pytflite.numerics.fixed_point import checked_log2, quantize_multiplier
from pytflite.numerics.rescale import Rescale, Rounding, in_whole_vectors
from pytflite.runtime.node import Kernel, Node
from pytflite.runtime.registry import register
from pytflite.runtime.tensor import Tensor

_LANES = 16  # what LiteRT's optimised loops take at a time; half as many of uint8
_MULTIPLIER_BITS = 21  # of the larger one in a `MultipliedSum`, so that the sum fits in 32 bits


class Binary(Kernel):
    """An operator of two inputs that broadcast against each other.

    Prepare calls `check_types`, sizes the output, and keeps what `choose_formula` returns as
    `formula`. Eval only applies it. The JIT and `explain` read the same `formula`, so a subclass
    puts all its arithmetic there, and does not override `eval`.
    """

    inputs = 2

    def check_types(self, node: Node) -> None:
        require_same_type(*node.inputs, *node.outputs)

    def choose_formula(self, node: Node) -> Formula:
        raise NotImplementedError

    def prepare(self, node: Node) -> None:
        self.check_types(node)
        node.outputs[0].resize(broadcast_shape(x.shape for x in node.inputs))
        self.formula = self.choose_formula(node)

    def eval(self, node: Node) -> None:
        a, b = node.inputs
        store(node.outputs[0], self.formula(a.data, b.data))


class PlainBinary(Binary):
    """A function of the stored values, whatever their scales."""

    function: Formula

    def choose_formula(self, node: Node) -> Formula:
        return Plain(self.function)


class FusedBinary(Binary):
    """Arithmetic with a fused activation: `function` itself, unless the inputs are quantised."""

    function: ClassVar[np.ufunc]

    def activation(self, node: Node) -> int:
        return int(node.options.fused_activation_function)

    def quantized_formula(self, node: Node, activation: int) -> Formula:
        raise NotImplementedError

    def choose_formula(self, node: Node) -> Formula:
        x, activation = node.inputs[0], self.activation(node)
        # An int16 without a scale is an ordinary integer.
        if x.type in QUANTIZED and (x.quantization or x.type is not T.INT16):
            return self.quantized_formula(node, activation)
        return self.plain_formula(node, activation)

    def plain_formula(self, node: Node, activation: int) -> Formula:
        output = node.outputs[0]
        if output.type is T.COMPLEX64:
            require(activation == Activation.NONE, "complex numbers cannot have an activation")
            return Plain(self.function)
        if node.profile.arithmetic_keeps_infinity:
            return Plain(self.function, *open_bounds(activation))
        return Plain(self.function, *plain_bounds(activation, output.dtype))


class SignedSum(FusedBinary):
    """ADD and SUB, which are a + sign * b."""

    sign: ClassVar[int]
    needs_symmetric_int16 = True

    def quantized_formula(self, node: Node, activation: int) -> Formula:
        (a, b), (output,), profile = node.inputs, node.outputs, node.profile
        bounds, zero_points = quantized_bounds(node, activation), (a.zero_point, b.zero_point)
        if shifts := _power_of_two_shifts(node):
            return ShiftedSum(shifts, self.sign, *bounds)
        if profile.add_by_multipliers:
            ratios = [float(profile.ratio(node.op, x.scale, over=output.scale)) for x in (a, b)]
            shift = _MULTIPLIER_BITS - math.frexp(max(ratios))[1]
            multipliers = round(ratios[0] * 2**shift), self.sign * round(ratios[1] * 2**shift)
            return MultipliedSum(zero_points, multipliers, shift, output.zero_point, *bounds)
        left_shift = 15 if output.type is T.INT16 else 20
        common_scale = 2 * max(a.scale, b.scale)
        first, second = (profile.rescale(node.op, x.scale, over=common_scale) for x in (a, b))
        unit, largest = 2**left_shift * output.scale, _largest_total(a, b, left_shift)
        to_output = profile.rescale(node.op, common_scale, over=unit, largest=largest)
        requantize = requantize_to(output, to_output, bounds)
        fields = zero_points, left_shift, (first, second), self.sign, requantize
        is_elementwise = a.size == b.size == output.size
        if profile.optimized and self.sign > 0 and is_elementwise and a.type is not T.UINT8:
            return VectorSum(*fields, in_whole_vectors(output.shape, _LANES))
        return QuantizedSum(*fields)


def _largest_total(a: Tensor, b: Tensor, left_shift: int) -> int:
    """A bound on a `QuantizedSum`'s total. The common scale at least halves each term."""
    return sum(-(-(largest_centred(x) << left_shift) // 2) for x in (a, b))


def _power_of_two_shifts(node: Node) -> tuple[int, int] | None:
    """The right shifts that take each input to the output's scale, if `ShiftedSum` applies."""
    is_wanted = node.profile.add_shifts_powers_of_two and node.options.pot_scale_int16
    if not is_wanted or node.outputs[0].type is not T.INT16:
        return None
    tensors = *node.inputs, *node.outputs
    a, b, output = (checked_log2(tensor.scale) for tensor in tensors)
    if a is None or b is None or output != max(a, b) or any(t.zero_point for t in tensors):
        return None
    return max(b - a, 0), max(a - b, 0)


@register("ADD", max_version=6)
class Add(SignedSum):
    types = (*FLOATS, *QUANTIZED, T.INT32, T.INT64)
    options = "AddOptions"
    function = np.add
    sign = 1

    def activation(self, node: Node) -> int:
        is_ignored = node.inputs[0].type is T.INT32 and not node.profile.add_clamps_int32
        return Activation.NONE if is_ignored else super().activation(node)


@register("SUB", max_version=5)
class Sub(SignedSum):
    types = (*FLOATS, *QUANTIZED, T.INT32, T.INT64)
    options = "SubOptions"
    function = np.subtract
    sign = -1


@register("MUL", max_version=8)
class Mul(FusedBinary):
    types = (*FLOATS, *QUANTIZED, T.INT32, T.INT64, T.UINT32, T.COMPLEX64)
    options = "MulOptions"
    function = np.multiply
    needs_symmetric_int16 = True

    def narrows(self, node: Node) -> bool:
        """Whether this is the form with int16 inputs and an 8-bit output."""
        return node.inputs[0].type is T.INT16 and node.outputs[0].type in (T.INT8, T.UINT8)

    def check_types(self, node: Node) -> None:
        require_same_type(*node.inputs, *([] if self.narrows(node) else node.outputs))

    def choose_formula(self, node: Node) -> Formula:
        output = node.outputs[0]
        if self.narrows(node):
            # LiteRT ignores the scales here: it rounds to a 16-bit fraction, then to an 8-bit one.
            # It calls the two primitives itself, so every build rounds twice.
            narrowing = Rescale.from_parts(2**16, -8, Rounding.DOUBLE)
            bounds = quantized_bounds(node, self.activation(node))
            return QuantizedProduct((0, 0), requantize_to(output, narrowing, bounds))
        return super().choose_formula(node)

    def quantized_formula(self, node: Node, activation: int) -> Formula:
        (a, b), (output,) = node.inputs, node.outputs
        if node.profile.squares_by_table:
            real = dequantize(np.arange(256).astype(a.dtype), a.scale, a.zero_point)
            entries = table_entries(node, real * real).clip(*quantized_bounds(node, activation))
            return TabulatedSquare(entries.astype(output.dtype))
        largest = largest_centred(a) * largest_centred(b)
        rescale = node.profile.rescale(
            node.op, a.scale, b.scale, over=output.scale, largest=largest
        )
        requantize = requantize_to(output, rescale, quantized_bounds(node, activation))
        zero_points = a.zero_point, b.zero_point
        if node.profile.optimized and a.type is not T.INT16 and rescale.ratio >= 1:
            lanes = _LANES if a.type is T.INT8 else _LANES // 2
            left_shift = int(quantize_multiplier(rescale.ratio)[1])
            run, repeats = innermost_run(a.shape, b.shape)
            in_vectors, saturates = in_whole_vectors(run, lanes), a.type is T.INT8 or not repeats
            return VectorProduct(zero_points, requantize, in_vectors, left_shift, saturates)
        return QuantizedProduct(zero_points, requantize)


def squared_difference(a: Array, b: Array) -> Array:
    return np.asarray(np.square(a - b))


@register("SQUARED_DIFFERENCE", max_version=2)
class SquaredDifference(Binary):
    types = (*FLOATS, T.INT8, T.INT16, T.INT32)

    def choose_formula(self, node: Node) -> Formula:
        (a, b), (output,), profile = node.inputs, node.outputs, node.profile
        if a.type not in QUANTIZED:
            return Plain(squared_difference)
        left_shift = 7 if a.type is T.INT8 else 0
        common_scale = 2 * max(a.scale, b.scale)
        first, second = (profile.rescale(node.op, x.scale, over=common_scale) for x in (a, b))
        unit, largest = 4**left_shift * output.scale, _largest_total(a, b, left_shift) ** 2
        to_output = profile.rescale(node.op, common_scale**2, over=unit, largest=largest)
        requantize, zero_points = requantize_to(output, to_output), (a.zero_point, b.zero_point)
        return QuantizedSquaredSum(zero_points, left_shift, (first, second), -1, requantize)

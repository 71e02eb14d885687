"""Elementwise operators of one input."""

from collections.abc import Callable

import numpy as np

from pytflite.arrays import Array
from pytflite.format.enums import PACKED_BITS
from pytflite.format.enums import TensorType as T
from pytflite.jit.codegen.formula import Formula, formula
from pytflite.jit.codegen.ir import F32, I32, Value
from pytflite.jit.codegen.vector import basic, complex_parts, fixed_point, real
from pytflite.jit.lower.checks import refuse_any
from pytflite.jit.lower.dispatch import NO_VECTOR_FORM, lower, only_if, takes_complex
from pytflite.jit.lower.reduce_axes import squares
from pytflite.jit.lower.requantize import requantize
from pytflite.jit.lower.tables import look_up
from pytflite.jit.lower.vector_loops import either
from pytflite.jit.plan.builder import Builder
from pytflite.jit.plan.lazy_array import LazyArray
from pytflite.jit.plan.views import memory_type
from pytflite.kernels.base.tensor_types import QUANTIZED
from pytflite.kernels.base.unary import Unary
from pytflite.kernels.elementwise import unary_math
from pytflite.kernels.elementwise.activations import Clamp, Logistic, Tanh
from pytflite.kernels.elementwise.cast import Cast, ComplexAbs, FromComplex, Imag, Real
from pytflite.kernels.elementwise.leaky_activations import Elu, Gelu, HardSwish, LeakyRelu
from pytflite.kernels.elementwise.quantize import Dequantize, Quantize
from pytflite.numerics.rescale import Requantize, in_whole_vectors
from pytflite.runtime.node import Node

_FORMULAS: dict[type[Unary], Formula] = {
    unary_math.Abs: formula(basic.absolute),
    unary_math.Ceil: formula(real.ceil),
    unary_math.Cos: formula(real.cos),
    unary_math.Exp: formula(real.exp),
    unary_math.Floor: formula(real.floor),
    unary_math.Log: formula(real.log),
    unary_math.LogicalNot: formula(basic.is_zero),
    unary_math.Neg: formula(Value.__neg__),
    unary_math.Round: formula(real.nearest),
    unary_math.Rsqrt: formula(real.inverse_root),
    unary_math.Sign: formula(basic.sign),
    unary_math.Sin: formula(real.sin),
    unary_math.Sqrt: formula(real.builtin, "sqrt"),
    Elu: formula(real.elu),
    HardSwish: formula(real.hard_swish),
    Logistic: formula(real.logistic),
    Tanh: formula(real.tanh),
}


@lower.register
def _(kernel: Unary, node: Node, builder: Builder) -> None:
    x, (output,) = builder[node.inputs[0]], node.outputs
    if isinstance(kernel, unary_math.Root) and kernel.checks_values:
        refuse_any(builder, node, x, "lt", node.inputs[0].zero_point, unary_math.NEGATIVE_ROOT)
    if kernel.table:
        builder[output] = look_up(builder, x, kernel.table.data)
        return
    if isinstance(kernel, LeakyRelu):
        builder[output] = builder.apply(
            formula(real.leak), x, LazyArray.constant(kernel.alpha, F32)
        )
    elif isinstance(kernel, unary_math.Square):
        builder[output] = squares(builder, formula(real.power, 2), x)
    elif isinstance(kernel, Gelu):
        builder[output] = builder.apply(formula(real.gelu, kernel.is_approximate), x)
    else:
        only_if(type(kernel) in _FORMULAS, NO_VECTOR_FORM)
        builder[output] = builder.apply(_FORMULAS[type(kernel)], x)


@lower.register
def _(kernel: HardSwish, node: Node, builder: Builder) -> None:
    lower.dispatch(Unary)(kernel, node, builder)
    if (table := kernel.tail_table) is not None:
        x, (output,) = builder[node.inputs[0]], node.outputs
        body, where = builder[output], in_whole_vectors(output.shape, kernel.lanes)
        builder[output] = either(builder, where, lambda: body, lambda: look_up(builder, x, table))


@lower.register
def _(kernel: Clamp, node: Node, builder: Builder) -> None:
    if kernel.table is None:
        clamp = formula(basic.clamp, kernel.low, kernel.high)
        builder[node.outputs[0]] = builder.apply(clamp, builder[node.inputs[0]])
    else:
        _change_scale(node, builder, kernel.requantize)


@lower.register
def _(kernel: Quantize, node: Node, builder: Builder) -> None:
    (x,), (output,) = node.inputs, node.outputs
    if kernel.requantize:
        fits = x.dtype.itemsize <= 2 and (
            output.dtype.itemsize <= 2
            or 2**16 * x.scale / output.scale + abs(output.zero_point) < 2**22
        )
        only_if(fits, "it rescales from 32 bits, or to numbers that need them")
        _change_scale(node, builder, kernel.requantize)
        return
    only_if(
        kernel.scales.size == 1 and output.type in QUANTIZED,
        "it has a scale for each channel, or a packed output",
    )
    limits = np.iinfo(output.dtype)
    constants = output.zero_point, limits.min, limits.max

    def quantized(function: Callable[..., Value], operand: Array) -> LazyArray:
        step, scale = formula(function, *constants), LazyArray.constant(operand)
        return builder.apply(step, builder[x], scale, dtype=output.dtype)

    builder[output] = either(
        builder,
        kernel.to_even,
        lambda: quantized(fixed_point.quantize_to_even, kernel.reciprocals),
        lambda: quantized(fixed_point.quantize, kernel.divisors),
    )


@lower.register
def _(kernel: Dequantize, node: Node, builder: Builder) -> None:
    (x,), (output,) = node.inputs, node.outputs
    only_if(
        not kernel.only_widens and kernel.scales.size == 1,
        "it has no scale, or one for each channel",
    )
    step, scale = (
        formula(fixed_point.dequantize, x.zero_point),
        LazyArray.constant(kernel.scales, F32),
    )
    builder[output] = builder.apply(step, builder[x], scale, dtype=F32)


@lower.register
def _(kernel: Cast, node: Node, builder: Builder) -> None:
    x, (output,) = builder[node.inputs[0]], node.outputs
    only_if(output.type not in PACKED_BITS, "casts to packed types are not compiled")
    if output.type is node.inputs[0].type:  # converters leave these in loops
        builder[output] = x
        return
    if output.type is T.BOOL:
        step = formula(basic.is_not_zero)
    elif x.dtype == F32 and output.dtype != F32:
        low, high = output.type.limits
        of_nan = high if node.profile.cast_nan_to_largest else 0
        step = formula(basic.truncate, output.dtype, low, high, of_nan)
    else:
        step = formula(basic.convert, output.dtype)
    builder[output] = builder.apply(step, x, dtype=memory_type(output.dtype))


@lower.register
@takes_complex
def _(kernel: FromComplex, node: Node, builder: Builder) -> None:
    parts = {
        Real: complex_parts.real,
        Imag: complex_parts.imaginary,
        ComplexAbs: complex_parts.magnitude,
    }
    step = formula(parts[type(kernel)])
    builder[node.outputs[0]] = builder.apply(step, builder[node.inputs[0]], dtype=F32)


def _change_scale(node: Node, builder: Builder, how: Requantize) -> None:
    (x,), (output,) = node.inputs, node.outputs
    centred = builder.apply(formula(basic.offset, I32, -x.zero_point), builder[x], dtype=I32)
    builder[output] = requantize(builder, centred, how, output.dtype)

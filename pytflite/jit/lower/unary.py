"""Elementwise operators of one input."""

import numpy as np

from pytflite.arrays import Array
from pytflite.format.enums import TensorType as T
from pytflite.jit.codegen.epilogue import formula
from pytflite.jit.codegen.ir import F32, I32, Value
from pytflite.jit.codegen.vector import basic, fixed_point, real, tables
from pytflite.jit.lower.dispatch import lower, only_if
from pytflite.jit.lower.requantize import requantize
from pytflite.jit.plan.builder import Item, Program
from pytflite.jit.plan.views import View
from pytflite.kernels.base.tensor_types import QUANTIZED
from pytflite.kernels.base.unary import Unary
from pytflite.kernels.elementwise.activations import Clamp
from pytflite.kernels.elementwise.leaky_activations import Gelu, LeakyRelu
from pytflite.kernels.elementwise.quantize import Dequantize, Quantize
from pytflite.numerics.rescale import Requantize
from pytflite.runtime.node import Node

_REAL_FORMULAS = {
    "ABS": formula(real.builtin, "fabs"),
    "ELU": formula(real.elu),
    "EXP": formula(real.exp),
    "HARD_SWISH": formula(real.hard_swish),
    "LOGISTIC": formula(real.logistic),
    "NEG": formula(Value.__neg__),
    "RSQRT": formula(real.inverse_root),
    "SQRT": formula(real.builtin, "sqrt"),
    "SQUARE": formula(real.power, 2),
    "TANH": formula(real.tanh),
}


@lower.register
def _(kernel: Unary, node: Node, program: Program) -> None:
    x, (output,) = program[node.inputs[0]], node.outputs
    only_if(not kernel.checks_values)
    if kernel.table:
        program[output] = look_up(program, x, kernel.table.data)
        return
    only_if(output.type is T.FLOAT32)
    if isinstance(kernel, LeakyRelu):
        program[output] = program.apply(formula(real.leak), x, Item.constant(kernel.alpha, F32))
    elif isinstance(kernel, Gelu):
        program[output] = program.apply(formula(real.gelu, kernel.is_approximate), x)
    else:
        only_if(node.op in _REAL_FORMULAS)
        program[output] = program.apply(_REAL_FORMULAS[node.op], x)


@lower.register
def _(kernel: Clamp, node: Node, program: Program) -> None:
    if kernel.table is None:
        clamp = formula(basic.clamp, kernel.low, kernel.high)
        program[node.outputs[0]] = program.apply(clamp, program[node.inputs[0]])
    else:
        _change_scale(node, program, kernel.requantize)


@lower.register
def _(kernel: Quantize, node: Node, program: Program) -> None:
    (x,), (output,) = node.inputs, node.outputs
    if kernel.requantize:
        only_if(x.dtype.itemsize <= 2 and output.dtype.itemsize <= 2)
        _change_scale(node, program, kernel.requantize)
        return
    only_if(kernel.scales.size == 1 and output.type in QUANTIZED)
    limits = np.iinfo(output.dtype)
    step = formula(fixed_point.quantize, output.zero_point, limits.min, limits.max)
    scale = Item.constant(kernel.scales, F32)
    program[output] = program.apply(step, program[x], scale, dtype=output.dtype)


@lower.register
def _(kernel: Dequantize, node: Node, program: Program) -> None:
    (x,), (output,) = node.inputs, node.outputs
    only_if(not kernel.only_widens and kernel.scales.size == 1)
    step, scale = formula(fixed_point.dequantize, x.zero_point), Item.constant(kernel.scales, F32)
    program[output] = program.apply(step, program[x], scale, dtype=F32)


def _change_scale(node: Node, program: Program, how: Requantize) -> None:
    (x,), (output,) = node.inputs, node.outputs
    centred = program.apply(formula(basic.offset, I32, -x.zero_point), program[x], dtype=I32)
    program[output] = requantize(program, centred, how, output.dtype)


def look_up(program: Program, x: Item, table: Array) -> Item:
    if table.nbytes == 256 and "avx2" in program.target.features:
        step = formula(tables.look_up_by_shuffles)
        table = table.reshape(2, 8, 16).transpose(1, 0, 2)
    else:
        step = formula(tables.look_up, x.dtype)
    return program.apply(step, x, table=View.table(table.copy()), dtype=table.dtype)

"""The elementwise operators that have no common base."""

import functools

from pytflite.format.enums import PACKED_BITS
from pytflite.format.enums import TensorType as T
from pytflite.jit.codegen.epilogue import formula
from pytflite.jit.codegen.ir import F32
from pytflite.jit.codegen.vector import basic
from pytflite.jit.lower.dispatch import lower, only_if
from pytflite.jit.plan.builder import Program
from pytflite.kernels.elementwise.cast import Cast
from pytflite.kernels.elementwise.select import BroadcastSelect
from pytflite.kernels.reduction.sums import AddN
from pytflite.runtime.node import Node


@lower.register
def _(kernel: BroadcastSelect, node: Node, program: Program) -> None:
    condition, a, b = (program[tensor] for tensor in node.inputs)
    condition, step = (
        program.reshape(condition, kernel.condition_shape),
        formula(basic.select, a.dtype),
    )
    program[node.outputs[0]] = program.apply(step, condition, a, b, dtype=a.dtype)


@lower.register
def _(kernel: Cast, node: Node, program: Program) -> None:
    """Floats saturate on their way to integers, which is left to NumPy."""
    x, (output,) = program[node.inputs[0]], node.outputs
    only_if(output.type not in (T.BOOL, *PACKED_BITS) and (x.dtype != F32 or output.dtype == F32))
    program[output] = program.apply(formula(basic.convert, output.dtype), x, dtype=output.dtype)


@lower.register
def _(kernel: AddN, node: Node, program: Program) -> None:
    only_if(node.outputs[0].type is not T.INT8)
    add = functools.partial(program.apply, formula(basic.add))
    program[node.outputs[0]] = functools.reduce(add, (program[x] for x in node.inputs))

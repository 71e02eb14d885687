"""Choosing between two inputs, element by element."""

from pytflite.jit.codegen.formula import formula
from pytflite.jit.codegen.vector import basic
from pytflite.jit.lower.dispatch import lower
from pytflite.jit.plan.builder import Builder
from pytflite.kernels.elementwise.select import BroadcastSelect
from pytflite.runtime.node import Node


@lower.register
def _(kernel: BroadcastSelect, node: Node, builder: Builder) -> None:
    condition, a, b = (builder[tensor] for tensor in node.inputs)
    condition = builder.reshape(condition, kernel.condition_shape)
    step = formula(basic.select, a.dtype)
    builder[node.outputs[0]] = builder.apply(step, condition, a, b, dtype=a.dtype)

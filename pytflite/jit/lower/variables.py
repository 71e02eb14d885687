"""The variables of streaming models."""

from pytflite.jit.lower.dispatch import lower, only_if
from pytflite.jit.plan.builder import Builder
from pytflite.jit.plan.program import VariableBuffer
from pytflite.jit.plan.views import View
from pytflite.kernels.stateful.variables import AssignVariable, ReadVariable
from pytflite.runtime.node import Node


@lower.register
def _(kernel: ReadVariable, node: Node, builder: Builder) -> None:
    builder[node.outputs[0]] = builder.snapshot(_memory(kernel, node))


@lower.register
def _(kernel: AssignVariable, node: Node, builder: Builder) -> None:
    builder.copy(builder.view(builder[node.inputs[1]]), _memory(kernel, node))


def _memory(kernel: ReadVariable | AssignVariable, node: Node) -> View:
    only_if(kernel.variable.is_fixed, "its variable may change shape")
    return View.of(VariableBuffer(node.inputs[0].data.item()), kernel.variable.data)

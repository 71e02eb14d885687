"""The variables of streaming models."""

from pytflite.jit.lower.dispatch import lower, only_if
from pytflite.jit.plan.builder import Program
from pytflite.jit.plan.views import View
from pytflite.kernels.stateful.variables import AssignVariable, ReadVariable
from pytflite.runtime.node import Node


@lower.register
def _(kernel: ReadVariable, node: Node, program: Program) -> None:
    only_if(kernel.variable.is_fixed)
    program[node.outputs[0]] = program.snapshot(View.of(kernel.variable.data))


@lower.register
def _(kernel: AssignVariable, node: Node, program: Program) -> None:
    only_if(kernel.variable.is_fixed)
    program.copy(program.view(program[node.inputs[1]]), View.of(kernel.variable.data))

"""L2_NORMALIZATION."""

from pytflite.jit.codegen.formula import formula
from pytflite.jit.codegen.ir import F32, Value
from pytflite.jit.codegen.reducer import Reducer
from pytflite.jit.codegen.vector import basic, real
from pytflite.jit.lower.dispatch import lower, only_if
from pytflite.jit.lower.reduce_axes import reduce_axes
from pytflite.jit.plan.builder import Builder
from pytflite.kernels.reduction.normalize import SMALLEST_NORM, L2Normalization
from pytflite.runtime.node import Node


@lower.register
def _(kernel: L2Normalization, node: Node, builder: Builder) -> None:
    x = builder[node.inputs[0]]
    only_if(x.dtype == F32, "only float32 is compiled")
    squares = Reducer(formula(basic.add), 0, F32, formula(real.power, 2))
    norms = builder.apply(formula(_norm), reduce_axes(builder, x, [len(x.shape) - 1], squares))
    builder[node.outputs[0]] = builder.apply(formula(basic.divide), x, norms)


def _norm(total: Value) -> Value:
    return total.apply("sqrt").max(SMALLEST_NORM)

"""ADD_N and CUMSUM."""

import functools
import math

from pytflite.errors import OperatorError
from pytflite.format.enums import TensorType as T
from pytflite.jit.codegen.formula import formula
from pytflite.jit.codegen.vector import basic
from pytflite.jit.lower.dispatch import Declined, lower, only_if
from pytflite.jit.plan.builder import Builder
from pytflite.jit.plan.in_order import SumSoFar
from pytflite.jit.plan.lazy_array import LazyArray
from pytflite.jit.plan.views import View
from pytflite.kernels.reduction.sums import AddN, Cumsum
from pytflite.runtime.node import Node


@lower.register
def _(kernel: AddN, node: Node, builder: Builder) -> None:
    only_if(node.outputs[0].type is not T.INT8, "sums of int8 are not compiled")
    add = functools.partial(builder.apply, formula(basic.add))
    builder[node.outputs[0]] = functools.reduce(add, (builder[x] for x in node.inputs))


@lower.register
def _(kernel: Cumsum, node: Node, builder: Builder) -> None:
    (x, axis_tensor), (output,), options = node.inputs, node.outputs, node.options
    only_if(x.type is not T.INT8, "sums of int8 are not compiled")
    only_if(axis_tensor.is_constant, "its axis is not constant")
    try:
        axis = kernel.axis(node)
    except OperatorError as error:  # which its Eval raises
        raise Declined(str(error)) from None
    shape = math.prod(x.shape[:axis]), x.shape[axis], math.prod(x.shape[axis + 1 :])

    def in_order(view: View) -> View:
        return view.slice(1, shape[1] - 1, shape[1], -1) if options.reverse else view

    terms = in_order(builder.view(builder.reshape(builder[x], shape)))
    sums = builder.produce(shape, x.dtype, SumSoFar(terms, bool(options.exclusive)))
    builder[output] = LazyArray.at(in_order(builder.view(sums))) if options.reverse else sums

"""The reductions."""

import numpy as np

from pytflite.jit.codegen.epilogue import formula
from pytflite.jit.codegen.ir import F32, I32
from pytflite.jit.codegen.reducer import Fold
from pytflite.jit.codegen.vector import basic
from pytflite.jit.lower.dispatch import lower, only_if
from pytflite.jit.lower.reduce_axes import fold_axes
from pytflite.jit.lower.requantize import requantize
from pytflite.jit.plan.builder import Item, Program
from pytflite.kernels.reduction.reduce import Extreme, Mean, Reduce, Sum
from pytflite.runtime.node import Node


@lower.register
def _(kernel: Sum, node: Node, program: Program) -> None:
    (output,) = node.outputs
    only_if(kernel.requantize or output.dtype == F32)
    if kernel.requantize:
        sums = _fold(kernel, node, program, Fold(formula(basic.add), 0, I32))
        sums = program.apply(formula(basic.offset, I32, -int(kernel.zero_points_sum)), sums)
        program[output] = requantize(program, sums, kernel.requantize, output.dtype)
        return
    sums = _fold(kernel, node, program, Fold(formula(basic.add), 0, F32))
    if isinstance(kernel, Mean):
        sums = program.apply(formula(basic.divide), sums, Item.constant(kernel.count, F32))
    program[output] = sums


@lower.register
def _(kernel: Extreme, node: Node, program: Program) -> None:
    dtype = program[node.inputs[0]].dtype
    only_if(not (kernel.starts_from_first and dtype == F32))
    combine = basic.maximum if kernel.combine is np.fmax else basic.minimum
    fold = Fold(formula(combine), np.asarray(kernel.initial, dtype).item(), dtype)
    program[node.outputs[0]] = _fold(kernel, node, program, fold)


def _fold(kernel: Reduce, node: Node, program: Program, fold: Fold) -> Item:
    return fold_axes(program, program[node.inputs[0]], kernel.axes.data.tolist(), fold)

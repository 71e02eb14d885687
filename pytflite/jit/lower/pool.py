"""Pooling."""

import numpy as np

from pytflite.jit.codegen.epilogue import formula
from pytflite.jit.codegen.ir import F32, F64, I32
from pytflite.jit.codegen.reducer import Fold
from pytflite.jit.codegen.routines.sliding_window import sliding
from pytflite.jit.codegen.vector import basic, fixed_point
from pytflite.jit.lower.dispatch import lower, only_if
from pytflite.jit.lower.layouts import stage_padded
from pytflite.jit.plan.builder import Item, Program
from pytflite.kernels.reduction.pool import AveragePool, MaxPool, Pool, cells_inside
from pytflite.runtime.node import Node


@lower.register
def _(kernel: AveragePool, node: Node, program: Program) -> None:
    dtype, counts = node.outputs[0].dtype, cells_inside(kernel.window)
    only_if(dtype == F32 or int(counts.max()) << (8 * dtype.itemsize) < 2**31)
    sums = _pool(kernel, node, program, Fold(formula(basic.add), 0, F32 if dtype == F32 else I32))
    if dtype == F32:
        mean = program.apply(formula(basic.divide), sums, Item.constant(counts, F32))
    else:
        mean = program.apply(formula(fixed_point.rounded_mean), sums, Item.constant(counts, F64))
    _finish(kernel, node, program, mean)


@lower.register
def _(kernel: MaxPool, node: Node, program: Program) -> None:
    dtype = node.outputs[0].dtype
    lowest = float(np.finfo(F32).min) if dtype == F32 else np.iinfo(dtype).min
    largest = _pool(kernel, node, program, Fold(formula(basic.maximum), lowest, dtype))
    _finish(kernel, node, program, largest)


def _pool(kernel: Pool, node: Node, program: Program, fold: Fold) -> Item:
    x, window = program[node.inputs[0]], kernel.window
    padded = stage_padded(program, x, window, x.dtype, fold.start)
    return program.produce(
        node.outputs[0].shape,
        fold.dtype,
        lambda epilogue: [sliding(program.target, fold, window, padded, None, epilogue)],
    )


def _finish(kernel: Pool, node: Node, program: Program, pooled: Item) -> None:
    clamp, (output,) = formula(basic.clamp, kernel.low, kernel.high), node.outputs
    program[output] = program.apply(clamp, pooled, dtype=output.dtype)

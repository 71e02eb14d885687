"""SVDF's one step: a product, a shift of the memory, and a weighted sum of each row."""

import numpy as np

from pytflite.arrays import Array
from pytflite.jit.codegen.formula import formula
from pytflite.jit.codegen.ir import F32, I32, DType
from pytflite.jit.codegen.reducer import Reducer
from pytflite.jit.codegen.vector import basic
from pytflite.jit.lower.cells import float_sums, requantized_sums, state_memory
from pytflite.jit.lower.cells_float import activation_of
from pytflite.jit.lower.requantize import requantize
from pytflite.jit.plan.builder import Builder
from pytflite.jit.plan.lazy_array import LazyArray
from pytflite.jit.plan.operations import ReduceRows
from pytflite.jit.plan.views import View
from pytflite.kernels.recurrent.svdf import FloatSvdfCell, IntegerSvdfCell, SvdfCell
from pytflite.numerics.rescale import Requantize
from pytflite.runtime.node import Node

_ADD = formula(basic.add)


def svdf_step(builder: Builder, node: Node, cell: SvdfCell) -> LazyArray:
    x, history = builder[node.inputs[0]], _shifted(builder, cell)
    if isinstance(cell, FloatSvdfCell):
        _remember(builder, cell, history, float_sums(builder, cell.features, x))
        sums = _weigh(builder, history, cell.time_weights().reshape(cell.width, -1), F32)
        if cell.bias:
            sums = builder.apply(_ADD, sums, LazyArray.constant(cell.bias.data))
        return builder.apply(activation_of(node), sums)
    assert isinstance(cell, IntegerSvdfCell)
    zero_point, half = cell.zero_point, 2 ** (cell.bits - 1)
    how = Requantize(cell.to_state, 0, -half, half - 1)
    responses = requantized_sums(builder, cell.features, x, None, how, I32)
    responses = builder.apply(formula(basic.offset, I32, zero_point), responses)  # it may wrap
    _remember(builder, cell, history, responses)
    weights, dtype = cell.time_weights().reshape(cell.width, -1), np.dtype(cell.sum_type)
    bias = -zero_point * weights.sum(axis=1) + (cell.bias.data if cell.bias else 0)
    sums = _weigh(builder, history, weights.astype(history.dtype), dtype)
    sums = builder.apply(_ADD, sums, LazyArray.constant(bias, dtype))
    return requantize(builder, sums, cell.to_output, node.outputs[0].dtype)


def _shifted(builder: Builder, cell: SvdfCell) -> View:
    """The state less each filter's oldest response. The newest is yet to be written."""
    old = state_memory(builder, cell.state)
    new, kept = View.empty(old.shape, old.dtype), old.size - 1
    if old.shape[2] > 1:  # as one long row, which is much quicker than many short ones
        builder.copy(old.restride([kept], [1], 1), new.restride([kept], [1]))
    return new


def _remember(builder: Builder, cell: SvdfCell, history: View, responses: LazyArray) -> None:
    builder.store(responses, history.transpose(2, 0, 1).entry(history.shape[2] - 1))
    builder.copy(history, state_memory(builder, cell.state))


def _weigh(builder: Builder, history: View, weights: Array, dtype: DType) -> LazyArray:
    """The sums go through memory, so that what follows takes a vector of them at a time."""
    shape = history.shape[0], *weights.shape
    operands = history.reshape(shape), View.constant(weights).broadcast_to(shape)
    operation = ReduceRows(Reducer(_ADD, 0, dtype), operands, keep_dims=False)
    return LazyArray.at(builder.view(builder.produce(shape[:2], dtype, operation)))

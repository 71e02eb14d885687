"""Recurrent layers: one product for the input of every step, and then a loop over a cell's step."""

from pytflite.jit.codegen.formula import formula
from pytflite.jit.codegen.vector import basic
from pytflite.jit.lower.cells import CompiledCell, state_memory
from pytflite.jit.lower.cells_float import CompiledFloatLstm, CompiledRnn
from pytflite.jit.lower.cells_integer import CompiledIntegerLstm
from pytflite.jit.lower.dispatch import Declined, lower, only_if
from pytflite.jit.lower.svdf import svdf_step
from pytflite.jit.plan import control
from pytflite.jit.plan.builder import Builder
from pytflite.jit.plan.lazy_array import LazyArray
from pytflite.jit.plan.views import View
from pytflite.kernels.recurrent.lstm import Lstm
from pytflite.kernels.recurrent.lstm_float import FloatLstmCell
from pytflite.kernels.recurrent.lstm_integer import IntegerLstmCell
from pytflite.kernels.recurrent.rnn import RnnCell
from pytflite.kernels.recurrent.sequence import Bidirectional, Cell, CellInput, Unidirectional
from pytflite.kernels.recurrent.svdf import SvdfCell
from pytflite.runtime.node import Node


@lower.register
def _(kernel: Lstm, node: Node, builder: Builder) -> None:
    only_if(isinstance(kernel.chosen, Unidirectional), "LSTM's basic kernel is not compiled")
    lower(kernel.chosen, node, builder)


@lower.register
def _(kernel: Unidirectional, node: Node, builder: Builder) -> None:
    _require_constant_weights(node, data={0})
    cell, (output,) = kernel.cell, node.outputs
    if isinstance(cell, SvdfCell):
        result = svdf_step(builder, node, cell)
    else:
        keeps_state = node.profile.lstm_keeps_state or not isinstance(cell, IntegerLstmCell)
        result = _run(builder, _compiled(builder, node, cell), kernel.source, 1, keeps_state)
    if result.dtype != output.dtype:
        result = builder.apply(formula(basic.convert, output.dtype), result, dtype=output.dtype)
    builder[output] = result


@lower.register
def _(kernel: Bidirectional, node: Node, builder: Builder) -> None:
    _require_constant_weights(node, data={0, kernel.aux_input})
    results = [
        _run(builder, _compiled(builder, node, cell), source, direction)
        for cell, source, direction in zip(kernel.cells, kernel.sources, (1, -1), strict=True)
    ]
    if len(node.outputs) == 1:
        merged, start = View.empty(node.outputs[0].shape, node.outputs[0].dtype), 0
        for result in results:
            builder.store(result, merged.slice(2, start, result.shape[2]))
            start += result.shape[2]
        results = [LazyArray.at(merged)]
    for output, result in zip(node.outputs, results, strict=True):
        builder[output] = result


def _require_constant_weights(node: Node, data: set[int]) -> None:
    """`data` has the positions of the inputs that are neither weights nor states."""
    states = [node.inputs[at] for at in node.kernel.state_inputs]
    only_if(len(set(states)) == len(states), "one variable tensor holds two of its states")
    weights = (
        t for at, t in enumerate(node.inputs) if at not in {*data, *node.kernel.state_inputs}
    )
    only_if(all(t.is_constant for t in weights), "its weights or its biases are not constant")


def _compiled(builder: Builder, node: Node, cell: Cell) -> CompiledCell:
    match cell:
        case RnnCell():
            return CompiledRnn(builder, node, cell)
        case FloatLstmCell():
            return CompiledFloatLstm(builder, node, cell)
        case IntegerLstmCell():
            return CompiledIntegerLstm(builder, cell)
    raise Declined("an LSTM whose gates have 8 bits is not compiled")


def _run(
    builder: Builder,
    cell: CompiledCell,
    source: CellInput,
    direction: int,
    keeps_state: bool = True,
) -> LazyArray:
    """As `CellInput.run`. The result has the input's layout."""
    is_batch_major = source.x.ndim == 3 and not source.time_major

    def time_first(view: View) -> View:
        """It is its own inverse, as `in_step_order` is."""
        return view.transpose(1, 0, 2) if is_batch_major else view

    def in_step_order(view: View) -> View:
        count = view.shape[0]
        return view if direction > 0 else view.slice(0, count - 1, count, -1)

    x, aux = builder[source.x], builder[source.aux] if source.aux else None
    sums = builder.view(cell.input_sums(x, aux))
    sums = time_first(sums) if source.x.ndim == 3 else sums.split(0, 1)
    count = sums.shape[0]
    only_if(sums.size < 2**31, "its gates have 2^31 sums or more")
    # Entry k is a state after k steps. So no step writes what it reads, and the output is there.
    histories = [
        in_step_order(View.empty((count + 1, *state.shape), dtype)) for state, dtype in cell.states
    ]
    for (state, _), history in zip(cell.states, histories, strict=True):
        builder.copy(state_memory(builder, state), history.entry(0))
    with control.repeat(builder, count, histories):
        old = [LazyArray.at(history.stepping()) for history in histories]
        new = cell.step(LazyArray.at(in_step_order(sums).stepping()), *old)
        for array, history in zip(new, histories, strict=True):
            builder.store(array, history.slice(0, 1, count).stepping())
    if keeps_state:
        for (state, _), history in zip(cell.states, histories, strict=True):
            builder.copy(history.entry(count), state_memory(builder, state))
    return LazyArray.at(time_first(in_step_order(histories[0].slice(0, 1, count))))

"""The integer LSTM cell, to the bit as `recurrent/lstm_integer.py` computes it."""

from collections.abc import Sequence
from functools import cache, partial

from pytflite.arrays import Array
from pytflite.jit.codegen.formula import formula
from pytflite.jit.codegen.ir import I16, I32, Value
from pytflite.jit.codegen.vector import fixed_point, tables
from pytflite.jit.lower.cells import Gates, requantized_sums, with_arrays
from pytflite.jit.lower.cells_layer_norm import layer_norm
from pytflite.jit.lower.requantize import apply_rescale, requantize
from pytflite.jit.plan.builder import Builder
from pytflite.jit.plan.lazy_array import LazyArray
from pytflite.jit.plan.views import View
from pytflite.kernels.base.activation_functions import (
    FRACTION_BITS,
    GATE_EXPONENT,
    sigmoid_values,
    tanh_values,
)
from pytflite.kernels.recurrent.lstm_integer import IntegerLstmCell
from pytflite.numerics.rescale import Requantize

_INT16 = -(2**15), 2**15 - 1
_SATURATING = -(2**16), 2**16  # a term this large saturates any int16 that it is added to


class CompiledIntegerLstm:
    """The `CompiledCell` of an `IntegerLstmCell`."""

    def __init__(self, builder: Builder, cell: IntegerLstmCell) -> None:
        self.builder, self.cell, self.tensors = builder, cell, cell.tensors
        # The next step's product reads 16 bits, so an int8 hidden state is handed on in those.
        self.states = [(cell.tensors.hidden, I16), (cell.tensors.cell, I16)]

    def input_sums(self, x: LazyArray, aux: LazyArray | None) -> LazyArray:
        cell = self.cell
        bias, how = None if cell.norm else cell.biases(), Requantize(cell.input_rescale, 0, *_INT16)
        return requantized_sums(self.builder, cell.from_input, x, bias, how, I16)

    def step(self, input_sums: LazyArray, *states: LazyArray) -> Sequence[LazyArray]:
        builder, cell, (hidden, old) = self.builder, self.cell, states
        bounds = _INT16 if cell.profile.lstm_saturates_terms else _SATURATING
        how = Requantize(cell.hidden_rescale, 0, *bounds)
        recurrent = requantized_sums(builder, cell.from_hidden, hidden, None, how, I32)
        sums = builder.apply(formula(_clamped_sum, *_INT16), input_sums, recurrent, dtype=I16)
        gates, last = Gates(builder, sums, self.tensors.units), len(self.tensors.gates) - 1
        candidate, *others = (self._argument(gates, gate, old) for gate in range(last))
        values = [self._look_up(argument, None) for argument in others]
        candidate = self._look_up(candidate, GATE_EXPONENT if cell.candidate_is_tanh else None)
        new = self._new_cell(old, values, candidate)
        output_gate = self._look_up(self._argument(gates, last, new), None)
        output = self._times(output_gate, self._look_up(new, cell.cell.exponent))
        return self._projected(requantize(builder, output, cell.to_output, I16)), new

    def _argument(self, gates: Gates, gate: int, state: LazyArray) -> LazyArray:
        builder, cell, sums = self.builder, self.cell, gates[gate]
        if self.tensors.peepholes and gate:
            seen = self._times(LazyArray.constant(cell.peepholes()[gate - 1], I32), state)
            rescale = with_arrays(cell.peephole_rescale, lambda array: array[gate - 1])
            seen = requantize(builder, seen, Requantize(rescale, 0, *_SATURATING), I32)
            sums = builder.apply(formula(_clamped_sum, *_INT16), sums, seen, dtype=I16)
        return layer_norm(builder, cell.norm, sums, gate) if cell.norm else sums

    def _new_cell(self, old: LazyArray, gates: list[LazyArray], candidate: LazyArray) -> LazyArray:
        """As `CellState.update`."""
        builder, state, forget = self.builder, self.cell.cell, gates[-1]
        input_gate = builder.apply(formula(_complement), forget) if state.is_coupled else gates[0]
        kept, added = self._times(forget, old), self._times(input_gate, candidate)
        if state.by_shifts:
            shift = partial(formula, fixed_point.rounding_shift)
            kept = builder.apply(shift(FRACTION_BITS), kept)
            added = builder.apply(shift(2 * FRACTION_BITS + state.exponent), added)
        else:
            kept = apply_rescale(builder, kept, state.kept)
            added = apply_rescale(builder, added, state.added)
        return builder.apply(formula(_clamped_sum, state.low, state.high), kept, added, dtype=I16)

    def _projected(self, output: LazyArray) -> LazyArray:
        if not (projection := self.cell.projection):
            return output
        bias = projection.bias.data.astype(int) if projection.bias else None
        how = projection.requantize
        return requantized_sums(self.builder, projection.product, output, bias, how, I16)

    def _look_up(self, x: LazyArray, tanh_exponent: int | None) -> LazyArray:
        """tanh or, with no exponent, the sigmoid."""
        table = View.table(_table(self.cell.profile.lstm_gates_by_table, tanh_exponent))
        return self.builder.apply(formula(tables.look_up, I16), x, table=table, dtype=I16)

    def _times(self, a: LazyArray, b: LazyArray) -> LazyArray:
        return self.builder.apply(formula(_product), a, b, dtype=I32)


@cache
def _table(interpolated: bool, tanh_exponent: int | None) -> Array:
    """Narrow, and shared among layers, so that more of it stays in the cache."""
    if tanh_exponent is None:
        return sigmoid_values(interpolated).astype(I16)
    return tanh_values(interpolated, tanh_exponent).astype(I16)


def _clamped_sum(a: Value, b: Value, low: int, high: int) -> Value:
    return (a.astype(I32) + b.astype(I32)).max(low).min(high)


def _product(a: Value, b: Value) -> Value:
    return a.astype(I32) * b.astype(I32)


def _complement(gate: Value) -> Value:
    return gate.like(2**FRACTION_BITS - 1) - gate

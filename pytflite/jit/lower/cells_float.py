"""The cells with float activations, around float or hybrid weights."""

from collections.abc import Sequence

from pytflite.format.enums import Activation
from pytflite.jit.codegen.formula import Formula, formula
from pytflite.jit.codegen.ir import F32, I32, Value
from pytflite.jit.codegen.reducer import Reducer
from pytflite.jit.codegen.vector import basic, real
from pytflite.jit.lower.cells import Gates, float_sums
from pytflite.jit.lower.reduce_axes import reduce_axes
from pytflite.jit.plan.builder import Builder
from pytflite.jit.plan.lazy_array import LazyArray
from pytflite.kernels.recurrent.lstm_float import VARIANCE_FLOOR, FloatLstmCell
from pytflite.kernels.recurrent.rnn import RnnCell
from pytflite.runtime.node import Node

_ADD, _MULTIPLY, _SIGMOID = formula(basic.add), formula(basic.multiply), formula(real.logistic)


def activation_of(node: Node) -> Formula:
    """As `real_activation`."""
    return {
        Activation.NONE: formula(basic.convert, F32),
        Activation.RELU: formula(Value.max, 0),
        Activation.RELU_N1_TO_1: formula(basic.clamp, -1, 1),
        Activation.RELU6: formula(basic.clamp, 0, 6),
        Activation.TANH: formula(real.tanh),
        Activation.SIGN_BIT: formula(_sign_bit),
    }[node.options.fused_activation_function]


class CompiledRnn:
    """The `CompiledCell` of an `RnnCell`."""

    def __init__(self, builder: Builder, node: Node, cell: RnnCell) -> None:
        self.builder, self.cell, self.activation = builder, cell, activation_of(node)
        self.states = [(cell.hidden, F32)]

    def input_sums(self, x: LazyArray, aux: LazyArray | None) -> LazyArray:
        builder, cell = self.builder, self.cell
        sums = float_sums(builder, cell.from_input, x)
        sums = builder.apply(_ADD, sums, LazyArray.constant(cell.bias.data))
        return builder.apply(_ADD, sums, float_sums(builder, cell.from_aux, aux)) if aux else sums

    def step(self, input_sums: LazyArray, *states: LazyArray) -> Sequence[LazyArray]:
        builder = self.builder
        sums = builder.apply(_ADD, input_sums, float_sums(builder, self.cell.from_hidden, *states))
        return [builder.apply(self.activation, sums)]


class CompiledFloatLstm:
    """The `CompiledCell` of a `FloatLstmCell`."""

    def __init__(self, builder: Builder, node: Node, cell: FloatLstmCell) -> None:
        self.builder, self.cell, self.activation = builder, cell, activation_of(node)
        self.tensors = cell.tensors
        self.states = [(cell.tensors.hidden, F32), (cell.tensors.cell, F32)]

    def input_sums(self, x: LazyArray, aux: LazyArray | None) -> LazyArray:
        builder, cell = self.builder, self.cell
        sums = float_sums(builder, cell.from_input, x)
        if not self.tensors.norms:
            sums = builder.apply(_ADD, sums, LazyArray.constant(cell.biases().ravel()))
        return builder.apply(_ADD, sums, float_sums(builder, cell.from_aux, aux)) if aux else sums

    def step(self, input_sums: LazyArray, *states: LazyArray) -> Sequence[LazyArray]:
        builder, tensors, (hidden, old) = self.builder, self.tensors, states
        sums = builder.apply(_ADD, input_sums, float_sums(builder, self.cell.from_hidden, hidden))
        gates, last = Gates(builder, sums, tensors.units), len(tensors.gates) - 1
        candidate, *others = (self._argument(gates, gate, old) for gate in range(last))
        *inputs, forget = (builder.apply(_SIGMOID, argument) for argument in others)
        input_gate = inputs[0] if inputs else builder.apply(formula(Value.__rsub__, 1), forget)
        candidate, kept = (
            builder.apply(self.activation, candidate),
            builder.apply(_MULTIPLY, forget, old),
        )
        new = builder.apply(formula(_plus_product), kept, input_gate, candidate)
        new = self._clipped(new, self.cell.cell_clip)
        output = builder.apply(_SIGMOID, self._argument(gates, last, new))
        output = builder.apply(_MULTIPLY, output, builder.apply(self.activation, new))
        return self._projected(output), new

    def _argument(self, gates: Gates, gate: int, state: LazyArray) -> LazyArray:
        """What goes into a gate's function: its sums, with any peephole and layer norm."""
        builder, cell, sums = self.builder, self.cell, gates[gate]
        if self.tensors.peepholes and gate:
            peephole = LazyArray.constant(cell.peepholes()[gate - 1])
            sums = builder.apply(formula(_plus_product), sums, peephole, state)
        if not self.tensors.norms:
            return sums
        centred = builder.apply(formula(basic.subtract), sums, self._mean(sums))
        variance = self._mean(builder.apply(_MULTIPLY, centred, centred))
        constants = (LazyArray.constant(stack()[gate]) for stack in (cell.norms, cell.biases))
        return builder.apply(formula(_normalized), centred, variance, *constants)

    def _mean(self, x: LazyArray) -> LazyArray:
        total = reduce_axes(self.builder, x, [1], Reducer(_ADD, 0, F32))
        return self.builder.apply(formula(Value.__truediv__, x.shape[1]), total)

    def _projected(self, output: LazyArray) -> LazyArray:
        if not self.tensors.projection:
            return output
        sums = float_sums(self.builder, self.cell.projection, output)
        if bias := self.tensors.projection_bias:
            sums = self.builder.apply(_ADD, sums, LazyArray.constant(bias.data))
        return self._clipped(sums, self.cell.projection_clip)

    def _clipped(self, x: LazyArray, limit: float) -> LazyArray:
        return self.builder.apply(formula(basic.clamp, -limit, limit), x) if limit else x


def _plus_product(x: Value, a: Value, b: Value) -> Value:
    return x + a * b


def _normalized(centred: Value, variance: Value, weight: Value, bias: Value) -> Value:
    return centred * real.inverse_root(variance + VARIANCE_FLOOR) * weight + bias


def _sign_bit(x: Value) -> Value:
    return x.view(I32).compare("lt", 0).where(x.like(1), x.like(0))

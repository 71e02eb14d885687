"""The integer LSTM cell: int8 or int16 activations, with gates and a cell state of 16 bits."""

from functools import partial

import numpy as np

from pytflite.arrays import Array
from pytflite.errors import OperatorError
from pytflite.format.enums import Activation
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.activation_functions import (
    FRACTION_BITS,
    GATE_EXPONENT,
    sigmoid_values,
    tanh_values,
)
from pytflite.kernels.base.checks import require, require_type
from pytflite.kernels.base.tensor_types import largest_stored
from pytflite.kernels.recurrent.layer_norm import FixedPointLayerNorm
from pytflite.kernels.recurrent.lstm_tensors import CANDIDATE, INPUT_AND_FORGET, OUTPUT, LstmTensors
from pytflite.kernels.recurrent.operands import present
from pytflite.kernels.recurrent.products import IntegerProduct, gate_scales, integer_stack
from pytflite.numerics.fixed_point import checked_log2, rounding_shift, saturate
from pytflite.numerics.rescale import Requantize, Rescale
from pytflite.runtime.node import Node

INTERMEDIATES = 5  # they carry scales: of each gate's sum, then of what the projection reads

_ONE = 2**FRACTION_BITS - 1
_FRACTION = 2.0**-FRACTION_BITS
_LARGEST_PRODUCT = 2**30  # of two int16 values
_CELL_EXPONENTS = range(-15, -2)


def clip_bounds(clip: float, scale: float, dtype: np.dtype[np.generic]) -> tuple[int, int]:
    """The stored values that a clip option allows. A clip of less than one step allows them all.

    As in LiteRT, the bounds are symmetric around the stored 0, whatever the zero point.
    """
    limits = np.iinfo(dtype.name)
    steps = int(np.minimum(np.float32(clip) / np.float32(scale), limits.max))
    return (-steps, steps) if steps else (limits.min, limits.max)


class CellState:
    """The int16 cell state: cell = clip(forget gate * cell + input gate * candidate)."""

    def __init__(self, node: Node, tensors: LstmTensors) -> None:
        self.state, self.is_coupled = tensors.cell, tensors.is_coupled
        cell = tensors.cell.tensor
        require_type(cell, "the cell state", T.INT16)
        exponent = checked_log2(cell.scale)
        if exponent is None or exponent not in _CELL_EXPONENTS:
            raise OperatorError(
                f"the cell state's scale must be a power of two from 2^{_CELL_EXPONENTS[0]} "
                f"to 2^{_CELL_EXPONENTS[-1]}, not {cell.scale:g}"
            )
        self.exponent = exponent
        self.low, self.high = clip_bounds(node.options.cell_clip, cell.scale, cell.dtype)
        self.by_shifts = node.profile.lstm_cell_by_shifts
        self.kept = Rescale.of(_FRACTION, node.profile.rounding)
        self.added = Rescale.of(_FRACTION**2 / cell.scale, node.profile.rounding)

    def update(self, gates: Array, candidate: Array) -> Array:
        """`gates` has the values of the input gate, unless it is coupled, and the forget gate."""
        cell, forget = self.state.data[:, None], gates[:, -1:]
        kept = forget * cell
        added = (_ONE - forget if self.is_coupled else gates[:, :1]) * candidate
        if self.by_shifts:
            kept = rounding_shift(kept, FRACTION_BITS)
            added = rounding_shift(added, 2 * FRACTION_BITS + self.exponent)
        else:
            kept, added = self.kept(kept), self.added(added)
        cell[...] = np.minimum(np.maximum(kept + added, self.low), self.high)
        return cell


class Projection:
    """From the cell's output, with its own scale and zero point, to the hidden state."""

    def __init__(
        self, node: Node, tensors: LstmTensors, scale: float, zero_point: int, wide: bool = False
    ) -> None:
        weights = present(tensors.projection, "the projection weights")
        hidden, self.bias = tensors.hidden.tensor, tensors.projection_bias
        require_type(hidden, "the input of a projecting integer LSTM", T.INT8)
        if self.bias:
            require_type(self.bias, "the projection bias", T.INT32)
        self.product = IntegerProduct([weights], zero_point, input_bits=16)
        largest = self.product.largest_sum + largest_stored(self.bias)
        rescale = node.profile.rescale(
            node.op, weights.scale, scale, over=hidden.scale, wide=wide, largest=largest
        )
        bounds = clip_bounds(node.options.proj_clip, node.outputs[0].scale, hidden.dtype)
        self.requantize = Requantize(rescale, hidden.zero_point, *bounds)

    def __call__(self, output: Array) -> Array:
        sums = self.product(output)[:, 0]
        return self.requantize(sums + self.bias.data if self.bias else sums)


class IntegerLstmCell:
    """A `Cell` for LiteRT's lstm_eval::EvalInteger8x8_16, and for TFLite Micro's LstmStep.

    A gate's sum counts in steps of 2^-12, and its value in steps of 2^-15. The profile's `lstm_`
    fields choose between the runtimes.
    """

    def __init__(self, node: Node, tensors: LstmTensors) -> None:
        self.tensors, self.width, self.profile = tensors, tensors.width, node.profile
        self.has_intermediates = len(node.intermediates) == INTERMEDIATES
        require(
            self.has_intermediates or not (tensors.norms or tensors.projection),
            f"an integer layer norm or projection needs {INTERMEDIATES} intermediate tensors",
        )
        self.cell = CellState(node, tensors)
        self.candidate_is_tanh = (
            self.profile.lstm_candidate_is_always_tanh
            or node.options.fused_activation_function == Activation.TANH
        )
        self.norm = FixedPointLayerNorm(node, tensors) if tensors.norms else None
        self._prepare_gates(node)
        self._prepare_output(node)

    def _prepare_gates(self, node: Node) -> None:
        tensors = self.tensors
        x, hidden = tensors.x, tensors.hidden.tensor
        sum_scales = np.full((len(tensors.gates), 1), 2.0**GATE_EXPONENT)
        if self.norm:
            sum_scales = gate_scales([node.intermediates[gate] for gate in tensors.gates])
        bits, is_wide = 8 * x.dtype.itemsize, x.type is T.INT16
        self.biases = integer_stack(tensors.biases, "the biases", T.INT64 if is_wide else T.INT32)
        self.from_input = IntegerProduct(tensors.input_weights, x.zero_point, bits)
        self.from_hidden = IntegerProduct(tensors.recurrent_weights, hidden.zero_point, bits)
        rescale = partial(self.profile.rescale, node.op, over=sum_scales, wide=is_wide)
        largest_bias = 0 if self.norm else largest_stored(*tensors.biases)
        self.input_rescale, self.hidden_rescale = (
            rescale(product.scales, read.scale, largest=product.largest_sum + bias)
            for product, read, bias in (
                (self.from_input, x, largest_bias),
                (self.from_hidden, hidden, 0),
            )
        )
        self.peepholes = integer_stack(tensors.peepholes, "the peepholes", T.INT16)
        if tensors.peepholes:
            scales = gate_scales(tensors.peepholes) * 2.0**self.cell.exponent
            self.peephole_rescale = self.profile.rescale(
                node.op, scales, over=sum_scales[1:], largest=_LARGEST_PRODUCT
            )

    def _prepare_output(self, node: Node) -> None:
        tensors = self.tensors
        output = tensors.hidden.tensor
        limits = np.iinfo(output.dtype)
        prefers_intermediate = self.profile.lstm_hidden_from_intermediate and output.type is T.INT8
        if tensors.projection or (prefers_intermediate and self.has_intermediates):
            output = node.intermediates[-1]
        zero_point = output.zero_point
        self.projection = None
        if tensors.projection:
            zero_point = -zero_point  # LiteRT's sign, which decides where the values saturate
            self.projection = Projection(node, tensors, output.scale, zero_point)
        rescale = self.profile.rescale(
            node.op, _FRACTION**2, over=output.scale, largest=_LARGEST_PRODUCT
        )
        self.to_output = Requantize(rescale, zero_point, limits.min, limits.max)

    def input_sums(self, x: Array, aux: Array | None) -> Array:
        sums = self.from_input(x)
        return saturate(self.input_rescale(sums if self.norm else sums + self.biases()), 16)

    def step(self, input_sums: Array) -> Array:
        hidden, interpolated = self.tensors.hidden.data, self.profile.lstm_gates_by_table
        recurrent = self.hidden_rescale(self.from_hidden(hidden))
        if self.profile.lstm_saturates_terms:
            recurrent = saturate(recurrent, 16)
        sums = saturate(input_sums + recurrent, 16)
        sigmoid, tanh = sigmoid_values(interpolated), tanh_values(interpolated, GATE_EXPONENT)
        candidate = (tanh if self.candidate_is_tanh else sigmoid)[self._gate(sums, CANDIDATE)]
        cell = self.cell.update(sigmoid[self._gate(sums, INPUT_AND_FORGET)], candidate)
        cell_tanh = tanh_values(interpolated, self.cell.exponent)[cell]
        output = self.to_output(sigmoid[self._gate(sums, OUTPUT)] * cell_tanh)[:, 0]
        hidden[...] = self.projection(output) if self.projection else output
        return hidden

    def _gate(self, sums: Array, gates: slice) -> Array:
        """What goes into these gates' sigmoid or tanh: the sums, with peepholes and layer norm.

        Peepholes read the cell state as it is now, so the output gate must come after the update.
        """
        argument = sums[:, gates]
        if self.tensors.peepholes and gates is not CANDIDATE:
            seen = self.peephole_rescale(self.peepholes() * self.tensors.cell.data[:, None])
            argument = saturate(argument + (seen[:, -1:] if gates is OUTPUT else seen[:, :-1]), 16)
        return self.norm(argument, gates) if self.norm else argument

"""Finds the tensors of one LSTM cell among a node's inputs, and checks their shapes."""

import math
from dataclasses import dataclass

from pytflite.kernels.base.checks import require, require_same_type
from pytflite.kernels.recurrent.operands import State, matrix_shape, present, shaped
from pytflite.kernels.recurrent.sequence import CellInput
from pytflite.runtime.node import Node
from pytflite.runtime.tensor import Tensor

_STORED_GATES = ("input", "forget", "candidate", "output")

# Cells hold gates in the order candidate, input, forget, output, so that each group is a slice.
CANDIDATE = slice(0, 1)
INPUT_AND_FORGET = slice(1, -1)  # the forget gate alone, when the two are coupled
OUTPUT = slice(-1, None)


@dataclass(frozen=True)
class Layout:
    """Where each group of tensors starts among a node's inputs."""

    weights: int  # of the input, then recurrent weights, peepholes, biases and the projection
    states: int
    norms: int | None = None
    aux_weights: int | None = None


class LstmTensors:
    """The tensors of one cell, with their shapes checked.

    Each list has a tensor for every gate, in the order of `gates`, or is empty. The exception is
    `peepholes`, as the candidate has none. A coupled cell (CIFG) has no input gate, and uses one
    minus the forget gate in its place.
    """

    def __init__(self, node: Node, source: CellInput, layout: Layout) -> None:
        self._node, self.x = node, source.x
        first = layout.weights
        self.is_coupled = node.optional(first) is None
        self.gates = [2, 1, 3] if self.is_coupled else [2, 0, 1, 3]  # their stored positions
        self.units = units = matrix_shape(node.optional(first + 3), "the input weights")[0]
        self.input_weights = self._group(first, "input weights", units, source.x.shape[-1])
        self._find_projection(first + 15)
        sums = math.prod(source.x.shape[:-1]) * len(self.gates) * units
        node.context.budget.require_possible(4 * sums, "the gates' input at every step")
        recurrent = present(node.optional(first + 7), "the recurrent weights")
        is_diagonal = recurrent.ndim == 1 and self.width == units
        shape = (units,) if is_diagonal else (units, self.width)
        self.recurrent_weights = self._group(first + 4, "recurrent weights", *shape)
        self._find_peepholes(first + 8)
        self.biases = self._group(first + 11, "bias", units)
        self.norms, self.aux_weights = [], []
        if layout.norms and any(node.optional(layout.norms + gate) for gate in self.gates):
            self.norms = self._group(layout.norms, "layer norm weights", units)
        if layout.aux_weights and source.aux:
            inputs = source.aux.shape[-1]
            self.aux_weights = self._group(layout.aux_weights, "auxiliary weights", units, inputs)
        hidden, cell = map(node.optional, (layout.states, layout.states + 1))
        self.hidden = State(hidden, "the hidden state", source.batch, self.width)
        self.cell = State(cell, "the cell state", source.batch, units)
        require_same_type(source.x, self.hidden.tensor)
        for clip in ("cell_clip", "proj_clip"):
            require(node.options[clip] >= 0, f"{clip} must be 0 or more, not {node.options[clip]}")

    def _group(self, first: int, role: str, *shape: int) -> list[Tensor]:
        require(
            not (self.is_coupled and self._node.optional(first)),
            f"the input gate has {role}, and no input weights",
        )
        return [
            shaped(self._node.optional(first + g), f"the {_STORED_GATES[g]} gate's {role}", *shape)
            for g in self.gates
        ]

    def _find_peepholes(self, first: int) -> None:
        found = [self._node.optional(first + gate) for gate in range(int(self.is_coupled), 3)]
        self.peepholes = [shaped(t, "a peephole", self.units) for t in found] if any(found) else []

    def _find_projection(self, first: int) -> None:
        self.projection, self.projection_bias = map(self._node.optional, (first, first + 1))
        self.width = self.units
        if self.projection or self.projection_bias:
            self.width = matrix_shape(self.projection, "the projection weights")[0]
            shaped(self.projection, "the projection weights", self.width, self.units)
        if self.projection_bias:
            shaped(self.projection_bias, "the projection bias", self.width)

"""Runs a cell along time: for one step, for a sequence, or both ways through a sequence."""

from dataclasses import dataclass
from typing import ClassVar, Protocol

from pytflite.arrays import Array
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import require, require_rank, require_same_type
from pytflite.runtime.node import Kernel, Node
from pytflite.runtime.tensor import Tensor


class Cell(Protocol):
    """The arithmetic of one recurrent layer, for one time step.

    Prepare builds it, and it checks the layer's tensors then. Its state lives in the model's
    variable tensors, so it lasts across invokes and a reset clears it. Each Eval calls
    `input_sums` once for the whole sequence, and then `step` for each time in order.
    """

    width: int  # of a step's output

    def input_sums(self, x: Array, aux: Array | None) -> Array:
        """The input's part of the gates' sums: [time, batch, gates, units].

        `x` and `aux` are [time, batch, features]. No state is read, so all steps share a product.
        """

    def step(self, input_sums: Array) -> Array:
        """Advance the state, given one time of those sums, and return [batch, width].

        The result may be the state itself, so the caller copies it before the next step.
        """


@dataclass(frozen=True)
class CellInput:
    """What a cell reads: an input, and perhaps a second one that has weights of its own."""

    x: Tensor
    time_major: bool
    aux: Tensor | None = None

    @property
    def batch(self) -> int:
        return self.x.shape[1 if self.time_major and self.x.ndim == 3 else 0]

    def run(self, cell: Cell, output: Array, direction: int = 1) -> None:
        """Step the cell through this input, from the end if `direction` is -1."""
        aux = self._steps(self.aux.data) if self.aux else None
        sums, results = cell.input_sums(self._steps(self.x.data), aux), self._steps(output)
        for time in range(len(results) if output.size else 0)[::direction]:
            results[time] = cell.step(sums[time])

    def _steps(self, array: Array) -> Array:
        """A view with time first."""
        if array.ndim == 2:
            return array[None]
        return array if self.time_major else array.swapaxes(0, 1)


class Unidirectional(Kernel):
    """Runs one cell forward through input 0. A subclass builds the cell."""

    rank: ClassVar[int] = 3  # of the input; 2 for a single step

    def make_cell(self, node: Node, source: CellInput) -> Cell:
        raise NotImplementedError

    def prepare(self, node: Node) -> None:
        x, output = node.inputs[0], node.outputs[0]
        require_rank(x, "the input", self.rank)
        require_same_type(x, output)
        self.source = CellInput(x, bool(node.options.get("time_major")))
        self.cell = self.make_cell(node, self.source)
        output.resize((*x.shape[:-1], self.cell.width))

    def eval(self, node: Node) -> None:
        self.source.run(self.cell, node.outputs[0].data)


class Bidirectional(Kernel):
    """Runs one cell forward through input 0, and another backward. A subclass builds them.

    If the auxiliary input has weights, both cells read it as well. If it has none, the backward
    cell reads it in place of input 0.
    """

    outputs = (1, 2)
    types = (T.FLOAT32,)
    aux_input: ClassVar[int]  # its weights follow it

    def make_cell(self, node: Node, source: CellInput, backward: bool) -> Cell:
        raise NotImplementedError

    def prepare(self, node: Node) -> None:
        x, aux = node.inputs[0], node.optional(self.aux_input)
        require_rank(x, "the input", 3)
        require_same_type(x, *node.outputs)
        if aux:
            require_rank(aux, "the auxiliary input", 3)
            require_same_type(x, aux)
            require(aux.shape[:2] == x.shape[:2], "the two inputs differ in batch or length")
        time_major = bool(node.options.time_major)
        if any(map(node.optional, range(self.aux_input + 1, len(node.inputs)))):
            require(aux, "there are auxiliary weights, and no auxiliary input")
            self.sources = [CellInput(x, time_major, aux)] * 2
        else:
            self.sources = [CellInput(x, time_major), CellInput(aux or x, time_major)]
        self.cells = [self.make_cell(node, s, bool(back)) for back, s in enumerate(self.sources)]
        widths = [cell.width for cell in self.cells]
        widths = [sum(widths)] if node.options.merge_outputs else widths
        require(
            len(node.outputs) == len(widths),
            f"merge_outputs asks for {len(widths)} outputs, and there are {len(node.outputs)}",
        )
        for output, width in zip(node.outputs, widths, strict=True):
            output.resize((*x.shape[:2], width))

    def eval(self, node: Node) -> None:
        forward, backward = self.cells
        self.sources[0].run(forward, node.outputs[0].data[..., : forward.width])
        self.sources[1].run(backward, node.outputs[-1].data[..., -backward.width :], direction=-1)

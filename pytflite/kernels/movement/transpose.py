"""Reordering a tensor's axes."""

from pytflite.kernels.base.checks import require, require_rank, require_same_type
from pytflite.kernels.base.integer_inputs import integers
from pytflite.kernels.base.move import Copies, Move
from pytflite.kernels.base.shapes import resolve_axis
from pytflite.runtime.node import Node
from pytflite.runtime.registry import register


@register("TRANSPOSE", max_version=9)
class Transpose(Move):
    inputs = 2
    options = "TransposeOptions"
    shape_inputs = (1,)

    def prepare(self, node: Node) -> None:
        (x, permutation), (output,) = node.inputs, node.outputs
        require_same_type(x, output)
        require_rank(permutation, "the permutation", 1)
        axes = integers(permutation, "the permutation")
        self.permutation = [resolve_axis(axis, x.ndim) for axis in axes]
        require(
            sorted(self.permutation) == list(range(x.ndim)),
            f"the permutation {axes} must name each of the {x.ndim} axes once",
        )
        output.resize(x.shape[axis] for axis in self.permutation)

    def copies(self, node: Node) -> Copies:
        yield node.outputs[0].data, node.inputs[0].data.transpose(self.permutation)

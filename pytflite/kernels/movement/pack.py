"""Joining tensors along a new axis, and taking them apart again."""

from pytflite.kernels.base.checks import require, require_same_type
from pytflite.kernels.base.move import Copies, Move, view
from pytflite.kernels.base.shapes import resolve_axis
from pytflite.runtime.declarations import ALL_INPUTS, MANY
from pytflite.runtime.node import Node
from pytflite.runtime.registry import register


@register("PACK", max_version=5)
class Pack(Move):
    inputs = (1, MANY)
    options = "PackOptions"
    same_scale_inputs = ALL_INPUTS

    def prepare(self, node: Node) -> None:
        require_same_type(*node.inputs, *node.outputs)
        shape = node.inputs[0].shape
        for x in node.inputs:
            require(x.shape == shape, f"the shapes {list(shape)} and {list(x.shape)} must be equal")
        axis = resolve_axis(node.options.axis, len(shape) + 1)
        self.leading = (slice(None),) * axis
        node.outputs[0].resize((*shape[:axis], len(node.inputs), *shape[axis:]))

    def copies(self, node: Node) -> Copies:
        for position, x in enumerate(node.inputs):
            yield view(node.outputs[0].data, *self.leading, position), x.data


@register("UNPACK", max_version=6)
class Unpack(Move):
    outputs = (1, MANY)
    options = "UnpackOptions"

    def prepare(self, node: Node) -> None:
        (x,), count = node.inputs, len(node.outputs)
        require_same_type(x, *node.outputs)
        axis = resolve_axis(node.options.axis, x.ndim)
        require(
            x.shape[axis] == count,
            f"axis {axis} has the length {x.shape[axis]}, and there are {count} outputs",
        )
        self.leading = (slice(None),) * axis
        for output in node.outputs:
            output.resize((*x.shape[:axis], *x.shape[axis + 1 :]))

    def copies(self, node: Node) -> Copies:
        for position, output in enumerate(node.outputs):
            yield output.data, view(node.inputs[0].data, *self.leading, position)

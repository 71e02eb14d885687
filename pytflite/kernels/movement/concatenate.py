"""Joining tensors along an axis that they already have."""

from itertools import accumulate, pairwise

import numpy as np

from pytflite.arrays import Array, Shape
from pytflite.errors import UnsupportedError
from pytflite.format.enums import Activation
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import (
    require,
    require_same_quantization,
    require_same_type,
    same_quantization,
)
from pytflite.kernels.base.move import Copies, Move
from pytflite.kernels.base.shapes import resolve_axis, with_dim
from pytflite.kernels.movement.splice import Splice, find_splice
from pytflite.numerics.fixed_point import round_half_away
from pytflite.runtime.declarations import ALL_INPUTS, MANY
from pytflite.runtime.node import Node
from pytflite.runtime.registry import register
from pytflite.runtime.tensor import Tensor

# SLICE refuses any other place that is out of range, but takes a size of -1 to mean "the rest".
NEGATIVE_PLACE = "it is to write into a sequence at the position -1, which is out of range"


def _rescaling_table(x: Tensor, output: Tensor) -> Array:
    """Each uint8 value of `x` in the output's units. LiteRT rounds every step to float32."""
    ratio = np.float32(x.scale) * (np.float32(1) / np.float32(output.scale))
    steps = np.arange(256, dtype=np.float32) * ratio - np.float32(x.zero_point) * ratio
    return np.asarray((round_half_away(steps) + output.zero_point).clip(0, 255), np.uint8)


@register("CONCATENATION", max_version=7)
class Concatenation(Move):
    inputs = (1, MANY)
    options = "ConcatenationOptions"
    same_scale_inputs = ALL_INPUTS
    rescaled_types = (T.UINT8,)
    splice: Splice | None = None

    def shapes_for_any_values(self, node: Node) -> list[Shape] | None:
        self.splice = find_splice(node)
        return [self.splice.whole.shape] if self.splice else None

    def prepare(self, node: Node) -> None:
        if not node.inputs[0].is_dynamic:
            self.splice = None
        (output,) = node.outputs
        if node.options.fused_activation_function != Activation.NONE:
            raise UnsupportedError(
                "a fused activation is not supported: convert it to an operator of its own"
            )
        require_same_type(*node.inputs, output)
        self._lay_out(node)
        if output.type is T.INT8:
            require_same_quantization(output, *node.inputs)
        # Only uint8 rescales: int16 is copied whatever its scales.
        self.tables = {
            position: node.persistent(_rescaling_table(x, output))
            for position, x in enumerate(node.inputs)
            if x.type is T.UINT8 and not same_quantization(x, output)
        }
        self.is_copy = not self.tables

    def _lay_out(self, node: Node) -> None:
        shapes = [x.shape or (1,) for x in node.inputs]  # scalars join into a vector
        first = shapes[0]
        axis = resolve_axis(node.options.axis, len(first))
        for shape in shapes:
            require(
                len(shape) == len(first) and with_dim(shape, axis, first[axis]) == first,
                f"the shapes {list(first)} and {list(shape)} may differ only along axis {axis}",
            )
        edges = list(accumulate((shape[axis] for shape in shapes), initial=0))
        require(not self.splice or edges[-1] == self.splice.whole.shape[axis], NEGATIVE_PLACE)
        self.parts = [(*(slice(None),) * axis, slice(*ends)) for ends in pairwise(edges)]
        node.outputs[0].resize(with_dim(first, axis, edges[-1]))

    def copies(self, node: Node) -> Copies:
        for x, part in zip(node.inputs, self.parts, strict=True):
            yield node.outputs[0].data[part], x.data

    def eval(self, node: Node) -> None:
        for position, (destination, source) in enumerate(self.copies(node)):
            table = self.tables.get(position)
            destination[...] = source if table is None else table.data[source]

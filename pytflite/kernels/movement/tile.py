"""Operators that fill their output with copies of something smaller."""

import numpy as np

from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import require, require_same_type, require_single
from pytflite.kernels.base.integer_inputs import integers, vector
from pytflite.kernels.base.move import Copies, Move
from pytflite.kernels.base.tensor_types import INDICES
from pytflite.runtime.node import Node
from pytflite.runtime.registry import register


@register("TILE", max_version=3)
class Tile(Move):
    inputs = 2
    options = "TileOptions"
    shape_inputs = (1,)

    def prepare(self, node: Node) -> None:
        (x, multiples), (output,) = node.inputs, node.outputs
        require_same_type(x, output)
        counts = integers(multiples, "the multiples")
        require(len(counts) == x.ndim, f"there are {len(counts)} multiples for {x.ndim} axes")
        require(min(counts, default=0) >= 0, f"the multiples {counts} have a negative number")
        pairs = list(zip(counts, x.shape, strict=True))
        output.resize(count * length for count, length in pairs)
        # Each axis of the output is split in two: the copy's number, and the position in that copy.
        self.tiles = [size for pair in pairs for size in pair]
        self.one_tile = [size for length in x.shape for size in (1, length)]

    def copies(self, node: Node) -> Copies:
        x, output = node.inputs[0].data, node.outputs[0].data
        if output.size:
            yield output.reshape(self.tiles), x.reshape(self.one_tile)


@register("BROADCAST_TO", max_version=5)
class BroadcastTo(Move):
    inputs = 2
    options = "BroadcastToOptions"
    shape_inputs = (1,)

    def prepare(self, node: Node) -> None:
        x, (output,) = node.inputs[0], node.outputs
        require_same_type(x, output)
        shape = vector(node.inputs[1], "the shape")
        aligned = zip(reversed(x.shape), reversed(shape), strict=False)
        require(
            x.ndim <= len(shape) and all(own in (1, size) for own, size in aligned),
            f"the shape {list(x.shape)} does not broadcast to {shape}",
        )
        output.resize(shape)

    def copies(self, node: Node) -> Copies:
        yield node.outputs[0].data, node.inputs[0].data


@register("FILL", max_version=5)
class Fill(Move):
    inputs = 2
    data_input = 1
    options = "FillOptions"
    shape_inputs = (0,)
    same_scale_inputs = (1,)

    def prepare(self, node: Node) -> None:
        (shape, value), (output,) = node.inputs, node.outputs
        require_same_type(value, output)
        require_single(value, "the value")
        output.resize(vector(shape, "the shape"))

    def copies(self, node: Node) -> Copies:
        yield node.outputs[0].data, node.inputs[1].data.reshape(())


@register("ZEROS_LIKE")
class ZerosLike(Move):
    types = (T.FLOAT32, T.INT8, *INDICES)
    options = "ZerosLikeOptions"
    same_scale_inputs = ()

    def prepare(self, node: Node) -> None:
        (x,), (output,) = node.inputs, node.outputs
        require_same_type(x, output)
        output.resize(x.shape)
        self.zero = np.zeros((), x.dtype)  # TFLite Micro ignores the zero point of int8

    def copies(self, node: Node) -> Copies:
        yield node.outputs[0].data, self.zero

"""Operators that compute shapes, and the ranges of indices that go with them."""

import math

import numpy as np

from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import (
    require,
    require_rank,
    require_same_type,
    require_single,
    require_type,
)
from pytflite.kernels.base.integer_inputs import vector
from pytflite.kernels.base.shapes import broadcast_shape
from pytflite.kernels.base.tensor_types import INDICES
from pytflite.runtime.node import Kernel, Node
from pytflite.runtime.registry import register


@register("SHAPE")
class ShapeOf(Kernel):
    options = "ShapeOptions"
    reads_only_shapes = True

    def prepare(self, node: Node) -> None:
        (x,), (output,) = node.inputs, node.outputs
        require_type(output, "the output", *INDICES)
        longest = max(x.shape, default=0)
        require(longest <= np.iinfo(output.dtype).max, f"{longest} does not fit in {output.type}")
        output.resize((x.ndim,))

    def eval(self, node: Node) -> None:
        node.outputs[0].data[...] = node.inputs[0].shape


@register("RANK")
class Rank(Kernel):
    options = "RankOptions"
    reads_only_shapes = True

    def prepare(self, node: Node) -> None:
        require_type(node.outputs[0], "the output", T.INT32)
        node.outputs[0].resize(())

    def eval(self, node: Node) -> None:
        node.outputs[0].data[...] = node.inputs[0].ndim


@register("BROADCAST_ARGS")
class BroadcastArgs(Kernel):
    inputs = 2
    types = INDICES

    def prepare(self, node: Node) -> None:
        require_same_type(*node.inputs, *node.outputs)
        for shape in node.inputs:
            require_rank(shape, "a shape", 1)
        node.outputs[0].resize((max(shape.size for shape in node.inputs),))

    def eval(self, node: Node) -> None:
        shapes = (tuple(vector(shape, "a shape")) for shape in node.inputs)
        node.outputs[0].data[...] = broadcast_shape(shapes)


@register("RANGE", max_version=2)
class Range(Kernel):
    inputs = 3
    types = (T.FLOAT32, *INDICES)
    options = "RangeOptions"
    shape_inputs = (0, 1, 2)

    def prepare(self, node: Node) -> None:
        require_same_type(*node.inputs, *node.outputs)
        for tensor, role in zip(node.inputs, ("the start", "the limit", "the step"), strict=True):
            require_single(tensor, role)
        start, limit, step = (tensor.data.flat[0] for tensor in node.inputs)
        fault = f"steps of {step} do not lead from {start} to {limit}"
        require(step > 0 if start < limit else step < 0 if start > limit else step != 0, fault)
        if node.inputs[0].type is T.FLOAT32:
            steps = (limit - start) / step  # in float32, which decides the count at a tie
            require(np.isfinite(steps), fault)
            count = math.ceil(steps)
        else:
            count = -((int(start) - int(limit)) // int(step))
        node.outputs[0].resize((count,))

    def eval(self, node: Node) -> None:
        (start, _, step), output = node.inputs, node.outputs[0].data
        # LiteRT adds the step again and again, so rounding errors pile up.
        output[...] = step.data.flat[0]
        output[:1] = start.data.flat[0]
        np.add.accumulate(output, out=output)

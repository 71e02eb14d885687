"""Takes each element from one of two inputs, as a condition says."""

import numpy as np

from pytflite.arrays import Shape
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import require, require_same_type, require_type
from pytflite.kernels.base.shapes import broadcast_shape
from pytflite.kernels.base.tensor_types import QUANTIZED
from pytflite.runtime.node import Kernel, Node
from pytflite.runtime.registry import register


@register("SELECT_V2", max_version=2)
class BroadcastSelect(Kernel):
    inputs = 3
    data_input = 1
    types = (
        *(T.FLOAT32, T.FLOAT16, T.BFLOAT16, T.FLOAT64, T.COMPLEX64, T.BOOL),
        *(*QUANTIZED, T.UINT16, T.INT32, T.UINT32, T.INT64, T.UINT64),
    )
    same_scale_inputs = (1, 2)

    def align_condition(self, node: Node) -> Shape:
        """The shape in which the condition broadcasts."""
        return node.inputs[0].shape

    def prepare(self, node: Node) -> None:
        (condition, a, b), (output,) = node.inputs, node.outputs
        require_type(condition, "the condition", T.BOOL)
        require_same_type(a, b, output)
        # Converters mix scalars with shapes such as [1] here, so LiteRT keeps the stored shape.
        if all(tensor.size == 1 for tensor in (condition, a, b, output)):
            self.condition_shape = condition.shape
            output.resize(output.shape)
        else:
            self.condition_shape = self.align_condition(node)
            output.resize(broadcast_shape([self.condition_shape, a.shape, b.shape]))

    def eval(self, node: Node) -> None:
        condition, a, b = (tensor.data for tensor in node.inputs)
        node.outputs[0].data[...] = np.where(condition.reshape(self.condition_shape), a, b)


@register("SELECT", max_version=4)
class Select(BroadcastSelect):
    """The condition chooses elements, or whole rows, or everything."""

    def align_condition(self, node: Node) -> Shape:
        condition, a, b = node.inputs
        require(a.shape == b.shape, "the two choices must have the same shape")
        require(
            condition.shape in (a.shape, a.shape[:1], ()),
            "the condition must be a scalar, or have the choices' shape or their first dimension",
        )
        return condition.shape + (1,) * (a.ndim - condition.ndim)

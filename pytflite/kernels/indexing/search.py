"""Operators that find elements: the largest, the distinct, or those that are not zero."""

import numpy as np

from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import (
    require,
    require_rank,
    require_same_type,
    require_single,
    require_type,
)
from pytflite.kernels.base.tensor_types import INDICES, QUANTIZED
from pytflite.runtime.node import Kernel, Node
from pytflite.runtime.registry import register


@register("TOPK_V2", max_version=3)
class TopK(Kernel):
    """Equal values keep their order, and NaN comes last."""

    inputs = 2
    outputs = 2
    types = (T.FLOAT32, *QUANTIZED, *INDICES)
    options = "TopKV2Options"
    shape_inputs = (1,)
    same_scale_inputs = (0,)

    def prepare(self, node: Node) -> None:
        (x, k), (values, indices) = node.inputs, node.outputs
        require_same_type(x, values)
        require_type(k, "k", T.INT16, T.INT32)
        require_single(k, "k")
        require_type(indices, "the indices", T.INT16, T.INT32)
        require(x.ndim, "the input must not be a scalar")
        count, length = max(k.data.item(), 0), x.shape[-1]
        require(count <= length, f"k is {count}, and a row has only {length} elements")
        require(
            length - 1 <= np.iinfo(indices.dtype).max,
            f"{indices.type} cannot index a row of {length} elements",
        )
        for output in node.outputs:
            output.resize((*x.shape[:-1], count))

    def eval(self, node: Node) -> None:
        x, (values, indices) = node.inputs[0].data, node.outputs
        descending = -x if x.dtype.kind == "f" else ~x  # negating an integer can overflow
        order = np.argsort(descending, kind="stable")[..., : values.shape[-1]]
        values.data[...] = np.take_along_axis(x, order, axis=-1)
        indices.data[...] = order


@register("UNIQUE")
class Unique(Kernel):
    """The distinct values in the order that they first appear, and which one each element is."""

    outputs = 2
    types = (T.FLOAT32, *QUANTIZED, *INDICES)
    options = "UniqueOptions"
    dynamic_outputs = True
    same_scale_inputs = (0,)

    def prepare(self, node: Node) -> None:
        (x,), (values, indices) = node.inputs, node.outputs
        require_same_type(x, values)
        require_rank(x, "the input", 1)
        require_type(indices, "the indices", *INDICES)
        indices.resize(x.shape)

    def eval(self, node: Node) -> None:
        x, (values, indices) = node.inputs[0].data, node.outputs
        _, firsts, inverse = np.unique(x, return_index=True, return_inverse=True, equal_nan=False)
        order = np.argsort(firsts)
        values.resize(order.shape)
        values.data[...] = x[firsts[order]]
        indices.data[...] = np.argsort(order)[inverse]


@register("WHERE", max_version=2)
class Where(Kernel):
    types = (T.BOOL, T.FLOAT32, T.INT8, T.UINT8, T.UINT32, *INDICES)
    options = "WhereOptions"
    dynamic_outputs = True

    def prepare(self, node: Node) -> None:
        require_type(node.outputs[0], "the output", T.INT64)

    def eval(self, node: Node) -> None:
        coordinates, (output,) = np.argwhere(node.inputs[0].data), node.outputs
        output.resize(coordinates.shape)
        output.data[...] = coordinates

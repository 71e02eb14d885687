"""BATCH_MATMUL: stacks of matrices, broadcast against each other. The second plays the weights."""

import math
from dataclasses import replace

import numpy as np

from pytflite.arrays import Array
from pytflite.format.enums import TensorType as T
from pytflite.format.records import OperatorRecord
from pytflite.kernels.base.checks import require, require_type
from pytflite.kernels.base.shapes import broadcast_shape
from pytflite.kernels.base.tensor_types import FLOATS
from pytflite.kernels.base.window import Window
from pytflite.kernels.linear.layer import Linear
from pytflite.kernels.linear.weighted_sums import HybridMethod, Operands
from pytflite.runtime.node import Node
from pytflite.runtime.registry import register


@register("BATCH_MATMUL", max_version=5)
class BatchMatmul(Linear):
    inputs = 2
    types = (*FLOATS, T.INT8, T.INT16)
    options = "BatchMatMulOptions"
    bias_input = None
    channel_axis = None
    reads_weight_zero_point = True

    @classmethod
    def weights_channel_axis(cls, operator: OperatorRecord, rank: int) -> int:
        return rank - 2 if operator.options.get("adj_y") else rank - 1

    def prepare(self, node: Node) -> None:
        (x, y), (output,) = node.inputs, node.outputs
        require(min(x.ndim, y.ndim) >= 2, "both inputs must have rank 2 or more")
        require_type(output, "the output", x.type, *((T.INT32,) if x.type is T.INT8 else ()))
        self.adj_x, self.adj_y = bool(node.options.adj_x), bool(node.options.adj_y)
        rows, depth = reversed(x.shape[-2:]) if self.adj_x else x.shape[-2:]
        y_depth, columns = reversed(y.shape[-2:]) if self.adj_y else y.shape[-2:]
        require(depth == y_depth, f"rows of {depth} values cannot multiply columns of {y_depth}")
        stack = broadcast_shape([x.shape[:-2], y.shape[:-2]])
        output.resize((*stack, rows, columns))
        self.stacked_shape = (*stack, rows, depth)
        self.prepare_weighted_sum(node)
        self.prepare_parts(node, 1)  # parts would each need their own matrices of weights

    def find_operands(self, node: Node) -> Operands:
        depth_axis = node.inputs[1].ndim - (1 if self.adj_y else 2)
        return replace(super().find_operands(node), depth_axis=depth_axis)

    def hybrid_method(self, node: Node) -> HybridMethod:
        asymmetric = node.options.asymmetric_quantize_inputs
        return HybridMethod.ASYMMETRIC if asymmetric else HybridMethod.SYMMETRIC

    def working_bytes(self, entries: int, window: Window) -> int:
        inputs = math.prod(self.stacked_shape)
        return self.weighted_sum.working_bytes(inputs, self.operands.output.size)

    def batched_input(self) -> Array:
        """Each row is a batch entry, since a hybrid product quantises them one by one."""
        x, shape = self.operands.x.data, self.stacked_shape
        x = x.swapaxes(-1, -2) if self.adj_x else x
        x = x if x.shape == shape else np.broadcast_to(x, shape)
        return x.reshape(math.prod(shape[:-1]), shape[-1])

    def arrange(self, weights: Array) -> Array:
        if math.prod(weights.shape[:-2]) == 1:
            weights = weights.reshape(weights.shape[-2:])
        return weights.swapaxes(-1, -2) if self.adj_y else weights

    def multiply(self, x: Array, weights: Array, window: Window) -> Array:
        if weights.ndim == 2:
            return np.asarray(x @ weights)
        return np.asarray(x.reshape(self.stacked_shape) @ weights).reshape(len(x), -1)

"""FULLY_CONNECTED: rows of the input times weights of shape [outputs, depth]."""

import math
from dataclasses import replace

import numpy as np

from pytflite.arrays import Array
from pytflite.format.enums import Activation
from pytflite.format.enums import TensorType as T
from pytflite.format.records import ABSENT
from pytflite.kernels.base.activation_functions import real_activation
from pytflite.kernels.base.checks import require, require_rank, require_type
from pytflite.kernels.base.tensor_types import FLOATS, QUANTIZED
from pytflite.kernels.base.window import Window
from pytflite.kernels.linear.blockwise import block_scales_tensor
from pytflite.kernels.linear.layer import Linear
from pytflite.kernels.linear.weighted_sums import (
    SIGNED_WEIGHTS,
    BlockwiseWeightedSum,
    HybridMethod,
    HybridWeightedSum,
    IntegerWeightedSum,
    Multiply,
    Operands,
    WeightedSum,
)
from pytflite.numerics.rescale import Rounding
from pytflite.runtime.node import Node
from pytflite.runtime.registry import register
from pytflite.runtime.tensor import Tensor

_PLAIN, _SHUFFLED = 0, 1  # the option weights_format
_TILE_ROWS, _TILE_COLUMNS = 4, 16  # of shuffled weights
_ROW_BYTES = 64  # for a hybrid row's range, scale and zero point


class NonlinearHybridWeightedSum(HybridWeightedSum):
    """A hybrid dense layer applies TANH and SIGN_BIT, which other layers ignore."""

    def __init__(self, operands: Operands, activation: int, method: HybridMethod) -> None:
        super().__init__(operands, activation, method)
        self.function = real_activation(activation)

    def __call__(
        self, x: Array, multiply: Multiply, output: Array, extremes: Array | None = None
    ) -> None:
        super().__call__(x, multiply, output, extremes)
        output[...] = self.function(output)


@register("FULLY_CONNECTED", max_version=17)
class FullyConnected(Linear):
    outputs = (1, 2)
    types = (*FLOATS, *QUANTIZED)
    options = "FullyConnectedOptions"
    scratch_outputs = (1,)
    reads_weight_zero_point = True

    def prepare(self, node: Node) -> None:
        (x, weights, *_), (output, *workspace) = node.inputs, node.outputs
        layout = node.options.weights_format
        require(layout in (_PLAIN, _SHUFFLED), f"the weights format {layout} is unknown")
        self.is_shuffled = layout == _SHUFFLED
        require(self.is_shuffled or not workspace, "only shuffled weights take a second output")
        for unused in workspace:  # where LiteRT shuffles the input to match
            unused.resize((0,))
        require_rank(weights, "the weights", 2)
        require_type(output, "the output", x.type, *((T.INT16,) if x.type is T.UINT8 else ()))
        channels, depth = weights.shape
        rows = x.size // depth if depth else math.prod(x.shape[:-1])
        require(x.size == rows * depth, f"the input is not made of rows of {depth} values")
        self.input_matrix = rows, depth
        if node.options.keep_num_dims:
            require(x.shape[-1:] == (depth,), f"the input's last axis must have {depth} values")
            output.resize((*x.shape[:-1], channels))
        else:
            output.resize((rows, channels))
        self.prepare_weighted_sum(node)
        self.prepare_parts(node, rows)

    def find_operands(self, node: Node) -> Operands:
        operands = super().find_operands(node)
        if not self.is_shuffled:
            return operands
        return replace(operands, weights=_unshuffled(operands.weights))

    def choose_weighted_sum(self, node: Node) -> WeightedSum:
        operands, activation = self.operands, self.activation(node)
        x, weights = operands.x, operands.weights
        if scales := block_scales_tensor(node, weights):
            require_type(x, "the input of blockwise weights", *FLOATS)
            is_own = node.profile.hybrid_as_in_xnnpack
            method = HybridMethod.XNNPACK if is_own else HybridMethod.ASYMMETRIC
            return BlockwiseWeightedSum(operands, activation, scales, method)
        is_hybrid = x.type in FLOATS and weights.type in (*SIGNED_WEIGHTS, T.UINT8)
        if is_hybrid and activation in (Activation.TANH, Activation.SIGN_BIT):
            return NonlinearHybridWeightedSum(operands, activation, self.hybrid_method(node))
        # LiteRT's kernels for these weights rescale in fixed point, unlike its usual one.
        if x.type is T.INT16 and weights.type is T.INT16:
            return IntegerWeightedSum(node, operands, activation, Rounding.WIDE)
        if x.type in (T.INT8, T.UINT8) and (self.is_shuffled or weights.record.sparsity):
            return IntegerWeightedSum(node, operands, activation, node.profile.rounding)
        return super().choose_weighted_sum(node)

    def hybrid_method(self, node: Node) -> HybridMethod:
        asymmetric = node.options.asymmetric_quantize_inputs
        return HybridMethod.ASYMMETRIC if asymmetric else HybridMethod.SYMMETRIC

    def working_bytes(self, entries: int, window: Window) -> int:
        channels, depth = self.operands.weights.shape
        values = self.weighted_sum.working_bytes(entries * depth, entries * channels)
        return values + entries * _ROW_BYTES

    def batched_input(self) -> Array:
        return self.operands.x.data.reshape(self.input_matrix)

    def arrange(self, weights: Array) -> Array:
        return weights.T

    def multiply(self, x: Array, weights: Array, window: Window) -> Array:
        return np.asarray(x @ weights)


def _unshuffled(weights: Tensor) -> Tensor:
    """Shuffled weights are stored tile by tile, with their top bits flipped."""
    require_type(weights, "shuffled weights", T.UINT8)
    channels, depth = weights.shape
    require(
        weights.is_constant and channels % _TILE_ROWS == depth % _TILE_COLUMNS == 0,
        f"shuffled weights must be a constant made of {_TILE_ROWS}x{_TILE_COLUMNS} tiles",
    )
    tiles = weights.data.reshape(
        channels // _TILE_ROWS, depth // _TILE_COLUMNS, _TILE_ROWS, _TILE_COLUMNS
    )
    plain = Tensor(ABSENT, replace(weights.record, shape=weights.shape, sparsity=None))
    plain.load_constant(memoryview((tiles.swapaxes(1, 2) ^ 0x80).tobytes()))
    return plain

"""How LiteRT's optimised kernels round a weighted sum, where it is not as the reference ones do.

Matrix products go through ruy. Depthwise and transposed convolutions have vector loops of their
own, which leave the last few channels to the reference formula.
"""

from typing import NamedTuple

import numpy as np

from pytflite.arrays import Array
from pytflite.format.enums import Padding
from pytflite.format.enums import TensorType as T
from pytflite.numerics.rescale import Rounding, in_whole_vectors
from pytflite.runtime.node import Node
from pytflite.runtime.tensor import Tensor

_LANES = 8  # channels in a vector


class Optimized(NamedTuple):
    """The fields of the layer's `Rescale`. Its sums have 32 bits."""

    rounding: Rounding
    ties_up: Array | bool = False


def optimized_rounding(
    node: Node, x: Tensor, weights: Tensor, bias: Tensor | None
) -> Optimized | None:
    """None if the layer runs the reference kernel all the same."""
    output = node.outputs[0]
    channels = output.shape[-1]
    if x.type is T.INT16:
        bias_type = bias.type if bias else node.options.get("quantized_bias_type")
        is_narrow = bias_type != T.INT64 if node.op == "FULLY_CONNECTED" else bias_type == T.INT32
        if not is_narrow or x.zero_point or weights.zero_point or output.zero_point:
            return None
    match node.op:
        case "FULLY_CONNECTED":
            return _matrix_product(node, x, weights, channels)
        case "CONV_2D" if x.shape[3] == weights.shape[3]:  # and so it has no groups
            return _matrix_product(node, x, weights, channels)
        case "DEPTHWISE_CONV_2D" if x.type is T.UINT8:
            has_own_kernel = node.profile.optimized_for_arm64 and _is_plain_3x3(node, x, weights)
            return Optimized(Rounding.DOUBLE, has_own_kernel)
        case "TRANSPOSE_CONV" if x.type is T.UINT8:
            return Optimized(Rounding.DOUBLE, True)
        case "DEPTHWISE_CONV_2D" | "TRANSPOSE_CONV":
            return Optimized(Rounding.DOUBLE, in_whole_vectors((channels,), _LANES))
    return None


def _matrix_product(node: Node, x: Tensor, weights: Tensor, channels: int) -> Optimized:
    """ruy rounds once on Arm. LiteRT has a kernel of its own for a matrix times one vector."""
    is_vector = node.outputs[0].size == channels >= 4 and weights.size >= 8 * channels
    if node.profile.optimized_for_arm64 and not (is_vector and x.type is not T.INT16):
        return Optimized(Rounding.SINGLE)
    return Optimized(Rounding.DOUBLE, True)


def _is_plain_3x3(node: Node, x: Tensor, weights: Tensor) -> bool:
    """Whether upstream's Fast3x3FilterKernelSupported holds."""
    options, stride, sizes = node.options, node.options.stride_h, np.array(x.shape[1:3])
    is_padded_evenly = stride == 1 or np.all(sizes % 2 == 1)
    fits = options.padding == Padding.VALID or (is_padded_evenly and (sizes == 1).sum() != 1)
    return bool(
        weights.shape[1:] == (3, 3, x.shape[3])
        and x.shape[3] % _LANES == 0
        and stride == options.stride_w <= 2
        and options.dilation_h_factor == options.dilation_w_factor == 1
        and fits
    )

"""Blockwise quantisation: each run of a row of weights has a scale of its own."""

import numpy as np

from pytflite.arrays import Array
from pytflite.errors import UnsupportedError
from pytflite.format.enums import TensorType as T
from pytflite.format.records import ABSENT
from pytflite.kernels.base.checks import require, require_rank, require_type
from pytflite.runtime.node import Node
from pytflite.runtime.tensor import Tensor


def block_scales_tensor(node: Node, weights: Tensor) -> Tensor | None:
    """It has a scale for each block of each row, if the weights are quantised blockwise."""
    if (blocks := weights.record.block_quantization) is None:
        return None
    require_rank(weights, "blockwise weights", 2)
    require_type(weights, "blockwise weights", T.INT4, T.INT2)
    (rows, depth), size = weights.shape, blocks.block_size
    require(size > 0 and depth % size == 0, f"rows of {depth} are not made of blocks of {size}")
    tensors = node.tensors
    scales, count = tensors[blocks.scales_tensor], depth // size
    require_type(scales, "the blocks' scales", T.FLOAT16)
    require(
        scales.is_constant and scales.size == rows * count,
        f"the blocks' scales must be a constant of {rows} by {count} values, not {scales}",
    )
    if blocks.zero_points_tensor != ABSENT:
        zero_points = tensors[blocks.zero_points_tensor]
        if zero_points.is_constant and zero_points.data.any():
            raise UnsupportedError("blockwise quantisation with zero points is not supported")
    return scales


def block_scales(weights: Tensor, scales: Tensor) -> Array:
    """[rows, blocks]."""
    return scales.data.reshape(weights.shape[0], scales.size // max(weights.shape[0], 1))


def scale_blocks(rows: Array, scales: Array) -> Array:
    """The real values, which float32 holds exactly."""
    blocks = rows.reshape(*scales.shape, rows.size // max(scales.size, 1))
    return np.asarray(np.multiply(blocks, scales[..., None], dtype=np.float32)).reshape(rows.shape)

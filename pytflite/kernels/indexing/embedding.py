"""Looking up rows of a table."""

import math
from enum import IntEnum

import numpy as np

from pytflite.arrays import Array
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import require, require_rank, require_same_type, require_type
from pytflite.kernels.base.index_checks import flat_positions, require_in_range
from pytflite.kernels.base.integer_inputs import vector
from pytflite.kernels.linear.blockwise import block_scales, block_scales_tensor, scale_blocks
from pytflite.kernels.linear.weighted_sums import REAL_WEIGHTS, SIGNED_WEIGHTS, Operands
from pytflite.runtime.node import Kernel, Node
from pytflite.runtime.registry import register
from pytflite.runtime.tensor import Tensor


def _check_lookup(ids: Tensor, table: Tensor) -> None:
    require_type(ids, "the ids", T.INT32)
    require_rank(ids, "the ids", 1)
    require(table.ndim >= 2, f"the table must have rank 2 or more, not {table.ndim}")


@register("EMBEDDING_LOOKUP", max_version=6)
class EmbeddingLookup(Kernel):
    """Integer rows are dequantised if the output is real, and otherwise copied."""

    inputs = 2
    data_input = 1
    same_scale_inputs = (1,)

    scales: Array | None  # [rows, blocks]

    def prepare(self, node: Node) -> None:
        (ids, table), (output,) = node.inputs, node.outputs
        _check_lookup(ids, table)
        output.resize((ids.size, *table.shape[1:]))
        of_blocks = block_scales_tensor(node, table)
        self.scales = block_scales(table, of_blocks) if of_blocks else None
        if self.scales is None and output.type is table.type:
            is_uniform = table.quantization is None or table.quantization.scales.size == 1
            require(is_uniform, "a table with several scales needs a real output")
            return
        require_type(output, "the output", T.FLOAT32, T.FLOAT16)
        require_type(table, "the table", *REAL_WEIGHTS, *SIGNED_WEIGHTS, T.UINT8)
        if self.scales is None and table.type not in REAL_WEIGHTS:
            scales = Operands(ids, table, None, output, channel_axis=0).weight_scales()
            require(table.zero_point == 0, "the table's zero point must be 0")
            self.scales = np.broadcast_to(scales[:, None], (table.shape[0], 1))

    def eval(self, node: Node) -> None:
        ids, table = node.inputs[0].data, node.inputs[1].data
        require_in_range(ids, len(table), "the id")
        rows = table[ids]
        if self.scales is not None:
            # The oldest converters stored signed weights in a uint8 tensor.
            rows = scale_blocks(rows.view(np.int8), self.scales[ids])
        node.outputs[0].data[...] = rows


class Combiner(IntEnum):
    SUM = 0
    MEAN = 1
    SQRTN = 2


@register("EMBEDDING_LOOKUP_SPARSE")
class EmbeddingLookupSparse(Kernel):
    """The ids are the entries of a sparse tensor. Their rows are combined along its last axis."""

    inputs = 5
    types = (T.FLOAT32,)
    data_input = 4
    options = "EmbeddingLookupSparseOptions"
    shape_inputs = (2,)

    def prepare(self, node: Node) -> None:
        (ids, indices, dense_shape, weights, table), (output,) = node.inputs, node.outputs
        _check_lookup(ids, table)
        require_same_type(table, weights, output)
        require_type(indices, "the indices", T.INT32)
        shape = vector(dense_shape, "the dense shape")
        require(shape, "the dense shape cannot be empty")
        require(
            (indices.shape, weights.shape) == ((ids.size, len(shape)), ids.shape),
            f"each of the {ids.size} ids needs one weight and an index of {len(shape)} numbers",
        )
        self.combiner = node.options.combiner
        require(self.combiner in list(Combiner), f"the combiner {self.combiner} is unknown")
        self.groups = tuple(shape[:-1])
        output.resize((*self.groups, *table.shape[1:]))
        size = ids.size * math.prod(table.shape[1:]) * table.dtype.itemsize
        node.context.budget.require_possible(size, "gathering the rows")

    def eval(self, node: Node) -> None:
        ids, indices, _, weights, table = (tensor.data for tensor in node.inputs)
        require_in_range(ids, len(table), "the id")
        groups, width = flat_positions(indices, self.groups), math.prod(table.shape[1:])
        sums = node.outputs[0].data.reshape(math.prod(self.groups), width)
        sums[...] = 0
        np.add.at(sums, groups, table[ids].reshape(len(ids), width) * weights[:, None])
        if self.combiner != Combiner.SUM:
            used, members = np.unique(groups, return_inverse=True)
            is_mean = self.combiner == Combiner.MEAN
            totals = np.bincount(members, weights if is_mean else np.square(weights))
            sums[used] /= (totals if is_mean else np.sqrt(totals))[:, None]

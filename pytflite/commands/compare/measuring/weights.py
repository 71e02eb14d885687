"""The weights of the node that computes a tensor, as real numbers."""

from dataclasses import dataclass

import numpy as np

from pytflite.arrays import Array
from pytflite.commands.compare.sides.side import Side, SideTensor
from pytflite.commands.compare.sides.tflite_side import TfliteSide
from pytflite.format.packing import unpack
from pytflite.format.records import SubgraphRecord, TensorRecord
from pytflite.format.topology import producers
from pytflite.kernels.linear.blockwise import scale_blocks
from pytflite.numerics.affine import real_units
from pytflite.runtime.declarations import input_index
from pytflite.runtime.registry import declarations_of


@dataclass(frozen=True)
class Weights:
    record: TensorRecord
    by_channel: Array  # a row for each output channel
    scales: Array  # none, for floats


def is_hybrid(side: Side, tensor: SideTensor) -> bool:
    """Whether its node has integer weights and float data, which it quantises as it runs."""
    if not isinstance(side, TfliteSide) or tensor.node is None or tensor.record.is_quantized:
        return False
    subgraph = side.model.subgraphs[tensor.subgraph]
    operator = subgraph.operators[tensor.node]
    index = input_index(operator, declarations_of(operator).weights_input)
    return index is not None and subgraph.tensors[index].is_quantized


def weights_of(side: Side, tensor: SideTensor) -> Weights | None:
    """None unless the file holds them."""
    if not isinstance(side, TfliteSide) or tensor.node is None:
        return None
    subgraph = side.model.subgraphs[tensor.subgraph]
    operator = subgraph.operators[tensor.node]
    declared = declarations_of(operator)
    index = input_index(operator, declared.weights_input)
    if index is None or (record := _before_conversion(subgraph, index)).data is None:
        return None
    values = real_units(record, unpack(record, record.data))
    scales = record.quantization.scales if record.quantization else np.zeros(0)
    if blocks := record.block_quantization:
        holder = subgraph.tensors[blocks.scales_tensor]
        if holder.data is None:
            return None
        scales = unpack(holder, holder.data).reshape(len(values), -1)
        values = scale_blocks(values, scales)
    if not values.size:
        return None
    axis = declared.weights_channel_axis(operator, values.ndim)
    rows = values[None] if axis is None else np.moveaxis(values, axis, 0)
    return Weights(record, rows.reshape(len(rows), -1).astype(np.float32, copy=False), scales)


def _before_conversion(subgraph: SubgraphRecord, index: int) -> TensorRecord:
    if (node := producers(subgraph.operators).get(index)) is not None:
        operator = subgraph.operators[node]
        index = operator.inputs[0] if declarations_of(operator).only_converts else index
    return subgraph.tensors[index]

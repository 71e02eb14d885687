"""EMBEDDING_LOOKUP. A packed table is read as the file holds it."""

import math

import numpy as np

from pytflite.format.enums import PACKED_BITS
from pytflite.jit.codegen.formula import formula
from pytflite.jit.codegen.ir import F32, I8, I32, U16, Value
from pytflite.jit.codegen.vector import real
from pytflite.jit.lower.checks import checked_indices
from pytflite.jit.lower.dispatch import lower
from pytflite.jit.lower.indexing import take
from pytflite.jit.plan.builder import Builder
from pytflite.jit.plan.lazy_array import LazyArray
from pytflite.jit.plan.recipes import StoredBytes
from pytflite.jit.plan.views import View
from pytflite.kernels.indexing.embedding import EmbeddingLookup
from pytflite.kernels.linear.blockwise import block_scales_tensor
from pytflite.runtime.node import Node
from pytflite.runtime.tensor import Tensor


@lower.register
def _(kernel: EmbeddingLookup, node: Node, builder: Builder) -> None:
    (ids, table), (output,) = node.inputs, node.outputs
    rows = builder.view(checked_indices(builder, node, builder[ids], table.shape[0], "the id"))
    if kernel.scales is None:
        builder[output] = take(builder, builder.view(builder[table]), rows)
        return
    shape = *kernel.scales.shape, 1, 1
    if tensor := block_scales_tensor(node, table):
        halves = builder.memory_of(tensor)._replace(dtype=U16).reshape(shape)
        scales = builder.apply(formula(real.widen_half), take(builder, halves, rows), dtype=F32)
    else:
        scales = take(builder, View.constant(kernel.scales).reshape(shape), rows)
    words, bits = _words(builder, table, blocks=shape[1])
    above = LazyArray.constant(32 - bits * np.arange(1, words.shape[-1] + 1), I32)
    step = formula(_dequantize_field, bits)
    builder[output] = builder.apply(step, take(builder, words, rows), above, scales, dtype=F32)


def _words(builder: Builder, table: Tensor, blocks: int) -> tuple[View, int]:
    """The table as [row, block, word, field], and a field's bits. A word repeats for each field."""
    rows, bits = table.shape[0], PACKED_BITS.get(table.type, 8)
    block_bits = table.size // (rows * blocks) * bits
    if bits < 8 and block_bits % 8 == 0 and table.stored is not None:
        word = np.dtype(f"i{math.gcd(block_bits // 8, 4)}")
        shape = rows, blocks, block_bits // (8 * word.itemsize), 1
        words = builder.derived(StoredBytes(), [table], shape, word)
        return words.broadcast_to((*shape[:-1], 8 * word.itemsize // bits)), bits
    # The oldest converters stored signed weights in a uint8 tensor.
    elements = builder.dense(builder[table])._replace(dtype=I8)
    return elements.reshape((rows, blocks, table.size // (rows * blocks), 1)), 8


def _dequantize_field(word: Value, bits_above: Value, scale: Value, bits: int) -> Value:
    return (word.astype(I32) << bits_above >> (32 - bits)).astype(F32) * scale

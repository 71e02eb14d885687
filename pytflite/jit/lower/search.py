"""ARG_MAX, ARG_MIN and TOPK_V2.

Each value becomes an integer key, with its rank in the high bits and its position in the low ones.
The largest key is then the first of the best values.
"""

import numpy as np

from pytflite.jit.codegen.formula import formula
from pytflite.jit.codegen.ir import F32, I32, I64, DType, Value
from pytflite.jit.codegen.reducer import Reducer
from pytflite.jit.codegen.vector import basic
from pytflite.jit.lower.dispatch import lower, only_if
from pytflite.jit.lower.reduce_axes import reduce_axes
from pytflite.jit.plan.builder import Builder
from pytflite.jit.plan.indexed import Displacement, ReadAt, SelectLargest
from pytflite.jit.plan.lazy_array import LazyArray
from pytflite.kernels.indexing.search import TopK
from pytflite.kernels.reduction.arg_min_max import ArgExtreme, ArgMin
from pytflite.runtime.node import Node

_POSITION_BITS = {I32: 22, I64: 31}  # in a key of each type


@lower.register
def _(kernel: ArgExtreme, node: Node, builder: Builder) -> None:
    x, (output,) = builder[node.inputs[0]], node.outputs
    length = x.shape[kernel.axis]
    only_if(length < 2**31, "its axis is too long")
    dtype = I32 if x.dtype.itemsize == 1 and length <= 2 ** _POSITION_BITS[I32] else I64
    rules = isinstance(kernel, ArgMin), node.profile.arg_max_takes_leading_nan
    key = formula(_key, x.dtype, dtype, *rules)
    reducer = Reducer(formula(basic.maximum), np.iinfo(dtype).min, dtype, key)
    best = reduce_axes(builder, x, [kernel.axis], reducer, np.arange(length, dtype=I32))
    builder[output] = builder.apply(formula(_position, output.dtype), best, dtype=output.dtype)


@lower.register
def _(kernel: TopK, node: Node, builder: Builder) -> None:
    x, (values, indices) = builder[node.inputs[0]], node.outputs
    only_if(x.dtype != I64, "int64 is not compiled")
    places = LazyArray.constant(np.arange(x.shape[-1]), I32)
    keys = builder.apply(formula(_key, x.dtype, I64, False, False), x, places, dtype=I64)
    best = builder.produce(values.shape, I64, SelectLargest(builder.view(keys), values.shape[-1]))
    step = formula(_position, indices.dtype)
    builder[indices] = positions = builder.apply(step, best, dtype=indices.dtype)
    rows = builder.view(x)
    firsts = rows.restride(values.shape, (*rows.strides[:-1], 0))
    operation = ReadAt(firsts, [Displacement(builder.view(positions), rows.strides[-1])])
    builder[values] = builder.produce(values.shape, x.dtype, operation)


def _key(
    x: Value, position: Value, stored: DType, dtype: DType, least_wins: bool, first_nan_wins: bool
) -> Value:
    x = x.astype(stored)
    if stored == F32:
        bits = (x + 0).view(I32)  # the sum makes -0 equal to 0
        rank = bits ^ (bits >> 31 & 2**31 - 1)
    else:
        rank = x.astype(I32)
    if least_wins:
        rank ^= -1
    if stored == F32:
        of_nan = rank.like(-(2**31))
        if first_nan_wins:
            of_nan = position.compare("eq", 0).where(rank.like(2**31 - 1), of_nan)
        rank = x.compare("ne", x).where(of_nan, rank)
    return (rank.astype(dtype) << _POSITION_BITS[dtype]) - position.astype(dtype)


def _position(key: Value, dtype: DType) -> Value:
    return (-key & (1 << _POSITION_BITS[key.dtype]) - 1).astype(dtype)

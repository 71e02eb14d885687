"""Operators that look values up."""

import math

import numpy as np

from pytflite.commands.check.checked_subgraph import CheckedNode
from pytflite.commands.check.deviations.operands import constant, data, is_per_channel
from pytflite.commands.check.deviations.table import AN_ERROR, GARBAGE, REFUSES, Family
from pytflite.format.enums import TensorType as T

row = Family("Indexing")

_VALUES_IN_A_BYTE = {T.INT4: 2, T.INT2: 4}


def _has_index_out_of_range(node: CheckedNode) -> bool:
    table = data(node)
    indices = constant(node.inputs[0 if node.op == "EMBEDDING_LOOKUP" else 1])
    if not indices.size or not node.subgraph.has_sure_shape(table):
        return False
    if node.op == "GATHER_ND":
        sizes = table.shape[: indices.shape[-1]]
    else:
        sizes = (table.shape[node.options.get("axis", 0)],)
    return bool(((indices < 0) | (indices >= sizes)).any())


def _has_unsorted_keys(node: CheckedNode) -> bool:
    return bool((np.diff(constant(node.inputs[1]).ravel().astype(np.int64)) < 0).any())


row(
    "EMBEDDING_LOOKUP GATHER GATHER_ND",
    "a constant index that is out of range",
    "Correct the index. A negative one does not count from the end.",
    litert=REFUSES,
    micro="refuses it or returns garbage",
    ours=AN_ERROR,
    when=_has_index_out_of_range,
)
row(
    "GATHER_ND",
    "indices of no numbers",
    "Use BROADCAST_TO.",
    litert=REFUSES,
    when=lambda node: node.inputs[1].shape[-1:] == (0,) and node.outputs[0].size,
)
row(
    "SCATTER_ND",
    "indices or a shape in int64",
    "Cast both to int32.",
    litert=REFUSES,
    when=lambda node: T.INT64 in (node.inputs[0].type, node.inputs[2].type),
)
row(
    "STABLEHLO_GATHER",
    "an `index_vector_dim` that is the indices' rank",
    "Give the indices a last axis of size 1.",
    litert="reads past the indices' shape, and so can crash or return garbage",
    depends_on_values=True,
    when=lambda node: node.options.index_vector_dim == node.inputs[1].ndim,
)
row(
    "EMBEDDING_LOOKUP",
    "packed rows that do not end on a byte",
    "Quantise the table to int8, or pad its rows.",
    litert=GARBAGE,
    when=lambda node: math.prod(data(node).shape[1:]) % _VALUES_IN_A_BYTE.get(data(node).type, 1),
)
row(
    "EMBEDDING_LOOKUP",
    "a scale for each row of the table",
    "Quantise the table with one scale.",
    micro="uses only the first",
    when=lambda node: is_per_channel(data(node)),
)
row(
    "EMBEDDING_LOOKUP",
    "a float16 output, from a table that has zero points",
    litert="ignores them",
    ours=AN_ERROR,
    rule="prepare",
)
row(
    "HASHTABLE_LOOKUP",
    "constant keys that are not sorted",
    "Sort the keys.",
    litert="misses some",
    ours=AN_ERROR,
    when=_has_unsorted_keys,
)
row(
    "UNIQUE",
    "floats, among which may be NaN",
    "See that no NaN reaches this node.",
    litert="takes NaN for another value",
    ours="each NaN is a value of its own",
    depends_on_values=True,
    when=lambda node: data(node).dtype.kind == "f",
)

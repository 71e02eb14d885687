"""Tables from keys to values."""

from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np

from pytflite.errors import OperatorError
from pytflite.format.enums import TensorType as T
from pytflite.format.records import Model
from pytflite.kernels.base.checks import require, require_rank, require_same_type, require_type
from pytflite.runtime.budget import Budget
from pytflite.runtime.context import Shared
from pytflite.runtime.node import Kernel, Node
from pytflite.runtime.registry import register
from pytflite.runtime.tensor import Tensor


@dataclass
class _Table:
    types: tuple[T, T]
    entries: dict[Any, Any] | None = None  # until they are imported


class _Tables(Shared):
    def __init__(self, model: Model, budget: Budget) -> None:
        self.by_id: dict[int, _Table] = {}


@register("HASHTABLE")
class Hashtable(Kernel):
    inputs = 0
    options = "HashtableOptions"

    def prepare(self, node: Node) -> None:
        codes = node.options.key_dtype, node.options.value_dtype
        require(set(codes) == {T.INT64, T.STRING}, "a table maps int64 to string, or the reverse")
        require_type(node.outputs[0], "the handle", T.RESOURCE)
        node.outputs[0].resize((1,))
        table = _Table((T(codes[0]), T(codes[1])))
        node.context.shared(_Tables).by_id.setdefault(node.options.table_id, table)

    def eval(self, node: Node) -> None:
        node.outputs[0].data[...] = node.options.table_id


class _Access(Kernel):
    shape_inputs = (0,)
    has_effects = True

    def prepare(self, node: Node) -> None:
        handle, tables = node.inputs[0], node.context.shared(_Tables).by_id
        require_type(handle, "the handle", T.RESOURCE)
        require(handle.size == 1, f"the handle must be one value, not {list(handle.shape)}")
        require(handle.data.item() in tables, f"there is no table {handle.data.item()}")
        self.table = tables[handle.data.item()]

    def require_types(self, keys: Tensor, values: Tensor) -> None:
        key_type, value_type = self.table.types
        require(
            (keys.type, values.type) == self.table.types,
            f"the table maps {key_type} to {value_type}, not {keys.type} to {values.type}",
        )


@register("HASHTABLE_IMPORT")
class HashtableImport(_Access):
    """Only a table's first import counts, and within that a key's first value."""

    inputs = 3
    outputs = 0

    def prepare(self, node: Node) -> None:
        super().prepare(node)
        _, keys, values = node.inputs
        self.require_types(keys, values)
        require(keys.shape == values.shape, "the keys and the values must have the same shape")

    def eval(self, node: Node) -> None:
        if self.table.entries is None:
            keys, values = (tensor.data.ravel()[::-1].tolist() for tensor in node.inputs[1:])
            self.table.entries = dict(zip(keys, values, strict=True))


@register("HASHTABLE_FIND")
class HashtableFind(_Access):
    inputs = 3
    types = (T.INT64, T.STRING)
    data_input = 1

    def prepare(self, node: Node) -> None:
        super().prepare(node)
        _, keys, default = node.inputs
        self.require_types(keys, node.outputs[0])
        require_same_type(node.outputs[0], default)
        require(default.size, "the default value is empty")
        node.outputs[0].resize(keys.shape)

    def eval(self, node: Node) -> None:
        _, keys, default = (tensor.data.ravel() for tensor in node.inputs)
        if self.table.entries is None:
            raise OperatorError("the table is searched before its entries are imported")
        found = map(self.table.entries.get, keys.tolist(), repeat(default[0]))
        output = node.outputs[0]
        output.data[...] = np.fromiter(found, output.dtype).reshape(output.shape)


@register("HASHTABLE_SIZE")
class HashtableSize(_Access):
    def prepare(self, node: Node) -> None:
        super().prepare(node)
        require_type(node.outputs[0], "the output", T.INT64)
        node.outputs[0].resize((1,))

    def eval(self, node: Node) -> None:
        node.outputs[0].data[...] = len(self.table.entries or ())


@register("HASHTABLE_LOOKUP")
class HashtableLookup(Kernel):
    """Rows by key, from a table that is two of its inputs. A miss gives a row of zeros."""

    inputs = 3
    outputs = 2
    types = (T.INT32,)

    def prepare(self, node: Node) -> None:
        (wanted, keys, rows), (output, hits) = node.inputs, node.outputs
        require_rank(wanted, "the keys to look up", 1)
        require_rank(keys, "the table's keys", 1)
        require_type(keys, "the table's keys", T.INT32)
        require(keys.size, "the table is empty")
        require(rows.shape[:1] == keys.shape, f"the table needs a row for each of {keys.size} keys")
        require_same_type(rows, output)
        require_type(hits, "the output of hits", T.UINT8)
        output.resize(wanted.shape + rows.shape[1:])
        hits.resize(wanted.shape)

    def eval(self, node: Node) -> None:
        wanted, keys, rows = (tensor.data for tensor in node.inputs)
        output, hits = node.outputs
        require(np.all(keys[:-1] <= keys[1:]), "the table's keys must be in ascending order")
        places = np.minimum(np.searchsorted(keys, wanted), keys.size - 1)
        is_hit = keys[places] == wanted
        output.data[...] = rows[places]
        output.data[~is_hit] = b"" if output.type is T.STRING else 0
        hits.data[...] = is_hit

"""Finds the tensors that an offline plan puts over each other while both are in use.

TFLite Micro takes a plan's offsets on trust.
"""

import math
from collections.abc import Iterator

from pytflite.format.records import Model, OperatorRecord, TensorRecord
from pytflite.kernels.base.unary import Unary
from pytflite.kernels.elementwise.binary import Binary
from pytflite.micro.plan import NEVER, Block, Head
from pytflite.runtime.registry import declarations_of
from pytflite.runtime.support import is_accelerator_program, possible_scratch_inputs

_ONLY_RESHAPE = ("EXPAND_DIMS", "RESHAPE", "SQUEEZE")


def harmful_overlaps(model: Model, head: Head) -> Iterator[tuple[Block, Block]]:
    """For each block that is written over one in use, that one and then the block itself."""
    scratch = {
        (position, index)
        for position, subgraph in enumerate(model.subgraphs)
        for operator in filter(is_accelerator_program, subgraph.operators)
        for at, index in enumerate(operator.inputs)
        if at in possible_scratch_inputs(operator, ())
    }
    fixed = [
        block
        for block in head.blocks
        if block.request.offset is not None and (block.subgraph, block.tensor) not in scratch
    ]
    alive: list[Block] = []
    contents: dict[tuple[int, int | None], Block] = {}  # for a reshaped view, the block it shows
    for block in sorted(fixed, key=lambda block: _lifetime(model, block)):
        now, last = _lifetime(model, block)
        if last == NEVER:
            continue
        alive = [other for other in alive if _lifetime(model, other)[1] >= now]
        writer = _writer(model, head, block)
        beneath = [other for other in alive if _share_bytes(model, other, block)]
        for other in beneath:
            if writer and writer.op in _ONLY_RESHAPE and _is_read_in_place(writer, other, block):
                contents[_key(block)] = contents.get(_key(other), other)
        for other in beneath:
            is_view = contents.get(_key(block)) is contents.get(_key(other), other)
            if not is_view and not (writer and _may_overwrite(model, writer, other, block)):
                yield other, block
                break
        alive.append(block)


def _key(block: Block) -> tuple[int, int | None]:
    return block.subgraph, block.tensor


def _tensor(model: Model, block: Block) -> TensorRecord:
    return model.subgraphs[block.subgraph].tensors[block.tensor or 0]


def _lifetime(model: Model, block: Block) -> tuple[int, float]:
    """A variable keeps its value from one invoke to the next."""
    if _tensor(model, block).is_variable:
        return NEVER, math.inf
    return block.request.first, block.request.last


def _writer(model: Model, head: Head, block: Block) -> OperatorRecord | None:
    subgraph, node = head.steps[max(block.request.first, 0)]
    return None if node is None else model.subgraphs[subgraph].operators[node]


def _size(model: Model, block: Block) -> int:
    """Without the padding that the planner adds."""
    tensor = _tensor(model, block)
    return min(math.prod(tensor.shape) * tensor.type.dtype.itemsize, block.request.size)


def _share_bytes(model: Model, a: Block, b: Block) -> bool:
    return a.offset < b.offset + _size(model, b) and b.offset < a.offset + _size(model, a)


def _is_read_in_place(writer: OperatorRecord, source: Block, result: Block) -> bool:
    is_input = source.subgraph == result.subgraph and source.tensor in writer.inputs
    return is_input and source.offset == result.offset


def _may_overwrite(model: Model, writer: OperatorRecord, source: Block, result: Block) -> bool:
    """Whether the node that writes `result` is done with each byte of `source` by then."""
    if _lifetime(model, source)[1] > result.request.first:
        return False
    if is_accelerator_program(writer):  # its compiler made the plan
        return source.tensor in writer.inputs
    is_elementwise = issubclass(declarations_of(writer), Unary | Binary)
    is_alike = _size(model, source) == _size(model, result)
    return is_elementwise and is_alike and _is_read_in_place(writer, source, result)

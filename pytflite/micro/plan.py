"""The head of TFLite Micro's arena, worked out from the file alone.

Micro plans all subgraphs together, on one clock. It trusts stored shapes, folds nothing, and lets
an input go after its last reader, so its plan is not the one that pytflite runs on.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from pytflite.errors import LimitError, ModelError
from pytflite.format.enums import TensorType as T
from pytflite.format.offline_plan import offline_offsets
from pytflite.format.records import ABSENT, Model, TensorRecord
from pytflite.format.topology import callees
from pytflite.micro.scratch import (
    SCRATCH_RULES,
    ScratchRules,
    StoredNode,
    reading_node,
    scratch_sizes,
)
from pytflite.runtime.planner import Request, aligned, plan
from pytflite.runtime.tensor import is_possible
from pytflite.runtime.wiring import index_faults

ALIGNMENT = 16
NEVER = -1  # the time of a tensor that nothing writes
MAX_STEPS = 200_000
MAX_NESTING = 64

Place = tuple[int, int]  # a subgraph, and a tensor or node in it


@dataclass(frozen=True)
class Block:
    """A tensor, or else one of a node's scratch buffers."""

    subgraph: int
    tensor: int | None
    node: int | None
    request: Request
    offset: int


@dataclass(frozen=True)
class Head:
    size: int
    blocks: list[Block]
    steps: list[tuple[int, int | None]]  # at each time a node runs, or a subgraph's inputs arrive


def plan_head(model: Model, scratch: ScratchRules = SCRATCH_RULES) -> Head:
    """This runs no kernel, so it does not say whether Micro has the model's operators."""
    for index, subgraph in enumerate(model.subgraphs):
        for fault in index_faults(subgraph):
            raise ModelError(f"subgraph {index}: {fault.message}")
    clock = _Clock(model)
    wanted = [*_tensor_requests(model, clock), *_scratch_requests(model, clock, scratch)]
    # The planner's time starts at 0.
    shifted = [Request(r.size, r.first - NEVER, r.last - NEVER, r.offset) for *_, r in wanted]
    placed = plan(shifted, ALIGNMENT)
    blocks = [Block(*item, offset) for item, offset in zip(wanted, placed.offsets, strict=True)]
    return Head(placed.size, blocks, clock.steps)


def tensor_bytes(tensor: TensorRecord) -> int:
    itemsize = 2 if tensor.type is T.BFLOAT16 else tensor.type.dtype.itemsize
    return math.prod(tensor.shape) * itemsize


class _Lifetimes(dict[Place, tuple[int, int]]):
    def start(self, subgraph: int, indices: Iterable[int], time: int) -> None:
        for index in indices:
            first, _ = self.of(subgraph, index)
            self[subgraph, index] = time if first == NEVER else first, time

    def extend(self, subgraph: int, indices: Iterable[int], time: int) -> None:
        for index in indices:
            self[subgraph, index] = self.of(subgraph, index)[0], time

    def of(self, subgraph: int, index: int) -> tuple[int, int]:
        return self.get((subgraph, index), (NEVER, NEVER))


class _Clock:
    """Walks the model as if every branch were taken once, and notes what is in use when."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.steps: list[tuple[int, int | None]] = []
        self.tensors, self.nodes = _Lifetimes(), _Lifetimes()
        self._walk(0, depth=0)

    @property
    def now(self) -> int:
        return len(self.steps) - 1

    def _walk(self, index: int, depth: int) -> None:
        subgraph = self.model.subgraph(index)
        if depth > MAX_NESTING or self.now > MAX_STEPS:
            raise LimitError(
                f"the subgraphs call each other more than {MAX_NESTING} deep, "
                f"or run more than {MAX_STEPS:,} nodes"
            )
        self.steps.append((index, None))
        self.tensors.start(index, subgraph.inputs, self.now)
        for node, operator in enumerate(subgraph.operators):
            self.steps.append((index, node))
            self.nodes.start(index, [node], self.now)
            self.tensors.start(index, operator.outputs, self.now)
            for callee in callees(operator.options):
                self._walk(callee, depth + 1)
            self.nodes.extend(index, [node], self.now)
            self.tensors.extend(index, {*operator.inputs, *operator.outputs} - {ABSENT}, self.now)
        self.tensors.start(index, subgraph.outputs, self.now)


_Wanted = Iterator[tuple[int, int | None, int | None, Request]]


def _tensor_requests(model: Model, clock: _Clock) -> _Wanted:
    offsets = offline_offsets(model)
    for position, subgraph in enumerate(model.subgraphs):
        # VAR_HANDLE points its output at its own memory in the tail.
        handles = {i for op in subgraph.operators if op.op == "VAR_HANDLE" for i in op.outputs}
        for index, tensor in enumerate(subgraph.tensors):
            if not is_possible(tensor.shape):
                raise ModelError(f"tensor {index} {tensor.name!r} has an impossible shape")
            size = aligned(tensor_bytes(tensor), ALIGNMENT)
            offset = offsets[position][index]
            in_head = offset is not None if tensor.is_variable else not tensor.data
            if in_head and size and index not in handles:
                lifetime = clock.tensors.of(position, index)
                yield position, index, None, Request(size, *lifetime, offset)


def _scratch_requests(model: Model, clock: _Clock, rules: ScratchRules) -> _Wanted:
    for position, subgraph in enumerate(model.subgraphs):
        for node, operator in enumerate(subgraph.operators):
            if (position, node) not in clock.nodes:
                continue
            with reading_node(node, operator):
                sizes = scratch_sizes(StoredNode(operator, subgraph.tensors), rules)
            for size in filter(None, sizes):
                request = Request(aligned(size, ALIGNMENT), *clock.nodes[position, node])
                yield position, None, node, request

"""Where each buffer lies in the arena, and when."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate

from pytflite.errors import BadValueError
from pytflite.format.reader import load_model
from pytflite.format.records import Model
from pytflite.interpreter.custom import OpsSource
from pytflite.interpreter.options import run_options
from pytflite.micro.arena import Arena, size_arena, size_for_speed
from pytflite.micro.cmsis_nn_scratch import Build
from pytflite.micro.plan import Head, plan_head
from pytflite.micro.targets import ARENA_TARGETS, target_named
from pytflite.runtime.arena import ALIGNMENT
from pytflite.runtime.entry import Entry, ModelSource
from pytflite.runtime.planner import Request, aligned
from pytflite.runtime.tensor import Tensor

TARGETS = ("pytflite", *ARENA_TARGETS)

Place = tuple[int, int | None]  # a subgraph, and a node in it or else its inputs


@dataclass(frozen=True)
class PlacedBuffer:
    """A tensor, or else a node's buffer. `first` and `last` are times, and both are included."""

    name: str
    kind: str  # "tensor", "variable", "scratch", "persistent" or "state"
    subgraph: int
    tensor: int | None
    node: int | None
    offset: int
    size: int  # with the padding that aligns the next one
    first: int
    last: int
    is_offline: bool = False


@dataclass(frozen=True)
class Moment:
    """A node running or, without one, a subgraph's inputs arriving."""

    time: int
    subgraph: int
    node: int | None
    op: str | None
    live_bytes: int


@dataclass(frozen=True)
class ArenaParts:
    """What a Cortex-M's arena is spent on. These add up to its size."""

    tensors: int  # the head, if there were no scratch buffers
    scratch: int  # what those add to it
    state: int
    kernels: int  # multipliers, tables and whatever else they keep
    bookkeeping: int  # the interpreter's records of tensors, nodes and options
    planning: int  # needed only while tensors are allocated, or to round the size to 16 bytes


@dataclass(frozen=True)
class MemoryPlan:
    """An arena: a head that buffers share over time, and a tail that they keep for good."""

    target: str
    head_bytes: int
    tail_bytes: int | None  # None where it depends on the device
    lower_bound_bytes: int  # the most that is alive at once
    peak: Moment  # when the head is used up to its end
    timeline: list[Moment]
    head: list[PlacedBuffer]
    tail: list[PlacedBuffer]
    dynamic_tensors: list[int]  # sized during an invoke, and so outside the plan
    # Only for a Cortex-M:
    arena_bytes: int | None = None  # the size to compile in
    arena_bytes_for_speed: int | None = None  # the same, with KERNELS_OPTIMIZED_FOR_SPEED
    arena_parts: ArenaParts | None = None
    unknown_operators: list[str] = field(default_factory=list)  # with any, it is a lower bound


def memory(
    model: ModelSource,
    *,
    target: str = "pytflite",
    signature: str | None = None,
    custom_ops: OpsSource | None = None,
) -> MemoryPlan:
    """Plan the arena, as pytflite does or as TFLite Micro does, without allocating it."""
    if target not in TARGETS:
        raise BadValueError(f"the target must be one of {', '.join(TARGETS)}, not {target!r}")
    if target == "pytflite":
        options = run_options(backend="numpy", signature=signature, custom_ops=custom_ops)
        return _own_plan(Entry.open(model, options))
    if signature is not None:
        raise BadValueError("TFLite Micro has no signatures: it always runs the first subgraph")
    record, build = load_model(model), target_named(target).build
    if build is None:
        return _micro_plan(record, plan_head(record))
    return replace(_processor_plan(record, build), target=target)


def _own_plan(entry: Entry) -> MemoryPlan:
    subgraph = entry.subgraph
    subgraph.prepare()
    arena, index = subgraph.arena, subgraph.index
    owners = {buffer: node for node in subgraph.nodes for buffer in node.buffers}
    always = Request(0, 0, len(subgraph.nodes))
    head: list[PlacedBuffer] = []
    tail: list[PlacedBuffer] = []
    for resident, offset in arena.offsets.items():
        life = arena.requests.get(resident, always)
        extent = (offset, aligned(resident.nbytes, ALIGNMENT), life.first, life.last)
        if isinstance(resident, Tensor):
            kind = "variable" if resident.record.is_variable else "tensor"
            buffer = PlacedBuffer(resident.name, kind, index, resident.index, None, *extent)
        else:
            owner = owners[resident]
            buffer = PlacedBuffer(owner.op, resident.kind.value, index, None, owner.index, *extent)
        if buffer.size:
            (tail if life is always else head).append(buffer)
    places: list[Place] = [(index, None), *((index, node.index) for node in subgraph.nodes)]
    timeline = _timeline(entry.graph.model, places, head)
    return MemoryPlan(
        target="pytflite",
        head_bytes=arena.head_size,
        tail_bytes=arena.size - arena.head_size,
        lower_bound_bytes=max(moment.live_bytes for moment in timeline),
        peak=_peak(timeline, head, arena.head_size),
        timeline=timeline,
        head=head,
        tail=tail,
        dynamic_tensors=[tensor.index for tensor in subgraph.tensors if tensor.is_dynamic],
    )


def _processor_plan(model: Model, build: Build) -> MemoryPlan:
    arena = size_arena(model, build)
    tensors = min(plan_head(model, scratch={}).size, arena.head.size)
    state = sum(block.size for block in arena.tail if block.is_state)
    kernels = sum(block.size for block in arena.tail) - state
    parts = ArenaParts(
        tensors=tensors,
        scratch=arena.head.size - tensors,
        state=state,
        kernels=kernels,
        bookkeeping=arena.tail_size - state - kernels,
        planning=arena.size - arena.head.size - arena.tail_size,
    )
    return replace(
        _micro_plan(model, arena.head),
        tail_bytes=arena.tail_size,
        tail=list(_tail_buffers(model, arena)),
        arena_bytes=arena.size,
        arena_bytes_for_speed=size_for_speed(model, build),
        arena_parts=parts,
        unknown_operators=arena.unknown_operators,
    )


def _tail_buffers(model: Model, arena: Arena) -> Iterator[PlacedBuffer]:
    for block in reversed(arena.tail):
        subgraph = model.subgraphs[block.subgraph]
        if block.tensor is not None:
            name, kind = subgraph.tensors[block.tensor].name, "variable"
        else:
            name = subgraph.operators[block.node or 0].op
            kind = "state" if block.is_state else "persistent"
        extent = (arena.size - block.depth, block.size, 0, len(arena.head.steps) - 1)
        yield PlacedBuffer(name, kind, block.subgraph, block.tensor, block.node, *extent)


def _micro_plan(model: Model, planned: Head) -> MemoryPlan:
    head = []
    for block in planned.blocks:
        subgraph, request = model.subgraphs[block.subgraph], block.request
        if block.tensor is not None:
            tensor = subgraph.tensors[block.tensor]
            name, kind = tensor.name, "variable" if tensor.is_variable else "tensor"
        else:
            name, kind = subgraph.operators[block.node or 0].op, "scratch"
        owner = (block.subgraph, block.tensor, block.node)
        extent = (block.offset, request.size, request.first, request.last)
        head.append(PlacedBuffer(name, kind, *owner, *extent, request.offset is not None))
    timeline = _timeline(model, planned.steps, head)
    return MemoryPlan(
        target="micro",
        head_bytes=planned.size,
        tail_bytes=None,
        lower_bound_bytes=max(moment.live_bytes for moment in timeline),
        peak=_peak(timeline, head, planned.size),
        timeline=timeline,
        head=head,
        tail=[],
        dynamic_tensors=[],
    )


def _timeline(model: Model, places: Sequence[Place], head: Sequence[PlacedBuffer]) -> list[Moment]:
    changes = [0] * (len(places) + 1)
    # An offline plan may put buffers over each other, as Vela does, and shared bytes count once.
    fixed: list[list[PlacedBuffer]] = [[] for _ in places]
    for buffer in sorted(head, key=lambda buffer: buffer.offset):
        if buffer.is_offline:
            for alive in fixed[max(buffer.first, 0) : buffer.last + 1]:
                alive.append(buffer)
        else:
            changes[max(buffer.first, 0)] += buffer.size
            changes[buffer.last + 1] -= buffer.size
    timeline = []
    for time, ((subgraph, node), live) in enumerate(zip(places, accumulate(changes), strict=False)):
        op = None if node is None else model.subgraphs[subgraph].operators[node].op
        timeline.append(Moment(time, subgraph, node, op, live + _covered_bytes(fixed[time])))
    return timeline


def _covered_bytes(by_offset: Sequence[PlacedBuffer]) -> int:
    covered = end = 0
    for buffer in by_offset:
        covered += max(buffer.offset + buffer.size - max(buffer.offset, end), 0)
        end = max(end, buffer.offset + buffer.size)
    return covered


def _peak(timeline: Sequence[Moment], head: Sequence[PlacedBuffer], size: int) -> Moment:
    """Of the moments that use the head's last byte, the one with the most alive."""
    topmost = (buffer for buffer in head if buffer.offset + buffer.size == size)
    moments = [moment for b in topmost for moment in timeline[max(b.first, 0) : b.last + 1]]
    return max(moments or timeline, key=lambda m: (m.live_bytes, m.node is not None, -m.time))

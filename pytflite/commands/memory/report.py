"""What `pytflite memory` prints."""

from pytflite.commands.memory.memory import MemoryPlan, Moment, PlacedBuffer
from pytflite.format.tensor_names import short_name
from pytflite.render.report import Line, Name, Report, Table
from pytflite.render.text import place_text


def memory_report(plan: MemoryPlan, full: bool) -> Report:
    yield from _whole_arena(plan)
    yield from _sizes(plan)
    if full:
        yield _buffers("Head", plan.head)
        yield _buffers("Tail", plan.tail)
    else:
        alive = [buffer for buffer in plan.head if buffer.first <= plan.peak.time <= buffer.last]
        title = f"Alive at the peak (--full lists all {len(plan.head) + len(plan.tail):,} buffers)"
        yield _buffers(title, sorted(alive, key=lambda buffer: buffer.offset))


def moment_text(moment: Moment) -> str:
    what = "the inputs" if moment.node is None else f"node {moment.node} ({moment.op})"
    return f"{what} of subgraph {moment.subgraph}" if moment.subgraph else what


def lower_bound_note(unknown_operators: list[str]) -> Report:
    if unknown_operators:
        names = ", ".join(map(repr, unknown_operators))
        yield Line(
            f"The arena's size is a lower bound: the needs of {names} are unknown.", "yellow"
        )


def arena_lines(size: int, for_speed: int | None, unknown_operators: list[str]) -> Report:
    at_least = "at least " * bool(unknown_operators)
    yield Line(f"arena: {at_least}{size:,} bytes, aligned to 16", "bold")
    yield from lower_bound_note(unknown_operators)
    if for_speed != size:
        flag = "KERNELS_OPTIMIZED_FOR_SPEED, which TFLite Micro's Makefile defines by default"
        yield Line(f"With {flag}, it is {for_speed:,} bytes.", "bold")


def _whole_arena(plan: MemoryPlan) -> Report:
    if not (plan.arena_bytes and (parts := plan.arena_parts)):
        return
    yield from arena_lines(plan.arena_bytes, plan.arena_bytes_for_speed, plan.unknown_operators)
    rows = [
        (f"{parts.tensors:,}", "head", "tensors"),
        (f"{parts.scratch:,}", "head", "scratch buffers"),
        (f"{parts.state:,}", "tail", "state"),
        (f"{parts.kernels:,}", "tail", "what kernels keep"),
        (f"{parts.bookkeeping:,}", "tail", "bookkeeping"),
        (f"{parts.planning:,}", "", "room for planning, and rounding"),
    ]
    yield Table((">bytes", "in", "for"), rows)


def _sizes(plan: MemoryPlan) -> Report:
    fullest = max(plan.timeline, key=lambda m: (m.live_bytes, m == plan.peak))
    yield Line(
        f"head: {plan.head_bytes:,} bytes, with its peak at {moment_text(plan.peak)}", "bold"
    )
    yield (
        f"lower bound: {plan.lower_bound_bytes:,} bytes, alive together at {moment_text(fullest)}"
    )
    if plan.tail_bytes is None:
        yield "tail: left out, because it depends on the device (try --target cortex-m4)"
    else:
        yield f"tail: {plan.tail_bytes:,} bytes"
    if plan.dynamic_tensors:
        yield f"outside the plan, and sized during an invoke: {len(plan.dynamic_tensors)} tensors"


def _buffers(title: str, buffers: list[PlacedBuffer]) -> Table:
    return Table(
        (">offset", ">size", "time", "buffer", "name"),
        [
            (f"{b.offset:,}", f"{b.size:,}", _lifetime(b), _owner(b), Name(short_name(b.name)))
            for b in buffers
        ],
        title,
    )


def _lifetime(buffer: PlacedBuffer) -> str:
    return "never" if buffer.last < 0 else f"{max(buffer.first, 0)}-{buffer.last}"


def _owner(buffer: PlacedBuffer) -> str:
    if buffer.tensor is None:
        return f"{buffer.kind} of node {place_text(buffer.subgraph, buffer.node or 0)}"
    place = place_text(buffer.subgraph, buffer.tensor)
    return f"{buffer.kind} {place}{' (offline)' * buffer.is_offline}"

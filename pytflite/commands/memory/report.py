"""What `pytflite memory` prints."""

from pytflite.commands.memory.memory import MemoryPlan, Moment, PlacedBuffer
from pytflite.format.tensor_names import short_name
from pytflite.render.report import Line, Name, Report, Table
from pytflite.render.text import place_text


def memory_report(plan: MemoryPlan, full: bool) -> Report:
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


def _sizes(plan: MemoryPlan) -> Report:
    fullest = max(plan.timeline, key=lambda m: (m.live_bytes, m == plan.peak))
    yield Line(
        f"head: {plan.head_bytes:,} bytes, with its peak at {moment_text(plan.peak)}", "bold"
    )
    yield (
        f"lower bound: {plan.lower_bound_bytes:,} bytes, alive together at {moment_text(fullest)}"
    )
    if plan.tail_bytes is None:
        yield "tail: left out, because it depends on the device and its kernels"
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

"""What `pytflite shrink` prints."""

from pytflite.commands.memory.report import lower_bound_note
from pytflite.commands.shrink.shrink import Change, Shrunk
from pytflite.render.report import Line, Report, Table
from pytflite.render.text import counted

_PLANS = {
    "new": "It has a new offline plan.",
    "kept": "It keeps its offline plan.",
    "none": "It has no offline plan.",
}


def shrink_report(result: Shrunk) -> Report:
    yield Line(f"Wrote {result.model}. {_PLANS[result.plan]}", "bold")
    rows = [("file", *_cells(result.file_bytes))]
    for saving in result.ram:
        bound = f"{saving.lower_bound_bytes:,}"
        rows.append((f"head on {saving.target}", *_cells(saving.head_bytes), bound))
        if saving.arena_bytes:
            rows.append((f"arena on {saving.target}", *_cells(saving.arena_bytes)))
    yield Table(("bytes", ">before", ">after", ">saved", ">lower bound"), rows)
    for saving in result.ram[1:]:
        if saving.head_bytes.after > saving.lower_bound_bytes:
            yield f"With --target {saving.target}, the plan may be smaller for that processor."
    yield from lower_bound_note(result.unknown_operators)
    if result.dropped:
        yield f"Dropped: {', '.join(result.dropped)}."
    yield "Both files have the same operators, options, constants and scales."
    if result.invokes_compared:
        yield f"Their outputs were identical in {counted(result.invokes_compared, 'invoke')}."


def _cells(change: Change) -> tuple[str, ...]:
    return f"{change.before:,}", f"{change.after:,}", f"{change.before - change.after:,}"

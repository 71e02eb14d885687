"""`pytflite memory`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Option

from pytflite.cli import options
from pytflite.cli.memory_chart import chart, moment_text
from pytflite.commands.memory import MemoryPlan, PlacedBuffer, memory
from pytflite.errors import BadValueError
from pytflite.files import write_whole
from pytflite.render.strict_json import print_json
from pytflite.render.terminal import Name, print_table, say


def command(
    model: options.Model,
    target: Annotated[
        str, Option(metavar="pytflite|micro", help="Whose arena: micro is TFLite Micro's.")
    ] = "pytflite",
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Draw the plan, as .svg.")
    ] = None,
    full: Annotated[bool, Option("--full", help="List every buffer.")] = False,
    signature: options.Signature = None,
    ops: options.Ops = None,
    json: options.Json = False,
) -> None:
    """Show where each buffer lies in the arena, and when."""
    if output and output.suffix.lower() != ".svg":
        raise BadValueError(f"-o writes a .svg file, not {str(output)!r}")
    with write_whole(output, inputs=[model, ops]) if output else nullcontext() as file:
        plan = memory(model, target=target, signature=signature, custom_ops=ops)
        if file:
            file.write(chart(plan, model.name))
    if json:
        print_json(plan)
        return
    _show_sizes(plan)
    if full:
        _show_buffers("Head", plan.head)
        _show_buffers("Tail", plan.tail)
    else:
        alive = [buffer for buffer in plan.head if buffer.first <= plan.peak.time <= buffer.last]
        title = f"Alive at the peak (--full lists all {len(plan.head) + len(plan.tail):,} buffers)"
        _show_buffers(title, sorted(alive, key=lambda buffer: buffer.offset))


def _show_sizes(plan: MemoryPlan) -> None:
    fullest = max(plan.timeline, key=lambda m: (m.live_bytes, m == plan.peak))
    say(f"head: {plan.head_bytes:,} bytes, with its peak at {moment_text(plan.peak)}", "bold")
    say(f"lower bound: {plan.lower_bound_bytes:,} bytes, alive together at {moment_text(fullest)}")
    if plan.tail_bytes is None:
        say("tail: left out, because it depends on the device and its kernels")
    else:
        say(f"tail: {plan.tail_bytes:,} bytes")
    if plan.dynamic_tensors:
        say(f"outside the plan, and sized during an invoke: {len(plan.dynamic_tensors)} tensors")


def _show_buffers(title: str, buffers: list[PlacedBuffer]) -> None:
    print_table(
        title,
        (">offset", ">size", "time", "buffer", "name"),
        [(f"{b.offset:,}", f"{b.size:,}", _lifetime(b), _owner(b), Name(b.name)) for b in buffers],
    )


def _lifetime(buffer: PlacedBuffer) -> str:
    return "never" if buffer.last < 0 else f"{max(buffer.first, 0)}-{buffer.last}"


def _owner(buffer: PlacedBuffer) -> str:
    subgraph = f"{buffer.subgraph}/" if buffer.subgraph else ""
    if buffer.tensor is None:
        return f"{buffer.kind} of node {subgraph}{buffer.node}"
    return f"{buffer.kind} {subgraph}{buffer.tensor}{' (offline)' * buffer.is_offline}"

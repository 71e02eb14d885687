"""`pytflite memory`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from pytflite.cli import options
from pytflite.commands.memory.chart import memory_chart
from pytflite.commands.memory.memory import TARGETS, memory
from pytflite.commands.memory.report import memory_report
from pytflite.files import write_whole


def command(
    model: options.Model,
    target: Annotated[
        str,
        Option(
            metavar="NAME", help=f"One of {', '.join(TARGETS)}. A processor gives the whole arena."
        ),
    ] = "pytflite",
    output: Annotated[Path | None, options.output_option("Draw the plan, as .svg.")] = None,
    full: Annotated[bool, Option("--full", help="List every buffer.")] = False,
    signature: options.Signature = None,
    ops: options.Ops = None,
    json: options.Json = False,
) -> None:
    """Show where each buffer lies in the arena, and when."""
    with write_whole(output, ".svg", inputs=[model, ops]) as file:
        plan = memory(model, target=target, signature=signature, custom_ops=ops)
        if file:
            file.write(memory_chart(plan, model.name).file())
    options.print_result(plan, memory_report(plan, full), json)

"""`pytflite shrink`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from pytflite.cli import options
from pytflite.commands.shrink.report import shrink_report
from pytflite.commands.shrink.shrink import shrink
from pytflite.micro.targets import ARENA_TARGETS


def command(
    model: options.Model,
    output: Annotated[Path, options.output_option("The new .tflite.")],
    target: Annotated[
        str | None,
        Option(metavar="|".join(ARENA_TARGETS), help="Plan for this build alone, not for all."),
    ] = None,
    ops: options.Ops = None,
    json: options.Json = False,
) -> None:
    """Write a model that gives the same answers in less RAM and flash on TFLite Micro."""
    result = shrink(model, output=output, target=target, custom_ops=ops)
    options.print_result(result, shrink_report(result), json)

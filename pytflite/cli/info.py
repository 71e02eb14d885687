"""`pytflite info`."""

from typing import Annotated

from typer import Option

from pytflite.cli import options
from pytflite.commands.info.info import info
from pytflite.commands.info.report import info_report


def command(
    model: options.Model,
    full: Annotated[bool, Option("--full", help="List every node and tensor too.")] = False,
    json: options.Json = False,
) -> None:
    """Show a model's signatures, tensors, operators, state and metadata."""
    result = info(model)
    options.print_result(result, info_report(result, str(model), full), json)

"""`pytflite check`."""

from typing import Annotated

from typer import Exit, Option

from pytflite.cli import options
from pytflite.commands.check.check import check
from pytflite.commands.check.report import check_report
from pytflite.micro.targets import describe_targets


def command(
    model: options.Model,
    target: Annotated[
        str,
        Option(metavar="NAME", help=f"What must run the model: {describe_targets()}."),
    ] = "litert",
    full: Annotated[
        bool, Option("--full", help="Show every finding, not just a rule's first few.")
    ] = False,
    ops: options.Ops = None,
    json: options.Json = False,
) -> None:
    """Find every fault in a model, without running it."""
    result = check(model, target=target, custom_ops=ops)
    options.print_result(result, check_report(result, full), json)
    raise Exit(1 if result.errors else 0)

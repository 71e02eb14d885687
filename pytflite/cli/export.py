"""`pytflite export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from pytflite.cli import options
from pytflite.commands.export.export import export
from pytflite.commands.export.report import export_report
from pytflite.micro.targets import MICRO_TARGETS, describe_targets


def command(
    model: options.Model,
    target: Annotated[
        str,
        Option("--target", metavar="NAME", help=f"The device: {describe_targets(MICRO_TARGETS)}."),
    ],
    output: Annotated[
        Path, Option("--output", "-o", metavar="FOLDER", help="Where to write the sources.")
    ],
    inputs: options.GivenInputs,
    name: Annotated[
        str | None,
        Option(
            "--name", metavar="NAME", help="For the files and the namespace, if not the model's."
        ),
    ] = None,
    vectors: Annotated[
        int | None, Option(metavar="N", help="How many samples become test vectors.")
    ] = None,
    numerics: Annotated[
        str | None, Option(metavar="NAME", help="The build's arithmetic, if not the target's.")
    ] = None,
    ops: options.Ops = None,
    json: options.Json = False,
) -> None:
    """Write C++ sources for firmware: the model, its resolver and arena, and test vectors."""
    result = export(
        model,
        inputs,
        target=target,
        output=output,
        name=name,
        vectors=vectors,
        numerics=numerics,
        custom_ops=ops,
    )
    options.print_result(result, export_report(result), json)

"""`pytflite bench`."""

from typing import Annotated

from typer import Option

from pytflite.cli import options
from pytflite.commands.bench.bench import bench
from pytflite.commands.bench.report import bench_report


def command(
    model: options.Model,
    files: options.Files = None,
    runs: Annotated[
        int | None, Option(metavar="N", help="Invokes to time, if not a second's worth.")
    ] = None,
    full: Annotated[bool, Option("--full", help="List every node, in order.")] = False,
    seed: options.Seed = 0,
    *,
    conversion: options.Conversion,
    running: options.Running,
    json: options.Json = False,
) -> None:
    """Time a model and its nodes. Inputs that are not given are made up."""
    inputs = options.parse_inputs(files, random=True, seed=seed, conversion=conversion)
    result = bench(model, inputs, runs=runs, **running)
    options.print_result(result, bench_report(result, full), json)

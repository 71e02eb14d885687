"""`pytflite trace`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pytflite.cli import options
from pytflite.commands.debug.notation import parse_nodes
from pytflite.commands.debug.trace.manifest import load_trace, manifest_of
from pytflite.commands.debug.trace.report import trace_report
from pytflite.commands.debug.trace.selection import select
from pytflite.commands.debug.trace.trace import trace
from pytflite.errors import BadValueError
from pytflite.inputs.request import files_of


def command(
    model: Annotated[
        Path, Argument(metavar="MODEL", help="A .tflite file to run, or a saved trace to show.")
    ],
    nodes: Annotated[
        str | None, Option(metavar="A:B", help="Show these nodes, or with 1/A:B subgraph 1's.")
    ] = None,
    op: Annotated[
        list[str] | None, Option("--op", metavar="OP", help="Show this operator. Repeatable.")
    ] = None,
    name: Annotated[
        str | None, Option(metavar="TEXT", help="Show nodes with this in an output's name.")
    ] = None,
    full: Annotated[
        bool, Option("--full", help="Show every pass of a loop, and every invoke.")
    ] = False,
    output: Annotated[
        Path | None, options.output_option("Save every tensor in this .npz file.")
    ] = None,
    *,
    inputs: options.GivenInputs,
    front_end: options.FrontEnd = None,
    hop: options.Hop = None,
    stream: options.Stream = False,
    running: options.Running,
    json: options.Json = False,
) -> None:
    """Show the statistics of every node's outputs, and find the first NaN."""
    span = None if nodes is None else parse_nodes(nodes)
    if model.suffix.lower() != ".npz":
        result = trace(
            model, inputs, output=output, front_end=front_end, hop=hop, stream=stream, **running
        )
    elif files_of(inputs) or inputs.random or output or front_end:
        raise BadValueError("a saved trace is only shown, so it takes no inputs and no -o")
    else:
        result = load_trace(model)
    chosen = select(result, span, op or (), name)
    report = trace_report(result, chosen, full, with_inputs=not (nodes or op or name))
    options.print_result(manifest_of(chosen) if json else None, report, json)

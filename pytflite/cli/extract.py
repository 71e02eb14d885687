"""`pytflite extract`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from pytflite.cli import options
from pytflite.commands.debug.extract.extract import extract
from pytflite.commands.debug.extract.report import extract_report
from pytflite.commands.debug.notation import parse_nodes
from pytflite.errors import BadValueError


def command(
    model: options.Model,
    nodes: Annotated[str, Option(metavar="A:B", help="From node A up to, but not with, node B.")],
    output: Annotated[Path, options.output_option("The new .tflite. A .npz goes beside it.")],
    inputs: options.GivenInputs,
    running: options.Running,
    json: options.Json = False,
) -> None:
    """Write some nodes as a small model, with their real inputs and expected outputs."""
    subgraph, span = parse_nodes(nodes)
    if subgraph is not None:
        raise BadValueError("--nodes takes A:B alone: a node brings the subgraphs that it calls")
    result = extract(model, inputs, nodes=span, output=output, **running)
    options.print_result(result, extract_report(result, running["numerics"]), json)

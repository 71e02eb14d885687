"""`pytflite trace`."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pytflite.cli import options
from pytflite.cli.tensor_tables import Labelled, print_statistics
from pytflite.commands.debug.manifest import load_trace, manifest_of
from pytflite.commands.debug.notation import parse_nodes, place_text
from pytflite.commands.debug.records import NonFinite, Trace, TracedTensor, node_label
from pytflite.commands.debug.selection import select
from pytflite.commands.debug.trace import trace
from pytflite.errors import BadValueError
from pytflite.render.strict_json import print_json
from pytflite.render.terminal import say


def command(
    model: Annotated[
        Path, Argument(metavar="MODEL", help="A .tflite file to run, or a saved trace to show.")
    ],
    files: options.Files = None,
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
        bool, Option("--full", help="Show every pass of a loop, not just the first and last.")
    ] = False,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="Save every tensor in this .npz file."),
    ] = None,
    random: options.Random = False,
    seed: options.Seed = 0,
    mean: options.Mean = None,
    std: options.Std = None,
    raw: options.Raw = False,
    sample_rate: options.SampleRate = None,
    numerics: options.Numerics = None,
    backend: options.Backend = "auto",
    threads: options.Threads = 1,
    signature: options.Signature = None,
    ops: options.Ops = None,
    json: options.Json = False,
) -> None:
    """Show the statistics of every node's outputs, and find the first NaN."""
    span = None if nodes is None else parse_nodes(nodes)
    if output and output.suffix.lower() != ".npz":
        raise BadValueError(f"-o writes a .npz file, not {str(output)!r}")
    if model.suffix.lower() != ".npz":
        result = trace(
            model,
            options.parse_inputs(files, random, seed, mean, std, raw, sample_rate),
            output=output,
            numerics=numerics,
            backend=backend,
            threads=threads,
            signature=signature,
            custom_ops=ops,
        )
    elif files or random or output:
        raise BadValueError("a saved trace is only shown, so it takes no inputs and no -o")
    else:
        result = load_trace(model)
    chosen = select(result, span, op or (), name)
    if json:
        print_json(manifest_of(chosen))
        return
    _show(chosen, full, with_inputs=not (nodes or op or name))
    if result.first_non_finite:
        _show_non_finite(result, result.first_non_finite)


def _show(result: Trace, full: bool, with_inputs: bool) -> None:
    last = {(node.subgraph, node.index): node.visit for node in result.nodes}
    shown = [n for n in result.nodes if full or n.visit in (0, last[n.subgraph, n.index])]
    items = _items("", "input", result.inputs.values()) if with_inputs and result.inputs else []
    for node in shown:
        items += _items(node_label(result, node), node.op, node.outputs)
    print_statistics(("node", "operator, tensor"), items)
    if not items:
        say("no node passes the filters")
    if hidden := len(result.nodes) - len(shown):
        say(f"{hidden:,} runs of nodes between their first and last are left out: see --full")


def _items(place: str, title: str, tensors: Collection[TracedTensor]) -> list[Labelled]:
    numbered = [replace(tensor, name=f"{tensor.index} {tensor.name}") for tensor in tensors]
    return [(place, title, tensor) for tensor in numbered] or [(place, title, None)]


def _show_non_finite(result: Trace, first: NonFinite) -> None:
    node, label = first.node, node_label(result, first.node)
    say()
    say(f"The first NaN or Inf comes from node {label} ({node.op}), which reads:", "bold")
    places = [place_text(node.subgraph, tensor.index, result.subgraph) for tensor in first.inputs]
    roles = [f"in{node.inputs.index(tensor.index)}" for tensor in first.inputs]
    print_statistics(("tensor", "name"), zip(places, roles, first.inputs, strict=True))

"""`pytflite extract`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from pytflite.cli import options
from pytflite.commands.debug.extract import extract
from pytflite.commands.debug.notation import parse_nodes
from pytflite.errors import BadValueError
from pytflite.numerics.profile import profile_named
from pytflite.render.strict_json import print_json
from pytflite.render.terminal import Name, print_table, say, shape_text


def command(
    model: options.Model,
    nodes: Annotated[str, Option(metavar="A:B", help="From node A up to, but not with, node B.")],
    output: Annotated[
        Path,
        Option("--output", "-o", metavar="FILE", help="The new .tflite. A .npz goes beside it."),
    ],
    files: options.Files = None,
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
    """Write some nodes as a small model, with their real inputs and expected outputs."""
    subgraph, span = parse_nodes(nodes)
    if subgraph is not None:
        raise BadValueError("--nodes takes A:B alone: a node brings the subgraphs that it calls")
    result = extract(
        model,
        options.parse_inputs(files, random, seed, mean, std, raw, sample_rate),
        nodes=span,
        output=output,
        numerics=numerics,
        backend=backend,
        threads=threads,
        signature=signature,
        custom_ops=ops,
    )
    if json:
        print_json(result)
        return
    say(f"{result.model}: nodes {result.nodes[0]}:{result.nodes[-1] + 1}")
    profile = profile_named(numerics)
    say(f"{result.arrays}: their inputs, and their outputs with {profile.name} numerics")
    rows = [
        (role, tensor.index, Name(tensor.name), tensor.type, shape_text(tensor.shape))
        for role, tensors in (("input", result.inputs), ("output", result.outputs))
        for tensor in tensors
    ]
    print_table("", ("role", ">tensor", "name", "type", "shape"), rows)

"""`pytflite bench`."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Annotated

from typer import Option

from pytflite.cli import options
from pytflite.commands.bench import NodeTime, bench
from pytflite.render.strict_json import print_json
from pytflite.render.terminal import Name, duration_text, print_table, say

SLOWEST = 10


def command(
    model: options.Model,
    files: options.Files = None,
    runs: Annotated[
        int | None, Option(metavar="N", help="Invokes to time, if not a second's worth.")
    ] = None,
    full: Annotated[bool, Option("--full", help="List every node, in order.")] = False,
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
    """Time a model and its nodes. Inputs that are not given are made up."""
    result = bench(
        model,
        options.parse_inputs(files, True, seed, mean, std, raw, sample_rate),
        runs=runs,
        numerics=numerics,
        backend=backend,
        threads=threads,
        signature=signature,
        custom_ops=ops,
    )
    if json:
        print_json(result)
        return
    say(
        f"median {duration_text(result.median_seconds)}, "
        f"fastest {duration_text(result.min_seconds)}, "
        f"90th percentile {duration_text(result.p90_seconds)}",
        "bold",
    )
    say(
        f"runs: {result.runs:,}   back end: {result.backend}   threads: {result.threads}   "
        f"start-up: {duration_text(result.startup_seconds)}"
    )
    _show_profile(result.nodes, full)


def _show_profile(nodes: Sequence[NodeTime], full: bool) -> None:
    total = sum(node.seconds for node in nodes)

    def cost(seconds: float) -> tuple[str, str]:
        return duration_text(seconds), f"{seconds / (total or 1):.1%}"

    by_op = defaultdict(list)
    for node in nodes:
        by_op[node.op].append(node.seconds)
    operators = sorted(by_op.items(), key=lambda item: -sum(item[1]))
    print_table(
        f"Node by node: {duration_text(total)}",
        ("operator", ">nodes", ">time", ">share"),
        [(op, len(times), *cost(sum(times))) for op, times in operators],
    )
    listed = nodes if full else sorted(nodes, key=lambda node: -node.seconds)[:SLOWEST]
    print_table(
        "Nodes" if full else "Slowest nodes",
        (">node", "operator", ">time", ">share", "output"),
        [(_place(node), node.op, *cost(node.seconds), Name(node.output)) for node in listed],
    )


def _place(node: NodeTime) -> str:
    return f"{node.subgraph}/{node.index}" if node.subgraph else str(node.index)

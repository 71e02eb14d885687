"""What `pytflite bench` prints."""

from collections import defaultdict
from collections.abc import Sequence

from pytflite.commands.bench.bench import BenchResult, NodeTime
from pytflite.format.tensor_names import short_name
from pytflite.render.report import Line, Name, Report, Table
from pytflite.render.text import duration_text, place_text

_SLOWEST = 10
_PLACES = 3


def bench_report(result: BenchResult, full: bool) -> Report:
    yield Line(
        f"median {duration_text(result.median_seconds)}, "
        f"fastest {duration_text(result.min_seconds)}, "
        f"90th percentile {duration_text(result.p90_seconds)}",
        "bold",
    )
    yield (
        f"runs: {result.runs:,}   back end: {result.backend}   threads: {result.threads}   "
        f"start-up: {duration_text(result.startup_seconds)}"
    )
    yield from _profile(result.nodes, full)
    yield from _not_compiled(result.nodes, full)


def _not_compiled(nodes: Sequence[NodeTime], full: bool) -> Report:
    by_cause = defaultdict(list)
    for node in nodes:
        if node.not_compiled:
            by_cause[node.op, node.not_compiled].append(node)

    def seconds(group: Sequence[NodeTime]) -> float:
        return sum(node.seconds for node in group)

    def places(group: Sequence[NodeTime]) -> str:
        shown = group if full else group[:_PLACES]
        more = f" and {len(group) - len(shown)} more" if len(shown) < len(group) else ""
        return ", ".join(place_text(node.subgraph, node.index) for node in shown) + more

    if causes := sorted(by_cause.items(), key=lambda item: -seconds(item[1])):
        yield Table(
            ("operator", "nodes", ">time", "reason"),
            [
                (op, places(group), duration_text(seconds(group)), why)
                for (op, why), group in causes
            ],
            "Not compiled, and so run on NumPy",
        )


def _profile(nodes: Sequence[NodeTime], full: bool) -> Report:
    total = sum(node.seconds for node in nodes)

    def cost(seconds: float) -> tuple[str, str]:
        return duration_text(seconds), f"{seconds / (total or 1):.1%}"

    by_op = defaultdict(list)
    for node in nodes:
        by_op[node.op].append(node.seconds)
    operators = sorted(by_op.items(), key=lambda item: -sum(item[1]))
    yield Table(
        ("operator", ">nodes", ">time", ">share"),
        [(op, len(times), *cost(sum(times))) for op, times in operators],
        f"Node by node: {duration_text(total)}",
    )
    listed = nodes if full else sorted(nodes, key=lambda node: -node.seconds)[:_SLOWEST]
    yield Table(
        (">node", "operator", ">time", ">share", "output"),
        [
            (place_text(n.subgraph, n.index), n.op, *cost(n.seconds), Name(short_name(n.output)))
            for n in listed
        ],
        "Nodes" if full else "Slowest nodes",
    )

"""Times a model as a whole, then node by node."""

import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import median
from typing import TypeVar

import numpy as np

from pytflite.errors import BadValueError
from pytflite.inputs.load import load_inputs
from pytflite.inputs.request import Inputs
from pytflite.interpreter.custom import OpsSource
from pytflite.interpreter.options import run_options
from pytflite.runtime.context import Place
from pytflite.runtime.entry import Entry, ModelSource
from pytflite.runtime.node import Node
from pytflite.runtime.subgraph import Subgraph

BUDGET_SECONDS = 1.0
MIN_RUNS, MAX_RUNS = 5, 10_000

T = TypeVar("T")


@dataclass(frozen=True)
class NodeTime:
    subgraph: int
    index: int
    op: str
    output: str  # the name of its first output
    calls: int  # in one invoke: more than 1 inside a loop
    seconds: float  # for all of those calls
    not_compiled: str | None  # why the JIT left it on NumPy, if it did


@dataclass(frozen=True)
class BenchResult:
    numerics: str
    backend: str
    threads: int
    runs: int
    startup_seconds: float  # loading, preparing, compiling and the first invoke
    min_seconds: float
    median_seconds: float
    p90_seconds: float
    nodes: list[NodeTime]  # medians, from invokes that stop after each node


def bench(
    model: ModelSource,
    inputs: Inputs | None = None,
    *,
    runs: int | None = None,
    numerics: str | None = None,
    backend: str = "auto",
    threads: int = 1,
    signature: str | None = None,
    custom_ops: OpsSource | None = None,
) -> BenchResult:
    """Time `runs` invokes, or about a second of them, on `inputs` or on random ones."""
    if runs is not None and runs < 1:
        raise BadValueError(f"--runs must be at least 1, not {runs}")
    start = time.perf_counter()
    # It is there to time the steady state, however few the runs.
    options = run_options(numerics, backend, threads, signature, custom_ops, invokes=sys.maxsize)
    entry = Entry.open(model, options)
    loading = time.perf_counter() - start
    arrays = load_inputs(inputs or Inputs(random=True), entry.inputs)
    startup = loading + _timed(lambda: entry.feed(arrays)) + _timed(entry.subgraph.invoke)
    latencies = _repeat(lambda: _timed(entry.subgraph.invoke), runs)
    return BenchResult(
        numerics=entry.graph.options.profile.name,
        backend=entry.graph.backend.name,
        threads=threads,
        runs=len(latencies),
        startup_seconds=startup,
        min_seconds=min(latencies),
        median_seconds=median(latencies),
        p90_seconds=float(np.percentile(latencies, 90)),
        nodes=_profile(entry.subgraph, runs, entry.graph.backend.compile_report()),
    )


def _timed(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def _repeat(measure: Callable[[], T], runs: int | None) -> list[T]:
    results = [measure() for _ in range(runs or 0)]
    deadline = time.perf_counter() + BUDGET_SECONDS
    while runs is None and len(results) < MAX_RUNS:
        results.append(measure())
        if len(results) >= MIN_RUNS and time.perf_counter() > deadline:
            break
    return results


def _profile(
    subgraph: Subgraph, runs: int | None, reasons: Mapping[Place, str | None]
) -> list[NodeTime]:
    def seconds_by_node() -> dict[Node, float]:
        totals: dict[Node, float] = defaultdict(float)
        for node, seconds in subgraph.steps():
            totals[node] += seconds
        return totals

    calls = Counter(node for node, _ in subgraph.steps())  # also compiles, outside the timing
    invokes = _repeat(seconds_by_node, runs)
    return [
        NodeTime(
            subgraph=node.subgraph_index,
            index=node.index,
            op=node.op,
            output=node.outputs[0].name if node.outputs else "",
            calls=count,
            seconds=median(invoke.get(node, 0.0) for invoke in invokes),
            not_compiled=reasons.get(node.place),
        )
        for node, count in calls.items()
    ]

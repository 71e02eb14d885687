"""Time models on both back ends beside XNNPACK, LiteRT's reference kernels and TFLite Micro.

    python tools/benchmark.py MODEL... [--threads N] [--signature KEY] [--quick]

Prints two Markdown tables: the time of one call, and the start of a whole process.
`--quick` times only the JIT and XNNPACK, as the others take minutes on a large model.
It needs the `test` extra, Linux, and a machine that is doing nothing else.
"""

import argparse
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

TURNS, TURN_SECONDS, STARTS = 9, 0.04, 7

# Source text, so that a fresh process can run it and import nothing else.
LITERT = "from ai_edge_litert.interpreter import Interpreter, OpResolverType\n"
OURS = "from pytflite import Interpreter\n"
OPEN = {
    "XNNPACK": LITERT + "model = Interpreter(path, num_threads=threads)",
    "jit": OURS + "model = Interpreter(path, num_threads=threads, backend='jit')",
    "numpy": OURS + "model = Interpreter(path, backend='numpy')",
    "reference": LITERT
    + "model = Interpreter(path, experimental_op_resolver_type=OpResolverType.BUILTIN_REF)",
    "Micro": "from tflite_micro import runtime\n"
    "model = runtime.Interpreter.from_file(path, arena_size=2**28)",
}


def start(runtime: str, path: Path, threads: int, cache: str) -> tuple[float, float] | None:
    """The seconds and the peak megabytes of a process that runs the model once, if it can."""
    lines = [f"path, threads = {str(path)!r}, {threads}", OPEN[runtime]]
    lines += ["model.allocate_tensors()"] * (runtime != "Micro") + ["model.invoke()"]
    # Not getrusage, whose peak a child inherits from its parent.
    lines += ["print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"]
    environment = os.environ | {"PYTFLITE_CACHE": cache, "PYTHONDONTWRITEBYTECODE": ""}
    began = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", "\n".join(lines)], env=environment, capture_output=True
    )
    seconds = time.perf_counter() - began
    return None if done.returncode else (seconds, int(done.stdout.split()[-1]) / 1024)


def random_input(details: dict[str, Any], rng: np.random.Generator) -> np.ndarray:
    dtype, shape = np.dtype(details["dtype"]), details["shape"]
    if dtype.kind in "iu" and dtype.itemsize <= 2:
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype)
    return rng.uniform(0, 2, shape).astype(dtype)  # wider integers are often indices


def open_model(runtime: str, path: Path, threads: int) -> Any:
    names = {"path": str(path), "threads": threads}
    exec(OPEN[runtime], names)
    return names["model"]


def caller(runtime: str, path: Path, threads: int) -> Callable[[], None]:
    """One call sets changing inputs, invokes, and copies the outputs."""
    model, described = open_model(runtime, path, threads), open_model("numpy", path, threads)
    inputs, rng = described.get_input_details(), np.random.default_rng(0)
    outputs = [details["index"] for details in described.get_output_details()]
    feeds = itertools.cycle([[(d["index"], random_input(d, rng)) for d in inputs] for _ in "abc"])

    def call_micro() -> None:
        for position, (_, value) in enumerate(next(feeds)):
            model.set_input(value, position)
        model.invoke()
        for position in range(len(outputs)):
            model.get_output(position)

    def call() -> None:
        for index, value in next(feeds):
            model.set_tensor(index, value)
        model.invoke()
        for index in outputs:
            model.get_tensor(index)

    if runtime == "Micro":
        return call_micro
    model.allocate_tensors()
    return call


def signature_caller(runtime: str, path: Path, threads: int, key: str) -> Callable[[], object]:
    runner = open_model(runtime, path, threads).get_signature_runner(key)
    inputs, rng = sorted(runner.get_input_details().items()), np.random.default_rng(0)
    feeds = itertools.cycle([{name: random_input(d, rng) for name, d in inputs} for _ in "abc"])
    return lambda: runner(**next(feeds))


def turn(call: Callable[[], None]) -> float:
    time.sleep(0.02)  # so that XNNPACK's spinning workers go to sleep
    call()
    times, end = [], time.perf_counter() + TURN_SECONDS
    while (began := time.perf_counter()) < end or not times:
        call()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def call_row(path: Path, job: argparse.Namespace, cache: str) -> list[str]:
    # Tried in a child first, as a native runtime may crash on a model that it cannot run.
    able = [runtime for runtime in job.runtimes if start(runtime, path, job.threads, cache)]
    if "XNNPACK" not in able:
        return ["fails"] + [""] * (len(job.runtimes) - 1)
    make = partial(signature_caller, key=job.signature) if job.signature else caller
    calls = {runtime: make(runtime, path, job.threads) for runtime in able}
    turns = [{runtime: turn(call) for runtime, call in calls.items()} for _ in range(TURNS)]
    cells = {r: f"{statistics.median(t[r] / t['XNNPACK'] for t in turns):.2f}" for r in able}
    cells["XNNPACK"] = f"{statistics.median(t['XNNPACK'] for t in turns) * 1e3:.3f} ms"
    return [cells.get(runtime, "fails") for runtime in job.runtimes]


def start_row(path: Path, job: argparse.Namespace, cache: str) -> list[str]:
    with tempfile.TemporaryDirectory() as empty:
        cold = start("jit", path, job.threads, empty)
    turns = [[start(r, path, job.threads, cache) for r in job.runtimes] for _ in range(STARTS)]
    runs = [*zip(*turns, strict=True)]
    runs.insert(1, (cold,))
    return [
        "{:.2f} s, {:.0f} MB".format(*np.median(r, axis=0)) if all(r) else "fails" for r in runs
    ]


def print_table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for row in itertools.chain([headers, ["---"] * len(headers)], rows):
        print("|", " | ".join(row), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, metavar="MODEL")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--signature", metavar="KEY", help="time calls of this signature's runner")
    parser.add_argument("--quick", action="store_true")
    job = parser.parse_args()
    job.runtimes = ["XNNPACK", "jit"] if job.quick else [*OPEN]
    if job.signature and not job.quick:
        job.runtimes.remove("Micro")  # which has no signatures
    with tempfile.TemporaryDirectory() as cache:
        os.environ["PYTFLITE_CACHE"] = cache
        for title, headers, row in (
            ("One call, as a ratio to XNNPACK's time", job.runtimes, call_row),
            ("A process that runs once", ["XNNPACK", "jit, cold", *job.runtimes[1:]], start_row),
        ):
            print(f"\n{title}:\n")
            print_table(["Model", *headers], ([m.stem, *row(m, job, cache)] for m in job.models))


if __name__ == "__main__":
    main()

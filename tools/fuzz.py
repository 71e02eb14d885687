"""Feed pytflite damaged models, and report each kind of fault. Needs Linux and the `test` extra.

python tools/fuzz.py records                  the kernels' test models, with fields changed
python tools/fuzz.py values                   the same models intact, with stray indices and NaNs
python tools/fuzz.py bytes MODEL...           these files, with bytes changed
python tools/fuzz.py reader|prepare|options   guided by coverage; `pip install atheris` first

A fault is a crash, a hang, a warning, memory that no limit refused, or an exception that is not a
pytflite.Error. `--first SEED --count 1` repeats one, with its traceback.
"""

import argparse
import faulthandler
import importlib
import mmap
import os
import random
import re
import resource
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from functools import partial
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(PROJECT))
os.environ["OPENBLAS_NUM_THREADS"] = "1"

SECONDS_PER_TRIAL = 5
ADDRESS_SPACE = 2 * 2**30
GUIDED = ("reader", "prepare", "options")


class Hang(BaseException):
    """Not an Exception, so that nothing in pytflite can catch it."""


def raise_hang(*_):
    raise Hang(f"still running after {SECONDS_PER_TRIAL} s")


def case_damager(fuzzer, operators):
    from tests.damage.trials import case_with_stray_values, cases_by_operator, damaged_case

    known = list(cases_by_operator())
    damage = damaged_case if fuzzer == "records" else case_with_stray_values
    return lambda rng: damage(rng, rng.choice(operators or known))


def byte_damager(paths):
    import numpy as np

    from pytflite.format.reader import load_model
    from tests.damage.mutations import damage_bytes

    def places(content):
        """All but the weights, which are most of a file and may hold anything."""
        matters = np.ones(len(content), bool)
        base = np.frombuffer(content, np.uint8).ctypes.data
        for graph in load_model(content).subgraphs:
            for data in filter(None, (tensor.data for tensor in graph.tensors)):
                start = np.frombuffer(data, np.uint8).ctypes.data - base
                matters[start + 32 : start + len(data)] = False
        return np.flatnonzero(matters).tolist()

    files = [(content := Path(path).read_bytes(), places(content)) for path in paths]
    return lambda rng: (damage_bytes(rng, *rng.choice(files)), {})


def kind_of(error):
    """Its type, and the innermost lines of pytflite that it came from."""
    while isinstance(error, AssertionError) and error.__cause__:
        error = error.__cause__
    frames = [f for f in traceback.extract_tb(error.__traceback__) if "/pytflite/" in f.filename]
    lines = (f"{f.filename.rpartition('/pytflite/')[2]}:{f.lineno}" for f in frames[:-4:-1])
    return f"{type(error).__name__} at {' < '.join(lines)}"


def try_seeds(damager, seeds, arguments, deadline, progress):
    """Runs in a child. `progress` tells the parent the next seed, and how many had faults."""
    import pytest

    from tests.damage.trials import is_accepted, trials
    from tests.jit.guards import guard

    signal.signal(signal.SIGALRM, raise_hang)
    seen = Counter()
    for seed in seeds:
        if time.monotonic() > deadline:
            break
        progress[0] = seed + 1
        faults = {}
        for name, trial in trials(*damager(random.Random(seed))).items():
            if not re.search(arguments.trials, name):
                continue
            # Native code never returns to the handler of the alarm.
            faulthandler.dump_traceback_later(3 * SECONDS_PER_TRIAL, exit=True)
            signal.alarm(SECONDS_PER_TRIAL)
            try:
                with pytest.MonkeyPatch.context() as patch:
                    if name.startswith("jit"):
                        guard(patch, "before" if seed % 4 == 0 else "after")
                    progress[2] += is_accepted(trial)
            except (Exception, Hang) as error:  # noqa: BLE001  (finding these is the job)
                faults.setdefault(kind_of(error), f"{name}: {str(error)[:200]}")
                if len(seeds) == 1:
                    traceback.print_exception(error)
                if isinstance(error, Hang):
                    break
            finally:
                signal.alarm(0)
                faulthandler.cancel_dump_traceback_later()
        progress[1] += bool(faults)
        seen.update(faults.keys())
        for kind in (kind for kind in faults if seen[kind] == 1):
            print(f"seed {seed}: {kind}\n    {faults[kind]}", flush=True)


def fuzz_seeded(damager, arguments):
    deadline, end = time.monotonic() + arguments.seconds, arguments.first + arguments.count
    progress = memoryview(mmap.mmap(-1, 24)).cast("q")
    progress[0] = arguments.first
    while progress[0] < end and time.monotonic() < deadline:
        if not (child := os.fork()):
            try_seeds(damager, range(progress[0], end), arguments, deadline, progress)
            os._exit(0)
        if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
            progress[1] += 1
            print(f"seed {progress[0] - 1}: the process ended with status {status}", flush=True)
    following, faulty, accepted = progress
    print(f"{following - arguments.first} files, {faulty} with faults; {accepted} trials accepted")
    return bool(faulty)


def fuzz_guided(arguments, folder):
    atheris = importlib.import_module("atheris")
    traced = ["pytflite"] if arguments.fuzzer == "prepare" else ["pytflite.format"]
    with atheris.instrument_imports(include=traced):
        import pytflite
    from pytflite.format.options import decode_custom_options
    from pytflite.format.writer import write_model
    from tests.damage.trials import cases_by_operator, is_accepted

    models = [model for cases in cases_by_operator().values() for model, _ in cases[::4]]
    if arguments.fuzzer == "options":
        starts = {o.custom_options for m in models for g in m.subgraphs for o in g.operators}
    else:
        starts = {content for content in map(write_model, models) if len(content) < 4096}
    for number, content in enumerate(starts):
        (folder / str(number)).write_bytes(content)

    def read(content):
        pytflite.info(content)
        pytflite.Interpreter(model_content=content, backend="numpy").get_tensor_details()

    def prepare(content):
        numerics = "micro" if len(content) % 8 else "litert"
        interpreter = pytflite.Interpreter(
            model_content=content, backend="numpy", numerics=numerics
        )
        interpreter.allocate_tensors()

    trial = {"reader": read, "prepare": prepare, "options": decode_custom_options}[arguments.fuzzer]
    flags = {
        "max_total_time": arguments.seconds,
        "timeout": SECONDS_PER_TRIAL,
        "seed": arguments.first + 1,
        "artifact_prefix": f"{tempfile.gettempdir()}/pytflite-",
    }
    command = [sys.argv[0], str(folder), *(f"-{name}={value}" for name, value in flags.items())]
    atheris.Setup(command, lambda content: is_accepted(partial(trial, content)))
    atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("fuzzer", choices=("records", "values", "bytes", *GUIDED))
    parser.add_argument("subjects", nargs="*", help="model files, or operators for the test models")
    parser.add_argument("--trials", default="", help="a pattern, such as 'jit|check micro'")
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--first", type=int, default=0, help="seed")
    parser.add_argument("--count", type=int, default=2**40, help="of seeds")
    arguments = parser.parse_args()
    if arguments.fuzzer == "bytes" and not arguments.subjects:
        parser.error("name the models to damage")
    resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))
    faulthandler.enable()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["PYTFLITE_CACHE"] = folder
        if arguments.fuzzer in GUIDED:
            return fuzz_guided(arguments, Path(folder))
        is_bytes = arguments.fuzzer == "bytes"
        make = byte_damager if is_bytes else partial(case_damager, arguments.fuzzer)
        return fuzz_seeded(make(arguments.subjects), arguments)


if __name__ == "__main__":
    sys.exit(main())

"""What a host program ordinarily does never ends in a crash or a hang."""

import os
import random
import signal
import subprocess
import sys
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

import numpy as np
import pytest

import pytflite
from pytflite import host
from pytflite.jit import availability
from pytflite.jit.native import cache, targets, threads
from pytflite.runtime.subgraph import Subgraph
from tests.interpreter.test_faults import X, around
from tests.support.manual import ROOT

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's system calls"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
]

MODEL = str(ROOT / "models/digits_int8.tflite")
IMAGE = np.random.default_rng(0).integers(-128, 128, (1, 8, 8, 1), np.int8)
PRELUDE = f"""
import numpy as np, pytflite
def work(**options):
    image = np.int8({IMAGE.tolist()})
    want = pytflite.Interpreter({MODEL!r}, backend="numpy").run(image)
    interpreter = pytflite.Interpreter({MODEL!r}, **options)
    print(interpreter._graph.backend.name, np.array_equal(interpreter.run(image), want))
"""


def printed_by(program):
    command = [sys.executable, "-W", "error", "-c", PRELUDE + textwrap.dedent(program)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()


def holds_in_a_child(condition):
    if (child := os.fork()) == 0:
        holds = False
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(60)
            holds = condition()
        finally:
            os._exit(0 if holds else 1)
    return os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda patch: patch.setattr("llvmlite.__version__", "0.44.0"), "not 0.44.0"),
        (lambda patch: patch.setitem(sys.modules, "llvmlite", None), "needs llvmlite"),
        (lambda patch: patch.setitem(sys.modules, "platformdirs", None), "needs platformdirs"),
        (lambda patch: patch.setattr(sys, "maxsize", 2**31 - 1), "64-bit"),
    ],
)
def test_auto_is_numpy_where_the_jit_cannot_be_used(spoil, reason):
    availability.obstacle.cache_clear()
    with pytest.MonkeyPatch.context() as patch:
        spoil(patch)
        availability.obstacle()
    try:
        assert pytflite.Interpreter(MODEL)._graph.backend.name == "numpy"
        with pytest.raises(pytflite.Error, match=reason):
            pytflite.Interpreter(MODEL, backend="jit")
    finally:
        availability.obstacle.cache_clear()


def test_memory_that_may_not_become_executable():
    lines = printed_by("""
        import ctypes
        if ctypes.CDLL(None).prctl(65, 1, 0, 0, 0) == 0:  # PR_SET_MDWE
            work()
            try:
                work(backend="jit")
            except pytflite.UnsupportedError as error:
                print(error)
    """)
    if not lines:
        pytest.skip("needs Linux 6.3")
    assert lines[0] == "numpy True" and "make memory executable" in lines[1]


def test_threads_work_after_the_main_thread_has_ended_and_at_exit():
    lines = printed_by("""
        import atexit, threading
        def late():
            from pytflite.jit.native import threads
            threads._LEAST_WORK_TO_WAKE_FOR = 0
            threading.main_thread().join()
            work(num_threads=2)
        atexit.register(work, num_threads=2)
        threading.Thread(target=late).start()
    """)
    assert lines == ["jit True"] * 2


def test_a_host_that_can_start_no_thread(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    monkeypatch.setattr(threads, "_LEAST_WORK_TO_WAKE_FOR", 0)
    monkeypatch.setattr(threads, "usable_processors", lambda: 4)
    got = pytflite.Interpreter(MODEL, backend="jit", num_threads=4).run(IMAGE)
    assert np.array_equal(got, pytflite.Interpreter(MODEL, backend="numpy").run(IMAGE))


def test_threads_are_counted_from_the_affinity():
    def has_one():
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        return threads.Workers(8).threads == 1

    assert holds_in_a_child(has_one)


@pytest.mark.parametrize(("capabilities", "has_dot"), [(0x10_08FF, True), (0xEF_FFFF, False)])
def test_arms_dot_product_is_asked_of_the_system(monkeypatch, capabilities, has_dot):
    class Libc:
        def __init__(self, name):
            self.getauxval = lambda kind: {16: capabilities}[kind.value]

    monkeypatch.setattr(targets.elf, "IS_SUPPORTED", False)
    monkeypatch.setattr("llvmlite.binding.get_process_triple", lambda: "aarch64-unknown-linux-gnu")
    monkeypatch.setattr(targets.ctypes, "CDLL", Libc)
    assert ("neon-dot" in targets.available_targets.__wrapped__()) == has_dot


def test_no_home_folder_costs_only_a_compile(monkeypatch, tmp_path):
    for name in (cache.CACHE_VARIABLE, "HOME", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    monkeypatch.chdir(tmp_path)
    assert cache.cached(["key"], lambda: b"code") == b"code"
    assert not list(tmp_path.iterdir())


def test_a_program_without_source_files_caches_nothing(monkeypatch, tmp_path):
    monkeypatch.setattr(cache, "PACKAGE", tmp_path / "frozen")
    assert [cache.cached(["key"], code.encode) for code in ("old", "new")] == [b"old", b"new"]


def test_ctrl_c_at_any_moment_leaves_the_interpreter_free():
    interpreter = pytflite.Interpreter(MODEL, backend="jit")
    want, moments = interpreter.run(IMAGE), random.Random(0)
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with ThreadPoolExecutor(1) as other:
            for _ in range(500):
                with pytest.raises(KeyboardInterrupt):
                    signal.setitimer(signal.ITIMER_REAL, moments.uniform(1e-4, 3e-4))
                    while True:
                        interpreter.set_tensor(0, IMAGE)
                        interpreter.invoke()
                        interpreter.get_tensor(0)
                        interpreter.allocate_tensors()
                assert np.array_equal(other.submit(interpreter.run, IMAGE).result(), want)
    finally:
        signal.signal(signal.SIGALRM, before)


def test_work_in_llvm_runs_to_its_end_after_ctrl_c():
    stopped, finished = threading.Event(), threading.Event()

    def work():
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        stopped.wait(60)
        finished.set()

    with pytest.raises(KeyboardInterrupt):
        host.uninterrupted(work)
    stopped.set()
    assert finished.wait(60)


def test_a_fork_waits_for_another_threads_import(tmp_path, monkeypatch):
    (tmp_path / "slow_to_import.py").write_text("import time; time.sleep(0.2); whole = True")
    monkeypatch.syspath_prepend(tmp_path)
    with ThreadPoolExecutor(1) as other:
        importing = other.submit(host.import_late, "slow_to_import")
        while "slow_to_import" not in sys.modules and not importing.done():
            time.sleep(0.001)
        assert holds_in_a_child(lambda: host.import_late("slow_to_import").whole)


def test_a_child_can_use_an_interpreter_that_another_thread_was_in(backend):
    parent, inside, forked = os.getpid(), threading.Event(), threading.Event()
    interpreter = around(lambda: os.getpid() != parent or (inside.set(), forked.wait(60)), backend)

    def is_right():
        return interpreter.run(np.int32([1]), X)[0].tolist() == X.tolist()

    with ThreadPoolExecutor(1) as other:
        in_parent = other.submit(is_right)
        inside.wait(60)
        in_child = holds_in_a_child(is_right)
        forked.set()
        assert in_child and in_parent.result()


def test_a_child_can_use_a_cached_property_that_another_thread_was_in(monkeypatch):
    parent, inside, forked = os.getpid(), threading.Event(), threading.Event()
    slow = cached_property(lambda _: os.getpid() != parent or (inside.set(), forked.wait(60)))
    slow.__set_name__(Subgraph, "slow")
    monkeypatch.setattr(Subgraph, "slow", slow, raising=False)
    with ThreadPoolExecutor(1) as other:
        other.submit(lambda: object.__new__(Subgraph).slow)
        inside.wait(60)
        in_child = holds_in_a_child(lambda: object.__new__(Subgraph).slow)
        forked.set()
    assert in_child

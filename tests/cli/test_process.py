"""The command line's signals, standard streams and exit statuses."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from pytflite.commands.evaluate import processes
from tests.support.manual import ROOT, python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's shell and devices")

PROGRAM = [sys.executable, "-m", "pytflite"]
MODEL = "models/digits_int8.tflite"
RUN = ["run", MODEL, "models/samples/two.png", "--backend", "numpy"]


def finished(*command, **streams):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    return subprocess.run(command, cwd=ROOT, text=True, timeout=120, **streams)


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@pytest.mark.parametrize("arguments", [RUN, [*RUN, "--json"], ["run", "--help"]])
def test_a_closed_pipe_is_no_finding(closed_pipe, arguments):
    done = finished(*PROGRAM, *arguments, stdout=closed_pipe)
    assert done.returncode == 141 and "error" not in done.stderr.lower()


def test_a_full_disk_under_standard_output_is_one_error():
    done = finished("sh", "-c", '"$@" >/dev/full', "sh", *PROGRAM, *RUN, "--json")
    assert done.returncode == 2
    assert done.stderr.lower().count("error") == 1


def test_without_standard_error_notes_are_lost_and_nothing_else(closed_pipe, tmp_path):
    (noisy := tmp_path / "ops.py").write_text(
        "import logging; logging.getLogger('pytflite').info('hello'); CUSTOM_OPS = {}"
    )
    command = *PROGRAM, *RUN, "--json", "--ops", noisy
    for done in (
        finished("sh", "-c", '"$@" 2>&-', "sh", *command),
        finished(*command, stderr=closed_pipe),
    ):
        assert done.returncode == 0 and json.loads(done.stdout)["outputs"]


def test_a_bug_is_no_finding(cli, monkeypatch):
    monkeypatch.setattr("pytflite.cli.options.parse_limits", lambda settings: 1 / 0)
    outcome = cli("info", MODEL)
    assert outcome.status == 2 and "ZeroDivisionError" in outcome.err


def test_a_command_runs_on_any_thread(cli):
    with ThreadPoolExecutor(1) as other:
        assert other.submit(cli, "--version").result().status == 0


def test_nothing_slow_is_imported_before_the_program_is_ready_for_ctrl_c():
    assert "numpy" not in python("-c", "import sys, pytflite.__main__; print(*sys.modules)").split()


BUSY_POOL = """
import time
names = {"s": time.sleep}
from pytflite.commands.evaluate.processes import ProcessPool
try:
    with ProcessPool(2) as pool:
        task = pool.submit(exec, "print('busy', flush=True); [s(0.01) for _ in range(3000)]", names)
        pool.submit(time.sleep, 0)
        task.result()
except KeyboardInterrupt:
    pass
"""


@pytest.mark.parametrize(
    ("send", "ending"), [(os.kill, "SIGKILL"), (os.killpg, "SIGINT")], ids=["kill", "Ctrl-C"]
)
def test_workers_end_with_their_parent(send, ending):
    ready = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    with subprocess.Popen(
        [sys.executable, "-c", ready + BUSY_POOL],
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as parent:
        assert parent.stdout.readline() == b"busy\n"
        send(parent.pid, signal.Signals[ending])
        _, said = parent.communicate(timeout=25)  # the workers hold these pipes open too
    assert b"Traceback" not in said


def test_windows_gets_no_more_workers_than_it_can_wait_for(monkeypatch):
    monkeypatch.setattr(processes, "sys", SimpleNamespace(platform="win32"))
    with processes.ProcessPool(64) as pool:
        assert pool.size == 61


def test_a_command_starts_no_threads_unasked():
    script = f"""import atexit, os, runpy, sys
os.environ.pop("OPENBLAS_NUM_THREADS", None)
atexit.register(lambda: print(len(os.listdir("/proc/self/task"))))
sys.argv[1:] = {RUN!r}
runpy.run_module("pytflite", run_name="__main__")"""
    assert finished(sys.executable, "-c", script).stdout.split()[-1] == "1"

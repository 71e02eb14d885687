"""Every command that writes does so whole or not at all, and never over what it reads."""

import io
import os
import re
import signal
import stat
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from pytflite.format.records import Signature
from tests.support.build import Net, out, rand

STOPPING_OPS = """
import signal

def stop(x):
    signal.raise_signal({signal})
    return x

CUSTOM_OPS = {{"ABS": stop}}
"""

# A command, the file that it writes, and those that it reads.
WRITERS = [
    ("run m.tflite x.npy --labels l.txt -o o.npz", "o.npz", "m.tflite x.npy l.txt ops.py"),
    ("trace m.tflite t0=x.npy -o o.npz", "o.npz", "m.tflite x.npy ops.py"),
    ("extract m.tflite x.npy --nodes 0:1 -o o.tflite", "o.tflite", "m.tflite x.npy ops.py"),
    ("extract m.tflite x.npy --nodes 0:1 -o o.tflite", "o.npz", "m.tflite x.npy ops.py"),
    ("memory m.tflite -o o.svg", "o.svg", "m.tflite ops.py"),
    ("compare m.tflite m.tflite@micro x.npy --html o.html", "o.html", "m.tflite x.npy ops.py"),
    ("compare y.npy m.tflite x.npy --atol 9 --model-explorer o.json", "o.json", "y.npy m.tflite"),
    ("debug m.tflite x.npy", "o.npz", "m.tflite x.npy ops.py y.npy"),
]


@pytest.fixture
def command(cli, save, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    net = Net()
    save(net.model(net.op("ABS", [rand("float32", (1, 2))], out("float32"))), "m.tflite")
    np.save("x.npy", np.float32([[1, -2]]))
    np.save("y.npy", np.float32([[3, 4]]))
    Path("l.txt").write_text("a\nb\n")
    Path("ops.py").write_text("CUSTOM_OPS = {}\n")

    def run(line, script=b"set t0 y.npy\nsave all o.npz\n"):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(script)))
        running = ["--ops=ops.py", "--backend=numpy"]
        taken = {"info": 0, "check": 0, "memory": 1}.get(line.split()[0], 2)
        return cli(*line.split(), *running[:taken])

    return run


def folder():
    return {path: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize(("line", "written", "read"), WRITERS)
def test_no_input_is_overwritten_through_a_link(command, line, written, read, link):
    for source in read.split():
        link(source, written)
        before, outcome = folder(), command(line)
        assert outcome.status == 2, source
        assert "one of the inputs" in outcome.err
        assert folder() == before
        Path(written).unlink()
    assert command(line).status == 0
    assert Path(written).stat().st_size


def test_extracts_two_files_are_not_one(command):
    Path("o.npz").symlink_to("o.tflite")
    assert "name the same file" in command(WRITERS[2][0]).err


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
@pytest.mark.parametrize(("line", "written"), [writer[:2] for writer in WRITERS[:4]])
def test_an_interrupted_command_leaves_the_folder_as_it_was(command, line, written, name):
    ending = signal.Signals[name]
    Path("ops.py").write_text(STOPPING_OPS.format(signal=ending.value))
    if line.startswith("extract") and written == "o.npz":
        with zipfile.ZipFile(written, "w") as earlier:
            earlier.comment = b"Extracted by pytflite"
    else:
        Path(written).write_text("the last result")
    before = folder()
    # A runner in the background may have been told to ignore the signal.
    inherited = signal.signal(
        ending, signal.default_int_handler if name == "SIGINT" else signal.SIG_DFL
    )
    try:
        assert command(line).status == 128 + ending
    finally:
        signal.signal(ending, inherited)
    assert folder() == before


def test_a_replaced_file_keeps_its_link_and_its_permissions(command):
    Path("private").touch(0o600)
    Path("o.npz").symlink_to("private")
    assert command(WRITERS[0][0]).status == 0
    assert np.load("private")["t1"].tolist() == [[1, 2]]
    assert stat.S_IMODE(Path("private").stat().st_mode) == 0o600


def test_a_link_to_itself_is_refused(command):
    Path("o.npz").symlink_to("o.npz")
    assert "not a regular file" in command(WRITERS[0][0]).err


@pytest.mark.parametrize(("line", "written"), [writer[:2] for writer in WRITERS])
def test_a_read_only_file_is_not_replaced(command, line, written):
    Path(written).touch(0o444)
    before, outcome = folder(), command(line)
    assert outcome.status == 2 and f"{written!r}: it is read-only" in outcome.err
    assert folder() == before


@pytest.mark.parametrize("line", [writer[0] for writer in WRITERS if " o." in writer[0]])
def test_a_file_of_another_kind_is_not_replaced(command, line):
    Path("data.csv").write_text("1,2")
    before, outcome = folder(), command(line.rpartition(" ")[0] + " data.csv")
    assert outcome.status == 2 and "not 'data.csv'" in outcome.err
    assert folder() == before


def test_extract_replaces_only_its_own_arrays(command):
    assert [command(WRITERS[2][0]).status for _ in range(2)] == [0, 0]
    np.savez("o.npz", x=np.arange(9))
    before, outcome = folder(), command(WRITERS[2][0])
    assert outcome.status == 2 and "'o.npz' would be written too" in outcome.err
    assert folder() == before


@pytest.mark.parametrize("line", list(dict.fromkeys(writer[0] for writer in WRITERS)))
def test_a_write_error_names_its_file(command, line):
    resource = pytest.importorskip("resource")
    before, limits = folder(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50, limits[1]))
    try:
        outcome = command(line)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert outcome.status == 2 and "could not write 'o." in outcome.err
    assert folder() == before


def renamed(model, names):
    graph = model.subgraphs[0]
    tensors = tuple(replace(t, name=name) for t, name in zip(graph.tensors, names, strict=True))
    return replace(model, subgraphs=(replace(graph, tensors=tensors),))


@pytest.mark.parametrize("line", [WRITERS[0][0], WRITERS[2][0].replace("0:1", ":"), WRITERS[-1][0]])
def test_outputs_of_any_names_are_all_saved(cli, command, save, line):
    names = ["a\0b", "a\0c", "../up", "/root", "y", "y.npy", "z#9", "z", "z", "n" * 70_000]
    net = Net()
    ends = [net.input(rand("float32", (1, 2)))]
    for _ in names:
        ends.append(net.op("ADD", [ends[-1], ends[0]], out("float32")))
    save(renamed(net.model(*ends[1:]), ["t0", *names]), "m.tflite")
    script = b"continue\nsave all o.npz\n"
    assert command(line, script).status == 0
    with np.load("o.npz") as arrays:
        assert {arrays[key][0, 0] for key in arrays} >= set(range(2, len(names) + 2))
        assert not any(key.startswith("/") or ".." in key.split("/") for key in arrays)
    if line.startswith("extract"):
        assert cli("compare", "o.npz", "o.tflite", "--backend=numpy").status == 0


@pytest.mark.parametrize("is_custom", [False, True])
def test_no_name_forges_a_line(command, save, is_custom):
    name = "x\nFORGED\rFORGED\x1b[2J\u2028FORGED"
    net = Net()
    model = net.model(net.op(name if is_custom else "ABS", [rand("float32", (1, 3))], out("int8")))
    signature = Signature(name, 0, {name: 0}, {name: 1})
    model = replace(model, signatures=(signature,), description=name, metadata={name: b""})
    save(renamed(model, [name, name]), "m.tflite")
    Path("ops.py").write_text(f"CUSTOM_OPS = {{{name!r}: lambda x: 1 / 0}}")
    for line in (
        *(f"{each} m.tflite --random" for each in ("run", "trace", "debug")),
        *(
            "run m.tflite x.npy",
            "run m.tflite",
            "run m.tflite --signature no",
            "bench m.tflite --runs 1",
        ),
        *("info m.tflite --full", "memory m.tflite", "memory m.tflite --target micro"),
        *("check m.tflite", "check m.tflite --target micro", "compare m.tflite m.tflite --random"),
    ):
        outcome = command(line, b"list\nstep\nnode\nstats in\n")
        said = outcome.out + outcome.err
        assert "Usage" not in said and "\x1b" not in said, line
        assert not re.search(r"(?<!\\)x\n *FORGED|[\r\u2028]", said), (line, said)

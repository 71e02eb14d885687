"""`--ops`, and the examples in docs/custom-operators.md."""

import shlex
from pathlib import Path

import numpy as np
import pytest

import pytflite
from pytflite.cli import COMMANDS
from tests.support.build import Net, out, rand
from tests.support.cases import one_node
from tests.support.manual import blocks

PAGE = "docs/custom-operators.md"
_, *KERNELS, OPS_FILE = blocks(PAGE, "python")  # test_manual.py runs the first


@pytest.fixture(autouse=True)
def folder(save, tmp_path, monkeypatch):
    """Holds the files that the page speaks of."""
    for op, type_, options in [
        ("Atan", "float32", {}),
        ("Smooth", "float32", {"rate": 0.5}),
        ("Split", "string", {}),
    ]:
        save(
            one_node(op, [rand(type_, (2,))], out(type_), **options)(Net()), f"{op.lower()}.tflite"
        )
    (tmp_path / "ops.py").write_text(OPS_FILE)
    np.save(tmp_path / "x.npy", np.float32([0, 1]))
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("position", range(2))
def test_the_page_s_kernels(position):
    assert len(KERNELS) == 2
    exec(KERNELS[position], {})


def test_the_page_s_command(cli):
    [line] = blocks(PAGE, "sh")
    assert cli(*shlex.split(line)[1:]).status == 0
    [output] = cli.json("run", "atan.tflite", "x.npy", "--ops", "ops.py")["outputs"]
    assert output["values"] == pytest.approx([0, np.pi / 4])


def test_every_command_that_prepares_a_model_takes_ops(cli):
    for name in COMMANDS:
        assert "--ops" in cli(name, "--help").out or name == "info", name


@pytest.mark.parametrize(
    "arguments",
    [
        "bench atan.tflite --runs 1",
        "memory atan.tflite",
        "trace atan.tflite x.npy",
        "extract atan.tflite x.npy --nodes 0:1 -o part.tflite",
    ],
)
def test_a_command_runs_the_model_only_with_ops(cli, arguments):
    assert "--ops" in cli.refusal(*arguments.split())
    assert cli(*arguments.split(), "--ops", "ops.py").status == 0


@pytest.mark.parametrize("jobs", [1, 2])
def test_eval_s_workers_load_the_file(cli, save, jobs):
    save(one_node("Atan", [rand("float32", (1, 2))], out("float32", (1, 2)))(Net()))
    np.savez("data.npz", x=np.float32([[0, 1], [1, 0], [3, 2], [5, 4]]), y=[1, 0, 0, 1])
    result = cli.json("eval", "model.tflite", "data.npz", "--ops", "ops.py", "--jobs", jobs)
    assert result["accuracy"]["top1"] == 0.75


def test_a_function_takes_the_operators_or_their_file():
    for custom_ops in {"Atan": np.arctan}, "ops.py":
        result = pytflite.run("atan.tflite", pytflite.Inputs(["x.npy"]), custom_ops=custom_ops)
        assert result.outputs[0].values == pytest.approx([0, np.pi / 4])


@pytest.mark.parametrize(
    ("code", "parts"),
    [
        (
            "def f(x):\n    open('none')\nCUSTOM_OPS = {'Atan': f}",
            ["line 2, in f", "node 0 (Atan)"],
        ),
        ("\nimport no_such_module", ['"bad.py", line 2', "ModuleNotFoundError"]),
        ("def f(:", ['"bad.py", line 1', "SyntaxError"]),
        ("ops = {}", ["must define a dict, as in CUSTOM_OPS"]),
        ("CUSTOM_OPS = {'Atan': 1}", ["'Atan' must be a subclass"]),
        (None, ["could not read 'bad.py'"]),
    ],
)
def test_a_fault_in_the_file_is_located(cli, code, parts):
    if code:
        Path("bad.py").write_text(code)
    message = cli.refusal("run", "atan.tflite", "x.npy", "--ops", "bad.py")
    assert all(part in message for part in parts), message

"""docs/debugging.md: its hunt is replayed, and held against the wheels."""

import io
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest

import pytflite
from pytflite.commands.debug.stepper.stepper import Stepper
from tests.support.cases import assert_same
from tests.support.manual import blocks, page_text
from tests.support.wheels import needs_wheel, run_wheel

PAGE = "docs/debugging.md"


@pytest.fixture
def hunt(cli, beside_models, monkeypatch):
    """Runs the page's commands. For each, the lines that the page shows and those it printed."""
    replies = []
    for exchange in "".join(blocks(PAGE, "console")).split("$ pytflite ")[1:]:
        command, *shown = exchange.splitlines()
        typed = "\n".join(re.findall(r"^\(pytflite\) (.*)", exchange, re.MULTILINE))
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(typed.encode())))
        outcome = cli(*shlex.split(command), "--backend", "numpy")
        assert outcome.status == 0, outcome.err
        replies.append((shown, [line.rstrip() for line in outcome.out.splitlines()]))
    return replies


def words(lines):
    """Where a long name is cut depends on how rich shares out the columns."""
    return [re.sub(r"\S*\.\.\.\S*", "...", line).split() for line in lines]


def test_the_hunt_prints_what_the_page_shows(hunt):
    assert len(hunt) == 7
    for shown, printed in hunt:
        assert words(printed) == words(shown)


@needs_wheel("litert")
@needs_wheel("micro")
def test_the_wheels_differ_as_the_hunt_says(hunt, models):
    for wheel, path, logit in ("litert", "pc.npz", 9), ("micro", "device.npz", 8):
        trace = pytflite.load_trace(path)
        image, scores = trace.values(trace.inputs["image"]), trace.values(trace.outputs["scores"])
        content = (models / "digits_int8.tflite").read_bytes()
        assert_same(run_wheel(wheel, content, [[image]]), [[scores]])
        features = np.load("logits.npz")["digits/flatten/Reshape"]
        [[logits]] = run_wheel(wheel, Path("logits.tflite").read_bytes(), [[features]])
        assert logits[0, 3] == logit


def test_the_python_examples(hunt, capsys):
    printed = []
    for example in blocks(PAGE, "python"):
        exec(example, {})
        printed.append(capsys.readouterr().out)
    assert printed == ["7 FULLY_CONNECTED\n8 SOFTMAX\n", "4\n", "first rounding\n3\n", "True\n"]


def test_the_page_lists_every_command_of_the_stepper():
    section = page_text(PAGE).partition("## debug\n")[2].partition("\n## ")[0]
    rows = dict(re.findall(r"^\| `(\w+).*?` \| (?:`(\w)` )?\|", section, re.MULTILINE))
    assert set(rows) == {name[3:] for name in dir(Stepper) if name.startswith("do_")}
    assert {alias: name for name, alias in rows.items() if alias} == Stepper.aliases

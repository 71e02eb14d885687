"""A new profile costs one record: every way to name a runtime finds it in the registry."""

import json
import subprocess
import sys

import pytest

# The record goes in before the commands are imported, as it would if it stood in profile.py.
PROGRAM = """
import dataclasses, runpy
from pytflite.numerics.profile import MICRO, PROFILES
PROFILES["board"] = dataclasses.replace(MICRO, name="board", description="Firmware")
runpy.run_module("pytflite", run_name="__main__")
"""


def output_of(*words):
    command = [sys.executable, "-c", PROGRAM, *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("command", ["run", "check"])
def test_the_help_describes_it(command):
    assert "(Firmware)" in output_of(command, "--help")


def test_compare_runs_it(models):
    model = models / "digits_int8.tflite"
    text = output_of(
        "compare", f"{model}@micro", f"{model}@board", "--random", "--backend", "numpy"
    )
    assert "@board" in text


def test_check_applies_the_rules_of_its_runtime(models):
    model = models / "digits_int8.tflite"
    board, micro = (
        json.loads(output_of("check", model, "--target", name, "--json"))
        for name in ("board", "micro")
    )
    assert board["micro"]
    assert board == micro | {"target": "board"}

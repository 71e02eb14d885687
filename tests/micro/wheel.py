"""Asks the Micro wheel, in a child process."""

import os
import re
import tempfile
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager

import numpy as np
import pytest

from pytflite import micro
from tests.support.wheels import has_wheel, in_child


@contextmanager
def standard_error():
    """Native code writes to the descriptor, not to sys.stderr."""
    saved = os.dup(2)
    with tempfile.TemporaryFile("w+") as file:
        os.dup2(file.fileno(), 2)
        try:
            yield file
        finally:
            os.dup2(saved, 2)
            os.close(saved)


def _head_bytes(content):
    from tflite_micro import runtime

    with standard_error() as printed:
        try:
            runtime.Interpreter.from_bytes(content, arena_size=1 << 29).print_allocations()
        except RuntimeError:
            return None
        printed.seek(0)
        return int(re.search(r"Arena allocation head (\d+) bytes", printed.read())[1])


def ask(function, *arguments):
    if not has_wheel("micro"):
        pytest.skip("no micro wheel on this platform")
    return in_child(function, *arguments)


def head_bytes(content):
    """The wheel's head size, or None if it does not load the model."""
    try:
        return ask(_head_bytes, content)
    except BrokenProcessPool:
        return None


def _play(interpreter, script, outputs):
    statuses, results = [], []
    for feed in script:
        if feed == "reset":
            interpreter.reset()
            continue
        for position, value in enumerate(feed):
            interpreter.set_input(value, position)
        statuses.append(interpreter.invoke())
        results.append([np.array(interpreter.get_output(i)) for i in range(outputs)])
    return statuses, results


def _play_on_wheel(content, script, outputs):
    from tflite_micro import runtime

    return _play(runtime.Interpreter.from_bytes(content, arena_size=1 << 30), script, outputs)


def play_on_both(content, script, outputs=1, **keywords):
    """Our statuses and outputs, then the wheel's. A script lists inputs, and the word "reset"."""
    ours = _play(micro.Interpreter.from_bytes(content, **keywords), script, outputs)
    return ours, ask(_play_on_wheel, content, script, outputs)

"""`pytflite debug`."""

import sys

from typer import Exit

from pytflite.cli import options
from pytflite.commands.debug.stepper.session import Session
from pytflite.commands.debug.stepper.stepper import Stepper
from pytflite.inputs.request import files_of
from pytflite.interpreter.options import run_options


def command(model: options.Model, inputs: options.GivenInputs, running: options.Running) -> None:
    """Step through a model node by node, with commands from a terminal or a pipe."""
    session = Session(model, inputs, run_options(**running, invokes=1))
    stepper = Stepper(session, [model, running["custom_ops"], *files_of(inputs)])
    if sys.stdin.isatty():
        stepper.converse()
    elif not stepper.run_script(sys.stdin.buffer):
        raise Exit(2)

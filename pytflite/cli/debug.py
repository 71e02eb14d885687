"""`pytflite debug`."""

import sys

import typer

from pytflite.cli import options
from pytflite.cli.stepper import Stepper
from pytflite.commands.debug.session import Session
from pytflite.inputs.request import files_of
from pytflite.interpreter.options import run_options


def command(
    model: options.Model,
    files: options.Files = None,
    random: options.Random = False,
    seed: options.Seed = 0,
    mean: options.Mean = None,
    std: options.Std = None,
    raw: options.Raw = False,
    sample_rate: options.SampleRate = None,
    numerics: options.Numerics = None,
    backend: options.Backend = "auto",
    threads: options.Threads = 1,
    signature: options.Signature = None,
    ops: options.Ops = None,
) -> None:
    """Step through a model node by node, with commands from a terminal or a pipe."""
    inputs = options.parse_inputs(files, random, seed, mean, std, raw, sample_rate)
    session = Session(model, inputs, run_options(numerics, backend, threads, signature, ops))
    stepper = Stepper(session, [model, ops, *files_of(inputs)])
    if sys.stdin.isatty():
        stepper.converse()
    elif not stepper.run_script(sys.stdin.buffer):
        raise typer.Exit(2)

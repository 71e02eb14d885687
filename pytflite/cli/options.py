"""The arguments and options that commands share."""

import os
import re
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from pytflite.cli.groups import Group
from pytflite.errors import BadValueError
from pytflite.files import outermost_file
from pytflite.inputs.readers.c_inputs import is_c_source
from pytflite.inputs.request import Inputs
from pytflite.interpreter.options import BACKENDS
from pytflite.limits import Limits
from pytflite.numerics.profile import DEFAULT_PROFILE, describe_profiles
from pytflite.render.report import Report
from pytflite.render.strict_json import print_json
from pytflite.render.terminal import show

_SUFFIXES = {"": 1, "K": 2**10, "M": 2**20, "G": 2**30}

Keywords = dict[str, Any]

Model = Annotated[
    Path, Argument(metavar="MODEL", help="A .tflite, .task or .litertlm file, or C source.")
]
Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else, on standard output.")]

Signature = Annotated[
    str | None, Option(metavar="KEY", help="The entry point, if not the first subgraph.")
]
Ops = Annotated[
    Path | None, Option("--ops", metavar="FILE.py", help="A Python file that defines CUSTOM_OPS.")
]

Limit = Annotated[
    list[str] | None,
    Option(metavar="NAME=N", help="Change a limit: memory, depth, iterations or unpacked."),
]

Files = Annotated[
    list[str] | None,
    Argument(metavar="INPUT", help="An image, sound, array or text file, or name=file."),
]
Random = Annotated[bool, Option("--random", help="Make up the inputs that are not given.")]
Seed = Annotated[int, Option(metavar="N", help="The seed of made-up inputs.")]
Labels = Annotated[
    Path | None, Option(metavar="FILE", help='Class names, one to a line, or "index name".')
]
FrontEnd = Annotated[
    Path | None,
    Option(metavar="MODEL", help="A model that turns the inputs into this model's features."),
]
Hop = Annotated[
    int | None, Option(metavar="N", help="The samples of sound between the front end's windows.")
]
Stream = Annotated[
    bool, Option("--stream", help="Take the samples as consecutive invokes that carry state.")
]


def output_option(help_: str) -> Any:
    return Option("--output", "-o", metavar="FILE", help=help_)


def _running(
    numerics: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help=f"Whose integers to give: {describe_profiles()}. "
            f"With none, {DEFAULT_PROFILE.description}.",
        ),
    ] = None,
    backend: Annotated[
        str, Option(metavar="|".join(BACKENDS), help="auto compiles if that should save time.")
    ] = "auto",
    threads: Annotated[int, Option(min=1, metavar="N", help="Threads to compute with.")] = 1,
    signature: Signature = None,
    ops: Ops = None,
) -> Keywords:
    return {
        "numerics": numerics,
        "backend": backend,
        "threads": threads,
        "signature": signature,
        "custom_ops": ops,
    }


def _conversion(
    mean: Annotated[
        str | None,
        Option(metavar="M[,M...]", help="Subtract this, or one number for each channel."),
    ] = None,
    std: Annotated[str | None, Option(metavar="S[,S...]", help="Then divide by this.")] = None,
    raw: Annotated[
        bool, Option("--raw", help="The files hold the tensors' stored integers.")
    ] = False,
    sample_rate: Annotated[
        int | None,
        Option(metavar="HZ", help="The model's sample rate, to which sound is resampled."),
    ] = None,
    resize: Annotated[
        str | None,
        Option(metavar="HOW", help="Fit images by stretch, crop[:SHARE] or letterbox[:GREY]."),
    ] = None,
    antialias: Annotated[
        bool | None,
        Option(
            "--antialias/--no-antialias",
            help="Smooth images as they shrink, as Pillow does and TensorFlow does not.",
        ),
    ] = None,
) -> Keywords:
    return {
        "mean": _numbers("--mean", mean),
        "std": _numbers("--std", std),
        "raw": raw,
        "sample_rate": sample_rate,
        "resize": resize,
        "antialias": antialias,
    }


# How to run a model: the keywords of `run_options`, which the public functions share.
Running = Annotated[Keywords, Group(_running)]
# How to convert what files hold: keywords of `Inputs`.
Conversion = Annotated[Keywords, Group(_conversion)]


def parse_inputs(
    files: Files = None, random: Random = False, seed: Seed = 0, *, conversion: Conversion
) -> Inputs:
    sources, named = [], {}
    for argument in files or ():
        name, path = _split(argument)
        if name is None:
            sources.append(path)
        elif name in named:
            raise BadValueError(f"the input {name!r} is given twice")
        else:
            named[name] = path
    return Inputs(sources, named, random=random, seed=seed, **conversion)


# INPUT..., --random, --seed and the conversion's options, as one record.
GivenInputs = Annotated[Inputs, Group(parse_inputs)]


def print_result(result: object, report: Report, json: bool) -> None:
    """The record as JSON, or else its report, which as a generator has cost nothing so far."""
    if json:
        print_json(result)
    else:
        show(report)


def parse_limits(settings: Sequence[str] | None) -> Limits:
    names, values = [field.name for field in fields(Limits)], {}
    for setting in settings or ():
        match = re.fullmatch(r"(\w+)=([0-9]{1,30})([KMG]?)", setting)
        if not match or match[1] not in names:
            raise BadValueError(
                f"--limit takes NAME=N, as in memory=8G, not {setting!r}. "
                f"The names are {', '.join(names)}"
            )
        values[match[1]] = int(match[2]) * _SUFFIXES[match[3]]
    return Limits(**values)


def _split(argument: str) -> tuple[str | None, str]:
    """Names and paths may both hold "=", so take the reading whose file exists."""
    cuts = [at for at, character in enumerate(argument) if character == "="]
    readings = [(None, argument), *((argument[:at], argument[at + 1 :]) for at in cuts)]
    existing = [reading for reading in readings if _exists(reading[1])]
    if not existing:
        tried = " or ".join(repr(path) for _, path in readings)
        raise BadValueError(f"there is no file {tried}")
    return existing[0]


def _exists(path: str) -> bool:
    """Unlike Path.exists, this does not raise when a long name is tried as a path."""
    return os.path.lexists(outermost_file(Path(path)) if is_c_source(path) else path)


def _numbers(flag: str, text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(part) for part in text.split(",")]
    except ValueError as error:
        raise BadValueError(f"{flag} takes numbers separated by commas, not {text!r}") from error

"""What the user gives a model, and how it is to be read."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from pathlib import Path
from typing import NamedTuple, TypeGuard

import numpy as np

from pytflite.arrays import Array
from pytflite.errors import BadTypeError, BadValueError
from pytflite.files import FilePath
from pytflite.inputs.folders import files_under
from pytflite.inputs.input_array import InputArray

Source = FilePath | Array | InputArray

HIGHEST_SAMPLE_RATE = 1_000_000
_SMALLEST_CROP = 0.01


class Resize(NamedTuple):
    mode: str  # "stretch", "crop" or "letterbox"
    number: float  # the share of the shorter side that a crop keeps, or the grey of the bars


def parse_resize(text: str) -> Resize:
    pattern = r"(stretch|crop|letterbox)(?::([0-9]*\.?[0-9]+))?"
    if match := isinstance(text, str) and re.fullmatch(pattern, text):
        mode, number = match[1], float(match[2] or match[1] == "crop")
        if {
            "stretch": match[2] is None,
            "crop": _SMALLEST_CROP <= number <= 1,
            "letterbox": number <= 255 and number.is_integer(),
        }[mode]:
            return Resize(mode, number)
    raise BadValueError(
        f"--resize takes stretch, crop or letterbox, not {text!r}. A crop may have the share to "
        "keep, as in crop:0.875, and a letterbox the grey of its bars, as in letterbox:114"
    )


@dataclass(frozen=True, eq=False)
class Inputs:
    """Files or arrays for a model: `Inputs(["cat.png"], mean=127.5, std=127.5)`.

    `named` fills inputs by name, and `sources` the others in order. `random` makes up the rest.
    The model gets (x - mean) / std, where each is one number or one for each channel. `raw` says
    that the values are already the integers that the tensor stores. `sample_rate` is the rate
    that the model takes, to which sound is resampled. `resize` is "stretch", "crop[:SHARE]" or
    "letterbox[:GREY]", and `antialias` says whether an image is smoothed as it shrinks.
    """

    sources: Sequence[Source] = ()
    named: Mapping[str, Source] = field(default_factory=dict)
    random: bool = field(default=False, kw_only=True)
    seed: int = field(default=0, kw_only=True)
    mean: float | Sequence[float] | None = field(default=None, kw_only=True)
    std: float | Sequence[float] | None = field(default=None, kw_only=True)
    raw: bool = field(default=False, kw_only=True)
    sample_rate: int | None = field(default=None, kw_only=True)
    resize: str | None = field(default=None, kw_only=True)
    antialias: bool | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if not isinstance(self.sources, list | tuple):
            raise BadTypeError("sources must be a list of files or arrays, even if there is one")
        if self.seed < 0:
            raise BadValueError(f"--seed must not be negative, and is {self.seed}")
        rate = self.sample_rate
        if rate is not None and not (
            isinstance(rate, Integral) and 0 < rate <= HIGHEST_SAMPLE_RATE
        ):
            raise BadValueError(
                f"--sample-rate must be from 1 to {HIGHEST_SAMPLE_RATE:,} whole Hz, not {rate!r}"
            )
        if self.resize is not None:
            parse_resize(self.resize)
        if self.raw and self.normalizes:
            raise BadValueError("--raw leaves values as they are, so it excludes --mean and --std")
        if self.mean is not None and not np.all(np.isfinite(self.mean)):
            raise BadValueError("--mean must be finite")
        if self.std is not None and not (np.all(np.isfinite(self.std)) and np.all(self.std)):
            raise BadValueError("--std must be finite, and not zero")

    @property
    def normalizes(self) -> bool:
        return self.mean is not None or self.std is not None


def files_of(inputs: Inputs) -> list[FilePath]:
    """Every file that may be read, and so must not be written over."""
    files: list[FilePath] = []
    for source in (*inputs.sources, *inputs.named.values()):
        if is_folder(source):
            files += files_under(Path(source))
        elif isinstance(source, str | os.PathLike):
            files.append(source)
    return files


def is_folder(source: Source) -> TypeGuard[FilePath]:
    return isinstance(source, str | os.PathLike) and Path(source).is_dir()

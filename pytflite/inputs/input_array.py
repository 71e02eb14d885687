"""One input's values, on their way from a file to a tensor."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from pytflite.arrays import Array
from pytflite.errors import BadValueError


class UnsettledError(BadValueError):
    """Only a guess could convert a file. The message gives the options that settle it."""


@dataclass(frozen=True)
class Excerpt:
    """The part of a sound that one invoke gets, in seconds."""

    start: float
    end: float
    duration: float  # of the whole sound


@dataclass
class InputArray:
    """A reader makes it, and `fit` changes it in place until a tensor can take its values."""

    origin: str  # how messages refer to it
    values: Array
    medium: Literal["image", "sound"] | None = None
    conversions: list[str] = field(default_factory=list)
    is_series: bool = False  # the first axis counts invokes, and the others fit the input
    excerpts: Sequence[Excerpt] = ()  # one for each invoke, unless one has all of the sound
    unquantized: Array | None = None  # the real values, if `fit` quantised them
    doubt: str | None = None  # why a conversion is only a guess, and which options settle it

    def convert(self, values: Array, how: str) -> None:
        """Every change goes through here, so that none is made without being stated."""
        self.values = values
        self.conversions.append(how)


def require_settled(arrays: Iterable[InputArray]) -> None:
    """For a command whose answer rests on what the files mean, as a class or an accuracy does."""
    for array in arrays:
        if array.doubt:
            raise UnsettledError(array.doubt)

"""One input's values, on their way from a file to a tensor."""

from dataclasses import dataclass, field
from typing import Literal

from pytflite.arrays import Array


@dataclass
class InputArray:
    """A reader makes it, and `fit` changes it in place until a tensor can take its values."""

    origin: str  # how messages refer to it
    values: Array
    medium: Literal["image", "sound"] | None = None
    conversions: list[str] = field(default_factory=list)
    is_series: bool = False  # the first axis counts invokes, and the others fit the input

    def convert(self, values: Array, how: str) -> None:
        """Every change goes through here, so that none is made without being stated."""
        self.values = values
        self.conversions.append(how)

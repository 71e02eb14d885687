"""What `repair` returns, which is also its JSON. Nodes are numbered as in the quantised model."""

from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from pytflite.commands.repair.plan import Remedy

V = TypeVar("V")


@dataclass(frozen=True)
class BeforeAfter(Generic[V]):
    before: V
    after: V


@dataclass(frozen=True)
class Parameters:
    scale: float
    zero_point: int


@dataclass(frozen=True)
class RescaledEnd:
    role: Literal["input", "output"]
    name: str
    before: Parameters
    after: Parameters


@dataclass(frozen=True)
class OutputQuality:
    name: str
    sqnr: BeforeAfter[float]
    agreement: BeforeAfter[float] | None  # on the place of the largest value along the last axis


@dataclass(frozen=True)
class MadeChange:
    remedy: Remedy
    nodes: list[int]
    gain: float  # dB that the other changes lose without it


@dataclass(frozen=True)
class LayerError:
    """The outputs' SQNR if only these neighbours were quantised, and their share of all error."""

    nodes: list[int]
    op: str  # of the first
    name: str
    sqnr: float
    share: float


@dataclass(frozen=True)
class SignatureRepair:
    """One entry point. Every figure is from the samples that were held out of the search."""

    signature: str | None
    searched_samples: int
    held_out_samples: int
    sqnr: BeforeAfter[float]  # of the worst output
    outputs: list[OutputQuality]
    changes: list[MadeChange]  # empty if nothing helped
    rescaled: list[RescaledEnd]
    float_share: BeforeAfter[float]  # of the multiplications
    int16_share: BeforeAfter[float]
    layers: BeforeAfter[list[LayerError]]
    notes: list[str]


@dataclass(frozen=True)
class Repair:
    output: str | None  # the file, if one was written
    passed: bool  # whether every output of every signature that was tried reaches `min_sqnr`
    min_sqnr: float
    target: str | None
    bytes: BeforeAfter[int]
    signatures: list[SignatureRepair]
    notes: list[str]

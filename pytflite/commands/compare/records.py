"""What a comparison found. These fields are those of `compare --json`."""

from dataclasses import dataclass, field
from typing import Literal

from pytflite.arrays import Shape


@dataclass(frozen=True)
class Metrics:
    """One tensor against its reference over all samples, in real units. None does not apply."""

    values: int
    differing: int
    nans: int  # places where either side has one
    max_difference: float | None
    max_steps: float | None
    sqnr: float | None  # in dB
    cosine: float | None
    rmse_over_scale: float | None
    saturated_share: float | None


@dataclass(frozen=True)
class Cause:
    """A reason why a layer loses accuracy."""

    kind: Literal[
        "channel", "clipping", "coarse_weights", "other_weights", "mask", "unpaired", "accumulated"
    ]
    text: str
    channels: tuple[int, ...] = ()  # along the last axis, the largest first


@dataclass(frozen=True)
class Layer:
    """A tensor of the subject, and how it stands to its partner in the reference."""

    subgraph: int
    node: int | None  # None for an input, and for an array in a file
    op: str
    tensor: int
    name: str
    short_name: str  # its module, if it came from PyTorch
    type: str
    shape: Shape
    output: str | None  # its name as an output of the model
    reference_name: str
    reference_shape: Shape
    paired_by: str
    rearranged: str | None  # how the values had to be moved to line up
    problem: str | None  # why it does not pass
    excused: str | None  # how it differs, and why it passes all the same
    causes: list[Cause]
    error: Metrics | None  # None if the shapes cannot be lined up
    own_error: Metrics | None
    unrecorded_values: int = 0  # if the reference holds only the first ones, over all samples


@dataclass(frozen=True)
class Unpaired:
    side: str  # "reference" or "subject"
    subgraph: int
    node: int | None
    op: str
    name: str
    is_missing_output: bool  # the other side is a model too, and lacks it
    reason: str | None = None  # for an array in a file


@dataclass(frozen=True)
class Collapse:
    """The node at which the accumulated SQNR falls furthest, from that of its worst input."""

    subgraph: int
    node: int
    op: str
    sqnr_before: float
    sqnr: float


@dataclass(frozen=True)
class Coverage:
    """What was compared of one entry point."""

    signature: str | None
    passed: bool | None  # None if it was not compared
    reason: str | None = None  # why not, or why it fails without having been run
    samples: int = 0
    unreadable_samples: int = 0
    is_made_up: bool = False  # some of its inputs were random
    tensors: int = 0
    uncompared_outputs: tuple[str, ...] = ()


@dataclass(frozen=True)
class Failure:
    """A native runtime crashed, or refused the model."""

    side: str
    sample: int
    crashed: bool
    message: str


@dataclass(frozen=True)
class Comparison:
    reference: str
    subject: str
    samples: int
    gate: str
    passed: bool
    first_divergence: Layer | None
    failure: Failure | None
    layers: list[Layer] = field(repr=False)  # in the order that the subject computes them
    worst: list[Layer] = field(repr=False)  # by own error if it is known, else by accumulated
    unpaired: list[Unpaired] = field(repr=False)
    coverage: list[Coverage]
    collapse: Collapse | None
    reproduced_by: list[str] | None = None  # the profiles that give the reference's integers
    passes_under_xnnpack: bool | None = None  # for a failure under the default numerics
    native_fault: str | None = None  # a known one of a side's runtime, at the first divergence

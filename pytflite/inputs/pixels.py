"""The scaling of pixels that a model's file states or shows for an input."""

from typing import NamedTuple

import numpy as np

from pytflite.arrays import Array
from pytflite.format.image_hints import (
    AROUND_ZERO,
    AS_THEY_ARE,
    IMAGENET,
    ZERO_TO_ONE,
    quantized_range,
    scaling_of_range,
)
from pytflite.format.records import Scaling, TensorRecord

_ABSURD_RATIO = 16  # between the range of the pixels and that of the input
_PIXEL_TOLERANCE = 1.5  # a zero point is whole, so it misses a mean of 127.5 by a step or so
_CHOICES = {
    ZERO_TO_ONE: "0 to 1, as in most Keras tutorials and YOLO",
    AROUND_ZERO: "-1 to 1, as in MobileNet and Inception",
    IMAGENET: "ImageNet's, as in torchvision and timm",
    AS_THEY_ARE: "0 to 255, as in EfficientNet",
}


class Evidence(NamedTuple):
    scaling: Scaling
    source: str  # the end of a sentence about what was done to the pixels


def stated_scaling(record: TensorRecord) -> Evidence | None:
    card = record.card
    if not (card.mean or card.std):
        return None
    return Evidence(Scaling(card.mean or (0.0,), card.std or (1.0,)), "from the model's metadata")


def pixel_scaling(record: TensorRecord) -> Evidence | None:
    """The best evidence: the metadata, the input's own range, and then the rest of the file."""
    if stated := stated_scaling(record):
        ends = _pixels_at_the_ends(record, stated.scaling)
        spans = np.array([255]) if ends is None else abs(np.diff(ends))
        if np.all((spans > 255 / _ABSURD_RATIO) & (spans < 255 * _ABSURD_RATIO)):
            return stated
        # Some files state the scaling of the bytes, and not that of the real values.
        return Evidence(whole_range(record), "as the metadata's mean and std do not suit the scale")
    if scaling := scaling_of_range(record):
        return Evidence(scaling, "by the input's quantised range")
    hints = record.image_hints
    return Evidence(hints.scaling, hints.source) if hints else None


def whole_range(record: TensorRecord) -> Scaling:
    """Black and white at the ends of what an 8-bit input can hold. For others, 0 to 1."""
    ends = quantized_range(record)
    if ends is None or record.type.dtype.itemsize > 1:
        return ZERO_TO_ONE
    std = 255 / (ends[1] - ends[0])
    return Scaling((-ends[0] * std + 0.0,), (std,))


def is_undone_by_quantising(record: TensorRecord, scaling: Scaling) -> bool:
    """Devices then feed the pixels' own bytes, and so do we."""
    ends = _pixels_at_the_ends(record, scaling)
    return ends is not None and bool(np.all(abs(ends - (0, 255)) < _PIXEL_TOLERANCE))


def usual_choices(record: TensorRecord, channels: int) -> str:
    """Flags to paste, one choice to a line."""
    choices = {s: what for s, what in _CHOICES.items() if len(s.mean) in (1, channels)}
    if ends := quantized_range(record):
        what = f"the input's whole range, {ends[0]:.4g} to {ends[1]:.4g}"
        choices.setdefault(whole_range(record), what)
    return "".join(f"\n  {flags_for(scaling):<26}  ({what})" for scaling, what in choices.items())


def flags_for(scaling: Scaling) -> str:
    return f"--mean {listed(scaling.mean)} --std {listed(scaling.std)}"


def listed(numbers: Array | tuple[float, ...]) -> str:
    return ",".join(f"{number:g}" for number in np.ravel(numbers))


def _pixels_at_the_ends(record: TensorRecord, scaling: Scaling) -> Array | None:
    """For each channel, the pixels for which an 8-bit input holds its least and greatest value."""
    real, mean, std = quantized_range(record), np.array(scaling.mean), np.array(scaling.std)
    is_paired = mean.size == std.size or 1 in (mean.size, std.size)
    if real is None or record.type.dtype.itemsize > 1 or not is_paired:
        return None
    with np.errstate(all="ignore"):
        ends = mean[:, None] + std[:, None] * real
    return ends if np.isfinite(ends).all() else None

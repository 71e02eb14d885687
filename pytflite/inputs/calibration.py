"""The metadata's score calibration: a sigmoid for each class, which makes scores comparable."""

import logging
import math
from dataclasses import dataclass

import numpy as np

from pytflite.arrays import Array
from pytflite.errors import BadValueError
from pytflite.format.attachments import read_attached
from pytflite.format.records import Model, TensorCard
from pytflite.inputs.readers.tables import parse_csv
from pytflite.inputs.readers.text import decode

log = logging.getLogger(__name__)

_LEAST_FOR_LOG = 1e-16  # as in the Task library


@dataclass(frozen=True, eq=False)
class Calibration:
    card: TensorCard
    sigmoids: Array  # for each class: scale, slope, offset and least score, or NaN if it has none

    @np.errstate(all="ignore")
    def __call__(self, scores: Array, classes: Array | None = None) -> Array:
        """Each score is of the class at its place in `classes`, or else along the last axis."""
        classes = np.arange(scores.shape[-1]) if classes is None else classes
        is_known = (classes >= 0) & (classes < len(self.sigmoids))
        rows = self.sigmoids[np.where(is_known, classes, 0).astype(int)]
        scale, slope, offset, least = np.moveaxis(rows, -1, 0)
        x = scores.astype(np.float64)
        if self.card.score_transformation != "identity":
            x = np.log(np.maximum(x, _LEAST_FOR_LOG))
        if self.card.score_transformation == "inverse logistic":
            x -= np.log(np.maximum(1 - scores.astype(np.float64), _LEAST_FOR_LOG))
        is_default = ~is_known | np.isnan(scale) | (scores < least.astype(np.float32))
        fitted = scale / (1 + np.exp(-(slope * x + offset)))
        return np.where(is_default, self.card.default_score or 0.0, fitted).astype(np.float32)


def attached_calibration(model: Model, card: TensorCard, classes: int | None) -> Calibration | None:
    """An output's calibration, if it has one. Like any damaged metadata, a fault is only a note."""
    if not (name := card.score_calibration):
        return None
    try:
        if card.score_transformation is None:
            raise BadValueError("its transformation is from a newer schema")
        sigmoids = parse_sigmoids(read_attached(model, name), repr(name), classes)
    except BadValueError as error:
        log.warning("the score calibration inside the model is not used: %s", error)
        return None
    log.info("scores: calibrated by %r, from inside the model", name)
    return Calibration(card, sigmoids)


def parse_sigmoids(content: bytes, shown: str, classes: int | None) -> Array:
    """A line for each class. An empty one counts, as the class then gets the default score."""
    rows = []
    for line, cells in parse_csv(decode(content, shown) + "\n", ",", shown):
        while cells and not cells[-1].strip():
            cells.pop()
        try:
            numbers = [float(cell) for cell in cells]
        except ValueError:
            numbers = [math.nan]
        if len(numbers) not in (0, 3, 4) or not np.isfinite(numbers).all():
            raise BadValueError(f"line {line} of {shown} must have 3 or 4 numbers, or none")
        rows.append([*numbers, -math.inf][:4] if numbers else [math.nan] * 4)
    while len(rows) > (classes or 1) and math.isnan(rows[-1][0]):
        rows.pop()
    if classes and len(rows) != classes:
        raise BadValueError(f"{shown} has {len(rows):,} lines for {classes:,} classes")
    return np.array(rows)

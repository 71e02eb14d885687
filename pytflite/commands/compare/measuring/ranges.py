"""How a reference's values fill the range that the subject has for them."""

import math

import numpy as np

from pytflite.arrays import Array
from pytflite.commands.compare.masks import mask_places
from pytflite.commands.compare.metrics import dot
from pytflite.format.records import TensorRecord
from pytflite.numerics.affine import dequantize


class RangeUse:
    """Running figures, in real units, for each channel of the last axis and for what is clipped."""

    def __init__(self, record: TensorRecord) -> None:
        self.limits = -math.inf, math.inf
        if record.is_quantized and (q := record.quantization) and q.scales.size == 1:
            low, high = dequantize(record.type.limits, q.scales, q.zero_points).tolist()
            self.limits = low, high
        self.lowest, self.highest = math.inf, -math.inf
        self.values = self.clipped = self.rows = 0
        self.signal = self.clipping_noise = 0.0
        self.peaks: Array = np.zeros(0)
        self.energies: Array = np.zeros(0)

    @np.errstate(all="ignore")
    def add(self, wanted: Array) -> None:
        if not wanted.size:
            return
        if (masks := mask_places(wanted)) is not None:
            wanted = np.where(masks, 0, wanted)
        self.values += wanted.size
        self.lowest = min(self.lowest, float(wanted.min()))
        self.highest = max(self.highest, float(wanted.max()))
        self.signal += dot(wanted, wanted)
        if self.lowest < self.limits[0] or self.highest > self.limits[1]:
            excess = wanted - np.clip(wanted, *self.limits)
            self.clipped += int(np.count_nonzero(excess))
            self.clipping_noise += dot(excess, excess)
        rows = wanted.reshape(-1, wanted.shape[-1] if wanted.ndim else 1)
        if rows.shape[1] != len(self.peaks):  # at first, and if the last axis is no fixed one
            self.rows, self.peaks, self.energies = 0, *np.zeros((2, rows.shape[1]))
        self.rows += len(rows)
        self.peaks = np.maximum(self.peaks, np.abs(rows).max(0))
        self.energies = self.energies + np.einsum("rc,rc->c", rows, rows)

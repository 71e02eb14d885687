"""Counts of values whose range is not known beforehand."""

import numpy as np

from pytflite.arrays import Array

_REACH = 121  # bins on either side of the one at zero


class Histogram:
    """Series that share bins. A bin is centred on a multiple of `width`, so that with a
    quantisation step for a width each level has a bin. Tripling the width keeps that so."""

    def __init__(self, series: int, width: float | None) -> None:
        self.width = width
        self.counts = np.zeros((series, 2 * _REACH + 1), np.int64)

    def add(self, *series: Array) -> None:
        finite = [values[np.isfinite(values)] for values in series]
        extent = max(float(np.abs(values).max(initial=0)) for values in finite)
        self.width = self.width or extent / _REACH or None
        while self.width and extent > self.width * _REACH:
            merged = np.zeros_like(self.counts)
            bins = np.rint(np.arange(-_REACH, _REACH + 1) / 3).astype(int) + _REACH
            np.add.at(merged.T, bins, self.counts.T)
            self.counts, self.width = merged, self.width * 3
        for counts, values in zip(self.counts, finite, strict=True):
            bins = np.rint(values / (self.width or 1)).astype(int) + _REACH
            counts += np.bincount(bins, minlength=len(counts))

    def occupied(self) -> tuple[Array, Array]:
        """The centres and counts of the bins from the first that is used to the last."""
        used = np.flatnonzero(self.counts.any(0))
        span = np.arange(used[0], used[-1] + 1) if used.size else np.array([_REACH])
        return (span - _REACH) * (self.width or 1), self.counts[:, span]

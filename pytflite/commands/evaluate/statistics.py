"""Statistics that take constant memory, and do not depend on the order of their samples."""

import math
import struct
from collections import Counter
from fractions import Fraction

_MOST_SCORES = 2**16


class Mean:
    """Summed exactly, so that any number of processes give the same bits."""

    def __init__(self) -> None:
        self._sum, self._not_finite, self.weight = Fraction(), 0.0, 0

    def add(self, value: float, weight: int) -> None:
        if math.isfinite(value):
            self._sum += Fraction(float(value)) * weight
        else:
            self._not_finite += value
        self.weight += weight

    @property
    def value(self) -> float:
        return float(self._sum / self.weight) + self._not_finite


class AreaUnderCurve:
    """The chance that a positive sample scores above a negative one, with half for a tie.

    It is exact up to 65,536 different scores. Past that, scores lose their lowest bits.
    """

    def __init__(self) -> None:
        self._counts: Counter[tuple[int, bool]] = Counter()
        self._lost_bits = 0
        self._has_nan = False

    def add(self, score: float, is_positive: bool) -> None:
        self._has_nan |= math.isnan(score)
        # Floats that are not negative are in the same order as their bits.
        bits = struct.unpack("<q", struct.pack("<d", abs(score)))[0]
        self._counts[(-bits if score < 0 else bits) >> self._lost_bits, is_positive] += 1
        while len(self._counts) > _MOST_SCORES:
            finer, self._counts = self._counts, Counter()
            self._lost_bits += 1
            for (key, side), count in finer.items():
                self._counts[key >> 1, side] += count

    @property
    def value(self) -> float | None:
        """None unless there are samples of both kinds."""
        negatives = positives = twice_won = 0
        for key in sorted({key for key, _ in self._counts}):
            tied, found = self._counts[key, False], self._counts[key, True]
            twice_won += found * (2 * negatives + tied)
            negatives, positives = negatives + tied, positives + found
        if not (negatives and positives):
            return None
        return math.nan if self._has_nan else twice_won / (2 * negatives * positives)

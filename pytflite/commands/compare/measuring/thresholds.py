"""How close a tensor must be to pass."""

import math
from dataclasses import dataclass

import numpy as np

from pytflite.arrays import Array
from pytflite.commands.compare.metrics import ErrorSums, Tolerance
from pytflite.errors import BadValueError
from pytflite.format.records import TensorRecord

LEAST_SQNR = 20.0
_FLOAT_ATOL, _FLOAT_RTOL = 1e-6, 1e-4


@dataclass(frozen=True)
class Rule:
    """What one pair of tensors must meet."""

    text: str
    is_exact: bool = False
    tolerance: Tolerance | None = None
    min_sqnr: float | None = None
    prefers_own: bool = False  # to the accumulated error, inside the model

    def problem(self, sums: ErrorSums) -> str | None:
        counts = f"of {sums.values:,} values"
        if one_sided := sums.nans - sums.shared_nans:
            return f"{one_sided:,} {counts} are NaN on one side only"
        if sums.shared_nans:
            return f"{sums.shared_nans:,} {counts} are NaN on both sides"
        sqnr = sums.metrics().sqnr
        if (self.is_exact or sqnr is None) and sums.differing:
            return f"{sums.differing:,} {counts} differ"
        if sums.outside:
            return f"{sums.outside:,} {counts} are outside the tolerance"
        if self.min_sqnr is not None and sqnr is not None and sqnr < self.min_sqnr:
            return f"the SQNR is {sqnr:.1f} dB, below {self.min_sqnr:g} dB"
        return None


def _float_tolerance(wanted: Array) -> Array:
    # Rounding in a sum follows the size of its terms, so a value near 0 needs the tensor's mean.
    sizes = np.abs(wanted)
    return np.asarray(_FLOAT_ATOL + _FLOAT_RTOL * (sizes + sizes.sum() / max(sizes.size, 1)))


_EXACT = Rule("integers must be equal", is_exact=True)
_ROUNDING = Rule(f"floats must agree to about {_FLOAT_RTOL:g}", tolerance=_float_tolerance)
_QUANTIZED = Rule(
    f"quantisation must leave an SQNR of {LEAST_SQNR:g} dB", min_sqnr=LEAST_SQNR, prefers_own=True
)


@dataclass(frozen=True)
class Thresholds:
    """The limits that the user gave. With none, a pair's `Rule` follows from its types."""

    atol: float | None
    rtol: float | None
    min_sqnr: float | None
    allow_rearranged: bool

    def __post_init__(self) -> None:
        for flag, value in (("--atol", self.atol), ("--rtol", self.rtol)):
            if value is not None and not 0 <= value < math.inf:
                raise BadValueError(f"{flag} must be finite and not negative, and is {value}")
        if self.min_sqnr is not None and not math.isfinite(self.min_sqnr):
            raise BadValueError(f"--min-sqnr must be finite, and is {self.min_sqnr}")

    def rule(self, reference: TensorRecord, subject: TensorRecord, is_lossy: bool) -> Rule:
        """`is_lossy` says that the two sides as a whole differ in precision."""
        if given := self._given_rule():
            return given
        records = (reference, subject)
        quantized = [record.is_quantized for record in records]
        if all(record.type.dtype.kind not in "fc" for record in records):
            widths = {record.type.dtype.itemsize for record in records}
            return _QUANTIZED if all(quantized) and len(widths) > 1 else _EXACT
        return _QUANTIZED if is_lossy or any(quantized) else _ROUNDING

    def _given_rule(self) -> Rule | None:
        atol, rtol, parts = self.atol or 0, self.rtol or 0, []
        has_tolerance = self.atol is not None or self.rtol is not None
        if has_tolerance:
            parts.append(f"differences must be within {atol:g} + {rtol:g} x |reference|")
        if self.min_sqnr is not None:
            parts.append(f"the SQNR must be at least {self.min_sqnr:g} dB")
        if not parts:
            return None
        tolerance = (lambda wanted: atol + rtol * np.abs(wanted)) if has_tolerance else None
        return Rule("; ".join(parts), tolerance=tolerance, min_sqnr=self.min_sqnr)

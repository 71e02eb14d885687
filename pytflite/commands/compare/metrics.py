"""How far a tensor is from its reference, added up over samples."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pytflite.arrays import Array
from pytflite.commands.compare.masks import compare_masks, mask_places
from pytflite.commands.compare.records import Metrics
from pytflite.commands.debug.statistics import summarize
from pytflite.format.records import TensorRecord
from pytflite.numerics.affine import real_units

# Given a reference's real values, the largest difference that each may have.
Tolerance = Callable[[Array], Array]

_HALF_STEP = 0.505  # a tie may round either way, and real values are only float32
_FAR = 10  # times the tolerance


@np.errstate(all="ignore")
def real(record: TensorRecord, values: Array) -> Array:
    """What numbers stand for, in double precision. A complex one is its two parts."""
    if values.dtype.kind == "c":
        return np.stack([values.real, values.imag], -1).astype(np.float64)
    return real_units(record, values).astype(np.float64)


def is_text(values: Array) -> bool:
    return values.dtype.kind in "OSUT"


def step_of(record: TensorRecord) -> float | None:
    """The real size of one quantisation step."""
    if record.quantization is None or not record.is_quantized:
        return None
    step = float(record.quantization.scales.max())
    return step if 0 < step < math.inf else None


def decibels(signal: float, noise: float) -> float:
    if not noise:
        return math.inf
    ratio = signal / noise
    return 10 * math.log10(ratio) if ratio > 0 else -math.inf


def dot(a: Array, b: Array) -> float:
    """Not by BLAS, whose threads cost far more than they save here when the machine is busy."""
    return float(np.einsum("i,i->", np.ravel(a), np.ravel(b)))


@np.errstate(all="ignore")
def likeness(wanted: Array, got: Array) -> float:
    """The SQNR of two arrays of real values, of one shape."""
    if (masks := mask_places(wanted)) is not None:
        wanted, got = wanted[~masks], got[~masks]
    gap = got - wanted
    return decibels(dot(wanted, wanted), dot(gap, gap))


class ErrorSums:
    """Running sums of one tensor's error: `add` each sample's values, then ask for `metrics`.

    It keeps no values, so any number of samples takes the same memory. The reference's masks are
    counted, and left out of every sum.
    """

    def __init__(
        self, reference: TensorRecord, subject: TensorRecord, tolerance: Tolerance | None = None
    ) -> None:
        self.reference, self.subject, self.tolerance = reference, subject, tolerance
        self.values = self.differing = self.outside = self.nans = self.shared_nans = 0
        self.far_outside = self.unmatched_masks = self.erased_masks = 0
        self.step = step_of(subject) or step_of(reference)
        self.largest = self._saturated = 0.0
        self._signal = self._power = self._product = self._noise = 0.0
        self._has_text = False

    @np.errstate(all="ignore")
    def add(self, wanted: Array, got: Array) -> None:
        """Count in two arrays of stored values, of one shape."""
        self.values += got.size
        if is_text(wanted) or is_text(got):
            self._has_text = True
            pairs = zip(wanted.flat, got.flat, strict=True)
            unequal = sum(_as_bytes(x) != _as_bytes(y) for x, y in pairs)
            self.differing, self.outside = self.differing + unequal, self.outside + unequal
            return
        if "c" in (wanted.dtype.kind, got.dtype.kind):
            wanted, got = wanted.astype(complex), got.astype(complex)
        a, b = real(self.reference, wanted), real(self.subject, got)

        def count(marks: Array) -> int:
            return int(np.count_nonzero(marks.any(-1) if got.dtype.kind == "c" else marks))

        if wanted.dtype.kind == "f" and (masks := compare_masks(a, b)):
            self.unmatched_masks += count(masks.unmatched)
            self.erased_masks += count(masks.erased)
            self.differing += count(masks.unmatched)
            a, b = (np.where(masks.places & ~np.isnan(b), 0, values) for values in (a, b))
        gap = np.abs(b - a)
        if not np.isfinite(gap).all():
            both_nan = np.isnan(a) & np.isnan(b)
            self.nans += count(np.isnan(a) | np.isnan(b))
            self.shared_nans += count(both_nan)
            gap = np.where((a == b) | both_nan, 0, np.where(np.isnan(gap), math.inf, gap))
            is_finite = np.isfinite(a) & np.isfinite(b)
            a, b = np.where(is_finite, a, 0), np.where(is_finite, b, 0)
        self.differing += count(self._differs(wanted, got, gap))
        if self.tolerance:
            allowed = self.tolerance(a)
            self.outside += count(gap > allowed)
            self.far_outside += count(gap > _FAR * allowed) if self.outside else 0
        self.largest = max(self.largest, float(gap.max(initial=0)))
        self._signal += dot(a, a)
        self._power += dot(b, b)
        self._product += dot(a, b)
        self._noise += dot(gap, gap)
        if self.subject.is_quantized and (statistics := summarize(self.subject, got)):
            self._saturated += statistics.saturated_share * got.size

    def _differs(self, wanted: Array, got: Array, gap: Array) -> Array:
        """Against a quantised value, a float differs only if it would round to another."""
        steps = list(filter(None, map(step_of, (self.reference, self.subject))))
        are_integers = wanted.dtype.kind in "iu" and got.dtype.kind in "iu"
        retyped = replace(self.reference, type=self.subject.type)
        if are_integers and retyped.is_stored_like(self.subject):
            return np.asarray(wanted != got)  # exact, even for 64 bits or a scale of 0
        return np.asarray(gap > min(steps, default=0) * _HALF_STEP)

    @property
    def sqnr(self) -> float:
        return decibels(self._signal, self._noise)

    @property
    def has_signal(self) -> bool:
        return self._signal > 0

    def metrics(self) -> Metrics:
        if self._has_text or not self.values:
            return Metrics(self.values, self.differing, 0, None, None, None, None, None, None)
        norms = math.sqrt(self._signal) * math.sqrt(self._power)
        rmse = math.sqrt(self._noise / self.values)
        return Metrics(
            values=self.values,
            differing=self.differing,
            nans=self.nans,
            max_difference=self.largest,
            max_steps=self.step and round(self.largest / self.step, 2),
            sqnr=self.sqnr,
            cosine=max(-1, min(self._product / norms, 1)) if 0 < norms < math.inf else None,
            rmse_over_scale=self.step and rmse / self.step,
            saturated_share=self._saturated / self.values if self.subject.is_quantized else None,
        )


def _as_bytes(item: object) -> object:
    return item.encode() if isinstance(item, str) else item

"""A tensor's values in a few numbers."""

from dataclasses import dataclass

import numpy as np

from pytflite.arrays import Array
from pytflite.format.enums import TensorType
from pytflite.format.records import TensorRecord
from pytflite.numerics.affine import real_units
from pytflite.render.text import number_text, share_text

FIGURES = ("min", "max", "mean", "zero", "sat", "NaN", "Inf")


@dataclass(frozen=True)
class Statistics:
    """In real units. The range and the mean are of the finite values, and None without any."""

    minimum: float | None
    maximum: float | None
    mean: float | None
    zero_share: float
    saturated_share: float
    nan_count: int
    inf_count: int

    @property
    def is_finite(self) -> bool:
        return not (self.nan_count or self.inf_count)


@np.errstate(all="ignore")
def summarize(record: TensorRecord, values: Array) -> Statistics | None:
    """None for strings, handles and an empty tensor. Complex numbers count by their magnitude."""
    if values.dtype.hasobject or record.type is TensorType.RESOURCE or not values.size:
        return None
    real = real_units(record, values)
    real = np.abs(real) if real.dtype.kind == "c" else real
    finite = real[np.isfinite(real)]
    nan_count = int(np.count_nonzero(np.isnan(real)))
    return Statistics(
        minimum=float(finite.min()) if finite.size else None,
        maximum=float(finite.max()) if finite.size else None,
        # Divided first, so that the sum of large float64 values stays finite.
        mean=float(np.divide(finite, finite.size, dtype=np.float64).sum()) if finite.size else None,
        zero_share=float(np.mean(real == 0)),
        # A limit that stands for zero is where a ReLU cuts, and nothing is lost there.
        saturated_share=float(np.mean(_is_at_a_limit(record.type, values) & (real != 0))),
        nan_count=nan_count,
        inf_count=real.size - finite.size - nan_count,
    )


def figures(statistics: Statistics | None) -> list[str]:
    """The cells of a table, under the headers `FIGURES`."""
    if (s := statistics) is None:
        return [""] * len(FIGURES)
    return [
        *(number_text(value, "-") for value in (s.minimum, s.maximum, s.mean)),
        *map(share_text, (s.zero_share, s.saturated_share)),
        *(str(count) if count else "" for count in (s.nan_count, s.inf_count)),
    ]


def has_non_finite(values: Array) -> bool:
    return values.dtype.kind in "fc" and not np.isfinite(values).all()


def _is_at_a_limit(type_: TensorType, values: Array) -> Array:
    if values.dtype.kind == "f":  # fused activations clamp an overflow to the largest float
        return np.asarray(np.abs(values) == np.finfo(values.dtype).max)
    if values.dtype.kind not in "iu":
        return np.asarray(False)
    low, high = type_.limits
    return np.asarray((values == low) | (values == high))

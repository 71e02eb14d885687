"""How near a model's outputs are to the float model's."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from pytflite.arrays import Array
from pytflite.commands.compare.metrics import decibels

_BEST = 150.0  # dB: beyond float32, so that exact outputs can be compared too
_WORST_ERROR = 1e12  # of a value that is not a number
_DRAWS, _DOUBT = 1000, 0.05


@dataclass(frozen=True, eq=False)
class Part:
    """An output or, if it joins values of unlike sizes, those of one size. Each counts alike."""

    name: str
    output: int
    mask: Array | None = None

    def of(self, outputs: Sequence[Array]) -> Array:
        values = outputs[self.output]
        return values if self.mask is None else values[self.mask]


@dataclass(frozen=True)
class Score:
    """Sums of squares, with a row for each sample and a column for each part."""

    signal: Array
    noise: Array
    agreement: Array  # the share of rows whose largest value is in the same place; NaN if none

    @property
    def errors(self) -> Array:
        """Each part's noise as a share of its signal."""
        return _ratio(self.noise.sum(0), self.signal.sum(0))

    @property
    def sqnr(self) -> float:
        """Of the parts' mean error. The search raises this, so that every part's gain counts."""
        return sqnr_of(float(self.errors.mean()))

    @property
    def worst(self) -> float:
        return sqnr_of(float(self.errors.max()))

    def is_surely_above(self, other: "Score") -> bool:
        """Whether it stays the better one when the samples are drawn again at random."""
        count = len(self.noise)
        draws = np.random.default_rng(0).multinomial(count, [1 / count] * count, _DRAWS)
        ours, theirs = (_ratio(draws @ s.noise, draws @ s.signal).mean(1) for s in (self, other))
        return bool(np.mean(ours >= theirs) < _DOUBT)


def sqnr_of(error: float) -> float:
    return min(decibels(1, error), _BEST)


def _ratio(noise: Array, signal: Array) -> Array:
    """An output that should be all zeros is either right or wholly wrong."""
    return np.asarray(np.divide(noise, signal, out=np.sign(noise), where=signal > 0))


def score(parts: Sequence[Part], runs: Iterable[tuple[Sequence[Array], Sequence[Array]]]) -> Score:
    """`runs` gives each sample's wanted outputs, and those that the model gave."""
    rows = [[measure(p.of(wanted), p.of(got)) for p in parts] for wanted, got in runs]
    return Score(*np.array(rows).transpose(2, 0, 1))


@np.errstate(all="ignore")
def measure(wanted: Array, got: Array) -> tuple[float, float, float]:
    """Signal, noise and agreement. Of classes, indices and text, each wrong one counts as 1."""
    if wanted.dtype.kind not in "fc":
        wrong = int(np.sum(wanted != got)) if wanted.shape == got.shape else wanted.size
        return wanted.size, wrong, 1 - wrong / wanted.size if wanted.size else np.nan
    is_known = np.isfinite(wanted)
    signal = float(np.square(np.abs(wanted[is_known]), dtype=float).sum())
    if wanted.shape != got.shape:
        return signal, signal, 0
    errors = np.square(np.abs(got - wanted)[is_known], dtype=float)
    noise = float(np.nan_to_num(errors, nan=_WORST_ERROR, posinf=_WORST_ERROR).sum())
    if not wanted.size or wanted.shape[-1:] <= (1,):
        return signal, noise, np.nan
    return signal, noise, float(np.mean(wanted.argmax(-1) == got.argmax(-1)))

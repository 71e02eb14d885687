"""The first sample's values, by which pairing settles what names and wiring leave open."""

import math
from dataclasses import replace

import numpy as np

from pytflite.arrays import Array
from pytflite.commands.compare.metrics import ErrorSums, is_text, real
from pytflite.commands.compare.pairing.arrangement import AS_IT_IS, Arrangement, arrange
from pytflite.commands.compare.sides.layer_names import index_in
from pytflite.commands.compare.sides.side import Side, SideTensor, Values, first_visits
from pytflite.commands.compare.sides.stored_integers import as_stored
from pytflite.format.records import TensorRecord

RESEMBLANCE = 6.0  # dB


class FirstSample:
    """Both sides' values for one sample. It says how well two tensors would match, as an SQNR.

    Everywhere, `theirs` is a tensor of the reference, and `ours` one of the subject.
    """

    def __init__(self, reference: Side, subject: Side, wanted: Values, got: Values) -> None:
        self.reference, self.subject = reference, subject
        self.values = first_visits(wanted) | first_visits(got)
        self._lined_up: dict[tuple[SideTensor, SideTensor], tuple[Arrangement, float]] = {}

    def seen(self, side: Side) -> list[SideTensor]:
        return [tensor for tensor in side.tensors if tensor in self.values]

    def have_one_size(self, theirs: SideTensor, ours: SideTensor) -> bool:
        values = self.values
        return theirs in values and ours in values and values[theirs].size == values[ours].size

    def is_prefix(self, theirs: SideTensor, ours: SideTensor) -> bool:
        """Whether a file's array may be the first values of our tensor, as a board prints them.

        An array with a shape of its own is not, unless its name is an index, as in a board's dump.
        """
        if self.reference.is_model or not (self.subject.is_model and ours.may_be_cut):
            return False
        if theirs not in self.values or ours not in self.values:
            return False
        wanted = self.values[theirs]
        is_flat = wanted.ndim == 1 and wanted.shape == theirs.record.shape
        is_row = wanted.shape == (1, wanted.size) and index_in(theirs.name) is not None
        return (is_flat or is_row) and 0 < wanted.size < self.values[ours].size

    def record(self, theirs: SideTensor, ours: SideTensor) -> TensorRecord:
        """The reference's. Bare integers beside a quantised tensor are what it stores."""
        is_bare = theirs.record.type.dtype.kind in "iu" and not self.reference.is_model
        if self.holds_stored(theirs, ours) or (is_bare and ours.record.is_quantized):
            return replace(ours.record, name=theirs.name)
        return theirs.record

    def holds_stored(self, theirs: SideTensor, ours: SideTensor) -> bool:
        """Whether an array spells the integers that our tensor stores, in whatever type."""
        if self.reference.is_model or not self.subject.is_model:
            return False
        if not (self.have_one_size(theirs, ours) or self.is_prefix(theirs, ours)):
            return False
        wanted, got = self.values[theirs], self.values[ours]
        got = got.ravel()[: wanted.size] if wanted.size < got.size else got
        if (stored := as_stored(wanted, ours.record.type)) is None:
            return False
        if wanted.dtype.kind != "f":
            return True
        # Real values can be whole too, so the nearer reading counts. Sorting hides the layout.
        as_reals, as_integers, actual = (
            np.sort(real(ours.record, values.reshape(got.shape)), None)
            for values in (wanted, stored, got)
        )
        return bool(np.abs(as_integers - actual).sum() < np.abs(as_reals - actual).sum())

    def reals(self, theirs: SideTensor, ours: SideTensor) -> tuple[Array, Array] | None:
        """None for strings and complex numbers, which are never rearranged."""
        wanted, got = self.values[theirs], self.values[ours]
        if any(is_text(array) or array.dtype.kind == "c" for array in (wanted, got)):
            return None
        if self.holds_stored(theirs, ours):
            wanted = wanted.astype(np.int64).astype(got.dtype)
        return real(self.record(theirs, ours), wanted), real(ours.record, got)

    def line_up(self, theirs: SideTensor, ours: SideTensor) -> tuple[Arrangement, float]:
        if (theirs, ours) not in self._lined_up:
            self._lined_up[theirs, ours] = self._line_up(theirs, ours)
        return self._lined_up[theirs, ours]

    def _line_up(self, theirs: SideTensor, ours: SideTensor) -> tuple[Arrangement, float]:
        if not self.have_one_size(theirs, ours):
            return AS_IT_IS, -math.inf
        if reals := self.reals(theirs, ours):
            return arrange(*reals)
        sums = ErrorSums(theirs.record, ours.record)
        sums.add(self.values[theirs].ravel(), self.values[ours].ravel())
        return AS_IT_IS, -math.inf if sums.differing else math.inf

    def likeness(self, theirs: SideTensor, ours: SideTensor) -> float:
        return self.line_up(theirs, ours)[1]

    def likeliest(
        self, options: list[tuple[SideTensor, SideTensor]]
    ) -> tuple[SideTensor, SideTensor]:
        """The pair whose values agree best or, if none resemble each other, the first."""
        if len(options) == 1:
            return options[0]
        best = max(options, key=lambda pair: self.likeness(*pair))
        return best if self.likeness(*best) >= RESEMBLANCE else options[0]

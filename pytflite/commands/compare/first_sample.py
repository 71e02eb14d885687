"""The first sample's values, by which pairing settles what names and wiring leave open."""

import math
from dataclasses import replace

from pytflite.arrays import Array
from pytflite.commands.compare.arrangement import AS_IT_IS, Arrangement, arrange
from pytflite.commands.compare.metrics import Tally, is_text, real
from pytflite.commands.compare.side import Side, Slot, Values, first_visits
from pytflite.format.records import TensorRecord

_RESEMBLANCE = 6.0  # dB


class Glimpse:
    def __init__(self, reference: Side, subject: Side, wanted: Values, got: Values) -> None:
        self.reference, self.subject = reference, subject
        self.values = first_visits(wanted) | first_visits(got)

    def seen(self, side: Side) -> list[Slot]:
        return [slot for slot in side.slots if slot in self.values]

    def have_one_size(self, theirs: Slot, ours: Slot) -> bool:
        values = self.values
        return theirs in values and ours in values and values[theirs].size == values[ours].size

    def record(self, theirs: Slot, ours: Slot) -> TensorRecord:
        """The reference's. Bare integers beside a quantised tensor are what it stores."""
        is_bare = theirs.record.type.dtype.kind in "iu" and not self.reference.is_model
        if is_bare and ours.record.is_quantized:
            return replace(ours.record, name=theirs.name)
        return theirs.record

    def reals(self, theirs: Slot, ours: Slot) -> tuple[Array, Array] | None:
        """None for strings and complex numbers, which are never rearranged."""
        wanted, got = self.values[theirs], self.values[ours]
        if any(is_text(array) or array.dtype.kind == "c" for array in (wanted, got)):
            return None
        return real(self.record(theirs, ours), wanted), real(ours.record, got)

    def line_up(self, theirs: Slot, ours: Slot) -> tuple[Arrangement, float]:
        if not self.have_one_size(theirs, ours):
            return AS_IT_IS, -math.inf
        if reals := self.reals(theirs, ours):
            return arrange(*reals)
        tally = Tally(theirs.record, ours.record)
        tally.add(self.values[theirs].ravel(), self.values[ours].ravel())
        return AS_IT_IS, -math.inf if tally.differing else math.inf

    def likeness(self, theirs: Slot, ours: Slot) -> float:
        return self.line_up(theirs, ours)[1]

    def likeliest(self, options: list[tuple[Slot, Slot]]) -> tuple[Slot, Slot]:
        """The pair whose values agree best or, if none resemble each other, the first."""
        if len(options) == 1:
            return options[0]
        best = max(options, key=lambda pair: self.likeness(*pair))
        return best if self.likeness(*best) >= _RESEMBLANCE else options[0]

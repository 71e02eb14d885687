"""Finds each of the subject's tensors a partner in the reference."""

import logging
from dataclasses import dataclass
from itertools import permutations

from pytflite.commands.compare import names
from pytflite.commands.compare.arrangement import (
    AS_IT_IS,
    Arrangement,
    is_clearly_better,
    reorder_channels,
)
from pytflite.commands.compare.first_sample import Glimpse
from pytflite.commands.compare.side import INPUT, Side, Slot
from pytflite.commands.compare.structure import pair_by_structure
from pytflite.format.records import TensorRecord
from pytflite.inputs.ports import pair_inputs

log = logging.getLogger(__name__)

_HEALING = 30.0  # dB


@dataclass(frozen=True)
class Pair:
    reference: Slot
    subject: Slot
    reference_record: TensorRecord
    paired_by: str
    arrangement: Arrangement
    permutation: str | None  # of the outputs, if this one has moved


def pair_tensors(glimpse: Glimpse) -> dict[Slot, Pair]:
    """By the subject's slots. Several may share a partner, as a tensor and its conversion do."""
    pairing = _Pairing(glimpse)
    if is_one_graph(glimpse.reference, glimpse.subject):
        pairing.by_index()
    else:
        pairing.by_names()
        if glimpse.reference.is_model:
            pairing.by_structure()
        else:
            pairing.by_hints()
        pairing.outputs_by_order()
    pairing.outputs_by_values()
    return {slot: pairing.pair(slot) for slot in pairing.partners}


def is_one_graph(a: Side, b: Side) -> bool:
    """Weights and scales may differ, as they do in an edited copy of a model."""

    def wiring(side: Side) -> list[tuple[object, ...]]:
        return [
            (s.index, s.op, s.node, [source.index for source in s.reads])
            for s in side.slots
            if s.subgraph == side.subgraph
        ]

    if not (a.is_tflite and b.is_tflite and a.subgraph == b.subgraph):
        return False
    return a.digest == b.digest or wiring(a) == wiring(b)


class _Pairing:
    def __init__(self, glimpse: Glimpse) -> None:
        self.glimpse, self.reference, self.subject = glimpse, glimpse.reference, glimpse.subject
        self.partners: names.Partners = {}
        self.methods: dict[Slot, str] = {}

    def add(self, found: names.Partners, method: str) -> None:
        for slot, partner in found.items():
            if slot not in self.partners:
                self.partners[slot], self.methods[slot] = partner, method

    def free(self, side: Side) -> list[Slot]:
        paired = self.partners.keys() if side is self.subject else set(self.partners.values())
        return [slot for slot in self.glimpse.seen(side) if slot not in paired]

    def free_outputs(self) -> tuple[list[Slot], list[Slot]]:
        """The subject's and the reference's that have no output for a partner."""
        ours, theirs = (
            [slot for slot in dict.fromkeys(side.outputs.values()) if slot in self.glimpse.values]
            for side in (self.subject, self.reference)
        )
        takers = ours if self.reference.is_model else self.partners
        taken = {self.partners.get(slot) for slot in takers}
        return (
            [slot for slot in ours if self.partners.get(slot) not in theirs],
            [slot for slot in theirs if slot not in taken],
        )

    def by_index(self) -> None:
        places = {(s.subgraph, s.index, s.op): s for s in self.reference.slots}
        for slot in self.subject.slots:
            if partner := places.get((slot.subgraph, slot.index, slot.op)):
                self.add({slot: partner}, "index")

    def by_names(self) -> None:
        reference, subject = self.reference, self.subject
        method = "signature" if subject.signature else "name"
        for slot, partner in pair_inputs(reference.inputs, subject.inputs).items():
            self.add({slot: partner}, "name" if slot.name == partner.name else "order")
        self.add(names.by_signature(reference.outputs, subject.outputs), method)
        if not reference.is_model:
            self.add(names.by_signature(reference.outputs, subject.inputs), method)
        for slot, partner in names.by_name(self.free(reference), self.free(subject)).items():
            # A converter's running numbers can give one name to different things.
            is_like = slot.is_conversion == partner.is_conversion
            is_output = slot in subject.outputs.values() and partner in reference.outputs.values()
            is_sound = is_like and self.glimpse.have_one_size(partner, slot)
            if is_sound or is_output or not reference.is_model:
                self.add({slot: partner}, "name")

    def by_structure(self) -> None:
        # An output that a conversion gives has taken the partner of the node before it.
        for slot, partner in list(self.partners.items()):
            source = slot.reads[0] if slot.is_conversion and slot.reads else None
            if source and not partner.is_conversion:
                self.add({source: partner}, "structure")
        guesses = pair_by_structure(self.glimpse, self.partners)
        self.add(guesses, "structure")
        if not self.reference.is_tflite:
            self.outputs_by_order()
            for slot in reversed(guesses):
                self._drop_if_healed(slot)

    def _drop_if_healed(self, slot: Slot) -> None:
        """A real error spreads. If what follows is far closer, the two were never the same."""
        later = [reader for reader in self.subject.readers[slot] if reader in self.partners]
        own = self.glimpse.likeness(self.partners[slot], slot)
        after = [self.glimpse.likeness(self.partners[reader], reader) for reader in later]
        if later and own < _HEALING and min(after) > own + _HEALING:
            del self.partners[slot]

    def by_hints(self) -> None:
        """An array may be named after a layer or an index, or be an output by any name."""
        for array in self.free(self.reference):
            entry = [s for s in self.free(self.subject) if s.subgraph == self.subject.subgraph]
            called = [s for s in reversed(entry) if names.could_be_called(s, array.name)]
            fitting = [s for s in called if s.op != INPUT and self.glimpse.have_one_size(array, s)]
            if fitting:
                options = [(array, s) for s in fitting + self.free_outputs()[0]]
                if (slot := self.glimpse.likeliest(options)[1]) in fitting:
                    self.add({slot: array}, "name")

    def outputs_by_order(self) -> None:
        """An output belongs with an output, even if one of them resembles an inner tensor."""
        ours, theirs = self.free_outputs()
        found = {}
        for slot in ours:
            options = [(other, slot) for other in theirs if self.glimpse.have_one_size(other, slot)]
            if options:  # a file's arrays have no order
                is_ordered = self.reference.is_model
                found[slot] = (options[0] if is_ordered else self.glimpse.likeliest(options))[0]
                theirs.remove(found[slot])
        ours = [slot for slot in ours if slot not in found]
        if len(ours) == len(theirs):  # so that their shapes are reported
            found |= dict(zip(ours, theirs, strict=True))
        self.partners |= found
        self.methods |= dict.fromkeys(found, "order")

    def outputs_by_values(self) -> None:
        """Exchange partners where outputs match each other's, and not their own."""
        ours = [s for s in dict.fromkeys(self.subject.outputs.values()) if s in self.partners]
        likeness, moves = self.glimpse.likeness, {}
        own = {slot: likeness(self.partners[slot], slot) for slot in ours}
        for slot, other in permutations([s for s in ours if own[s] < 2 * _HEALING], 2):
            if is_clearly_better(score := likeness(self.partners[other], slot), own[slot]):
                moves[slot], own[slot] = other, score
        if set(moves) == set(moves.values()):
            self.partners |= {slot: self.partners[other] for slot, other in moves.items()}
            self.methods |= dict.fromkeys(moves, "values")

    def pair(self, slot: Slot) -> Pair:
        glimpse, partner, method = self.glimpse, self.partners[slot], self.methods[slot]
        is_output, arrangement = slot in self.subject.outputs.values(), AS_IT_IS
        if is_output or method != "index":
            arrangement = glimpse.line_up(partner, slot)[0]
        if is_output and arrangement is AS_IT_IS and glimpse.have_one_size(partner, slot):
            reals = glimpse.reals(partner, slot)
            if reals and (
                reordered := reorder_channels(reals[0].reshape(reals[1].shape), reals[1])
            ):
                arrangement = reordered
        permutation = self._permutation(partner, slot) if is_output else None
        return Pair(partner, slot, glimpse.record(partner, slot), method, arrangement, permutation)

    def _permutation(self, partner: Slot, slot: Slot) -> str | None:
        ours, theirs = self.subject.outputs, self.reference.outputs
        if partner not in theirs.values():
            return None
        here, there = list(ours.values()).index(slot), list(theirs.values()).index(partner)
        name, other_name = list(ours)[here], list(theirs)[there]
        text = f"output {here} ({name!r}) is the reference's {there} ({other_name!r})"
        if not self.reference.is_model and not other_name.startswith("arr_"):
            there, text = here, f"output {here} ({name!r}) is the reference's {other_name!r}"
        has_moved = here != there and len(ours) == len(theirs)
        if self.subject.signature and name in theirs:  # programs ask for these by name
            if has_moved and theirs[name] is partner:
                log.info("%s, which matters only to a program that reads them by position", text)
            has_moved = theirs[name] is not partner
        return f"permuted: {text}" if has_moved or self.methods[slot] == "values" else None

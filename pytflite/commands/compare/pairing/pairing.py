"""Finds each of the subject's tensors a partner in the reference."""

import logging
from dataclasses import dataclass
from itertools import permutations

from pytflite.commands.compare.pairing import names
from pytflite.commands.compare.pairing.arrangement import (
    AS_IT_IS,
    Arrangement,
    is_clearly_better,
    reorder_channels,
)
from pytflite.commands.compare.pairing.first_sample import FirstSample
from pytflite.commands.compare.pairing.structure import pair_by_structure
from pytflite.commands.compare.sides.side import INPUT, Side, SideTensor
from pytflite.format.records import TensorRecord
from pytflite.inputs.ports import pair_inputs

log = logging.getLogger(__name__)

_HEALING = 30.0  # dB


@dataclass(frozen=True)
class Pair:
    """A tensor of the subject, its partner in the reference, and how their values line up."""

    reference: SideTensor
    subject: SideTensor
    reference_record: TensorRecord
    paired_by: str
    arrangement: Arrangement
    permutation: str | None  # of the outputs, if this one has moved


def pair_tensors(sample: FirstSample) -> dict[SideTensor, Pair]:
    """By the subject's tensors. Several may share a partner, as a tensor and its conversion do."""
    pairing = _Pairing(sample)
    if is_one_graph(sample.reference, sample.subject):
        pairing.by_index()
    else:
        pairing.by_names()
        if sample.reference.is_model:
            pairing.by_structure()
        else:
            pairing.by_hints()
        pairing.outputs_by_order()
    pairing.outputs_by_values()
    return {tensor: pairing.pair(tensor) for tensor in pairing.partners}


def is_one_graph(a: Side, b: Side) -> bool:
    """Weights and scales may differ, as they do in an edited copy of a model."""

    def wiring(side: Side) -> list[tuple[object, ...]]:
        return [
            (s.index, s.op, s.node, [source.index for source in s.reads])
            for s in side.tensors
            if s.subgraph == side.subgraph
        ]

    if not (a.is_tflite and b.is_tflite and a.subgraph == b.subgraph):
        return False
    return a.digest == b.digest or wiring(a) == wiring(b)


class _Pairing:
    """The partners found so far. Each method is one source of evidence, and the surest go first."""

    def __init__(self, sample: FirstSample) -> None:
        self.sample, self.reference, self.subject = sample, sample.reference, sample.subject
        self.partners: names.Partners = {}
        self.methods: dict[SideTensor, str] = {}

    def add(self, found: names.Partners, method: str) -> None:
        for tensor, partner in found.items():
            if tensor not in self.partners:
                self.partners[tensor], self.methods[tensor] = partner, method

    def free(self, side: Side) -> list[SideTensor]:
        paired = self.partners.keys() if side is self.subject else set(self.partners.values())
        return [tensor for tensor in self.sample.seen(side) if tensor not in paired]

    def free_outputs(self) -> tuple[list[SideTensor], list[SideTensor]]:
        """The subject's and the reference's that have no output for a partner."""
        ours, theirs = (
            [
                tensor
                for tensor in dict.fromkeys(side.outputs.values())
                if tensor in self.sample.values
            ]
            for side in (self.subject, self.reference)
        )
        takers = ours if self.reference.is_model else self.partners
        taken = {self.partners.get(tensor) for tensor in takers}
        return (
            [tensor for tensor in ours if self.partners.get(tensor) not in theirs],
            [tensor for tensor in theirs if tensor not in taken],
        )

    def by_index(self) -> None:
        places = {(s.subgraph, s.index, s.op): s for s in self.reference.tensors}
        for tensor in self.subject.tensors:
            if partner := places.get((tensor.subgraph, tensor.index, tensor.op)):
                self.add({tensor: partner}, "index")

    def by_names(self) -> None:
        reference, subject = self.reference, self.subject
        method = "signature" if subject.signature else "name"
        for tensor, partner in pair_inputs(reference.inputs, subject.inputs).items():
            self.add({tensor: partner}, "name" if tensor.name == partner.name else "order")
        self.add(names.by_signature(reference.outputs, subject.outputs), method)
        if not reference.is_model:
            self.add(names.by_signature(reference.outputs, subject.inputs), method)
        for tensor, partner in names.by_name(self.free(reference), self.free(subject)).items():
            # A converter's running numbers can give one name to different things.
            is_like = tensor.is_conversion == partner.is_conversion
            is_output = tensor in subject.outputs.values() and partner in reference.outputs.values()
            is_sound = is_like and self.sample.have_one_size(partner, tensor)
            if is_sound or is_output or not reference.is_model:
                self.add({tensor: partner}, "name")

    def by_structure(self) -> None:
        # An output that a conversion gives has taken the partner of the node before it.
        for tensor, partner in list(self.partners.items()):
            source = tensor.reads[0] if tensor.is_conversion and tensor.reads else None
            if source and not partner.is_conversion:
                self.add({source: partner}, "structure")
        guesses = pair_by_structure(self.sample, self.partners)
        self.add(guesses, "structure")
        if not self.reference.is_tflite:
            self.outputs_by_order()
            for tensor in reversed(guesses):
                self._drop_if_healed(tensor)

    def _drop_if_healed(self, tensor: SideTensor) -> None:
        """A real error spreads. If what follows is far closer, the two were never the same."""
        later = [reader for reader in self.subject.readers[tensor] if reader in self.partners]
        own = self.sample.likeness(self.partners[tensor], tensor)
        after = [self.sample.likeness(self.partners[reader], reader) for reader in later]
        if later and own < _HEALING and min(after) > own + _HEALING:
            del self.partners[tensor]

    def by_hints(self) -> None:
        """An array may be named after a layer or an index, or be an output by any name."""
        for array in self.free(self.reference):
            entry = [s for s in self.free(self.subject) if s.subgraph == self.subject.subgraph]
            called = [s for s in reversed(entry) if names.could_be_called(s, array.name)]
            fitting = [s for s in called if s.op != INPUT and self.sample.have_one_size(array, s)]
            if fitting:
                options = [(array, s) for s in fitting + self.free_outputs()[0]]
                if (tensor := self.sample.likeliest(options)[1]) in fitting:
                    self.add({tensor: array}, "name")

    def outputs_by_order(self) -> None:
        """An output belongs with an output, even if one of them resembles an inner tensor."""
        ours, theirs = self.free_outputs()
        found = {}
        for tensor in ours:
            options = [
                (other, tensor) for other in theirs if self.sample.have_one_size(other, tensor)
            ]
            if options:  # a file's arrays have no order
                is_ordered = self.reference.is_model
                found[tensor] = (options[0] if is_ordered else self.sample.likeliest(options))[0]
                theirs.remove(found[tensor])
        ours = [tensor for tensor in ours if tensor not in found]
        if len(ours) == len(theirs):  # so that their shapes are reported
            found |= dict(zip(ours, theirs, strict=True))
        self.partners |= found
        self.methods |= dict.fromkeys(found, "order")

    def outputs_by_values(self) -> None:
        """Exchange partners where outputs match each other's, and not their own."""
        ours = [s for s in dict.fromkeys(self.subject.outputs.values()) if s in self.partners]
        likeness, moves = self.sample.likeness, {}
        own = {tensor: likeness(self.partners[tensor], tensor) for tensor in ours}
        for tensor, other in permutations([s for s in ours if own[s] < 2 * _HEALING], 2):
            if is_clearly_better(score := likeness(self.partners[other], tensor), own[tensor]):
                moves[tensor], own[tensor] = other, score
        if set(moves) == set(moves.values()):
            self.partners |= {tensor: self.partners[other] for tensor, other in moves.items()}
            self.methods |= dict.fromkeys(moves, "values")

    def pair(self, tensor: SideTensor) -> Pair:
        sample, partner, method = self.sample, self.partners[tensor], self.methods[tensor]
        is_output, arrangement = tensor in self.subject.outputs.values(), AS_IT_IS
        if is_output or method != "index":
            arrangement = sample.line_up(partner, tensor)[0]
        if is_output and arrangement is AS_IT_IS and sample.have_one_size(partner, tensor):
            reals = sample.reals(partner, tensor)
            if reals and (
                reordered := reorder_channels(reals[0].reshape(reals[1].shape), reals[1])
            ):
                arrangement = reordered
        permutation = self._permutation(partner, tensor) if is_output else None
        return Pair(
            partner, tensor, sample.record(partner, tensor), method, arrangement, permutation
        )

    def _permutation(self, partner: SideTensor, tensor: SideTensor) -> str | None:
        ours, theirs = self.subject.outputs, self.reference.outputs
        if partner not in theirs.values():
            return None
        here, there = list(ours.values()).index(tensor), list(theirs.values()).index(partner)
        name, other_name = list(ours)[here], list(theirs)[there]
        text = f"output {here} ({name!r}) is the reference's {there} ({other_name!r})"
        if not self.reference.is_model and not other_name.startswith("arr_"):
            there, text = here, f"output {here} ({name!r}) is the reference's {other_name!r}"
        has_moved = here != there and len(ours) == len(theirs)
        if self.subject.signature and name in theirs:  # programs ask for these by name
            if has_moved and theirs[name] is partner:
                log.info("%s, which matters only to a program that reads them by position", text)
            has_moved = theirs[name] is not partner
        return f"permuted: {text}" if has_moved or self.methods[tensor] == "values" else None

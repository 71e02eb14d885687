"""Finds each of the subject's tensors a partner in the reference."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from pytflite.arrays import Array, Shape
from pytflite.commands.compare.pairing import names
from pytflite.commands.compare.pairing.arrangement import (
    AS_IT_IS,
    Arrangement,
    is_clearly_better,
    reorder_channels,
)
from pytflite.commands.compare.pairing.first_sample import FirstSample
from pytflite.commands.compare.pairing.lookalikes import Lookalikes
from pytflite.commands.compare.pairing.recordings import Recordings
from pytflite.commands.compare.pairing.structure import pair_by_structure
from pytflite.commands.compare.sides.serial_log.side import LogSide
from pytflite.commands.compare.sides.side import Side, SideTensor
from pytflite.commands.compare.sides.stored_integers import as_stored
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
    holds_stored: bool = False  # the reference is an array of the subject's stored integers
    may_be_prefix: bool = False  # the reference may hold only the tensor's first values

    def line_up(self, wanted: Array, shape: Shape) -> Array | None:
        """The reference's values, to stand beside the subject's. None if the shapes differ."""
        if (
            self.holds_stored
            and (stored := as_stored(wanted, self.subject.record.type)) is not None
        ):
            wanted = stored
        return self.arrangement.apply(wanted, shape)

    @property
    def is_of_like_integers(self) -> bool:
        record = self.subject.record
        return record.type.dtype.kind in "iu" and record.is_stored_like(self.reference_record)


def pair_tensors(sample: FirstSample) -> dict[SideTensor, Pair]:
    """By the subject's tensors. Several may share a partner, as a tensor and its conversion do."""
    if isinstance(sample.reference, LogSide):
        return {
            tensor: Pair(own, tensor, own.record, "label", AS_IT_IS, None, may_be_prefix=True)
            for tensor, own in sample.reference.partners.items()
        }
    pairing = _Pairing(sample)
    if is_one_graph(sample.reference, sample.subject):
        pairing.by_index()
    else:
        pairing.by_names()
        if sample.reference.is_model:
            pairing.by_structure()
        else:
            pairing.by_layer_names()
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
        self._claimed: set[SideTensor] = set()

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
        ends = set(theirs)
        return (
            [tensor for tensor in ours if self.partners.get(tensor) not in ends],
            [tensor for tensor in theirs if tensor not in taken and tensor not in self._claimed],
        )

    def by_index(self) -> None:
        places = {(s.subgraph, s.index, s.op): s for s in self.reference.tensors}
        for tensor in self.subject.tensors:
            if partner := places.get((tensor.subgraph, tensor.index, tensor.op)):
                self.add({tensor: partner}, "index")

    def by_names(self) -> None:
        reference, subject = self.reference, self.subject
        ends = set(reference.outputs.values())
        method = "signature" if subject.signature else "name"
        for tensor, partner in pair_inputs(reference.inputs, subject.inputs).items():
            self.add({tensor: partner}, "name" if tensor.name == partner.name else "order")
        self.add(names.by_signature(reference.outputs, subject.outputs), method)
        if not reference.is_model:
            self.add(names.by_signature(reference.outputs, subject.inputs), method)
        for tensor, partner in names.by_name(self.free(reference), self.free(subject)).items():
            # A converter's running numbers can give one name to different things.
            is_like = tensor.is_conversion == partner.is_conversion
            is_output = tensor in subject.output_names and partner in ends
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

    def by_layer_names(self) -> None:
        """An array that is named after a layer or an index is no output by another name."""
        recordings = Recordings(self.sample)
        self.add(recordings.pair(self.partners, dict.fromkeys(self.free_outputs()[0])), "name")
        self._claimed = set(recordings.claims)

    def outputs_by_order(self) -> None:
        """An output belongs with an output, even if one of them resembles an inner tensor."""
        ours, theirs = self.free_outputs()
        found, taken, by_size = {}, set[SideTensor](), self._by_size(theirs)
        for tensor in ours:
            group = by_size.get(self.sample.values[tensor].size)
            if group and (options := [(other, tensor) for other in group.nearest(tensor, taken)]):
                is_ordered = self.reference.is_model  # a file's arrays have no order
                found[tensor] = (options[0] if is_ordered else self.sample.likeliest(options))[0]
                taken.add(found[tensor])
        ours = [tensor for tensor in ours if tensor not in found]
        theirs = [tensor for tensor in theirs if tensor not in taken]
        if len(ours) == len(theirs):  # so that their shapes are reported
            found |= dict(zip(ours, theirs, strict=True))
        self.partners |= found
        self.methods |= dict.fromkeys(found, "order")

    def outputs_by_values(self) -> None:
        """Exchange partners where outputs match each other's, and not their own."""
        ours = [s for s in dict.fromkeys(self.subject.outputs.values()) if s in self.partners]
        likeness, moves = self.sample.likeness, {}
        own = {tensor: likeness(self.partners[tensor], tensor) for tensor in ours}
        doubtful = [s for s in ours if own[s] < 2 * _HEALING and s in self.sample.values]
        owners = {self.partners[tensor]: tensor for tensor in doubtful}
        by_size = self._by_size(partner for partner in owners if partner in self.sample.values)
        for tensor in doubtful:
            group = by_size.get(self.sample.values[tensor].size)
            for partner in group.nearest(tensor) if group else ():
                if is_clearly_better(score := likeness(partner, tensor), own[tensor]):
                    moves[tensor], own[tensor] = owners[partner], score
        if set(moves) == set(moves.values()):
            self.partners |= {tensor: self.partners[other] for tensor, other in moves.items()}
            self.methods |= dict.fromkeys(moves, "values")

    def _by_size(self, theirs: Iterable[SideTensor]) -> dict[int, Lookalikes]:
        groups = defaultdict(list)
        for tensor in theirs:
            groups[self.sample.values[tensor].size].append(tensor)
        return {size: Lookalikes(self.sample, group) for size, group in groups.items()}

    def pair(self, tensor: SideTensor) -> Pair:
        sample, partner, method = self.sample, self.partners[tensor], self.methods[tensor]
        is_output, arrangement = tensor in self.subject.output_names, AS_IT_IS
        if is_output or method != "index":
            arrangement = sample.line_up(partner, tensor)[0]
        if is_output and arrangement is AS_IT_IS and sample.have_one_size(partner, tensor):
            reals = sample.reals(partner, tensor)
            if reals and (
                reordered := reorder_channels(reals[0].reshape(reals[1].shape), reals[1])
            ):
                arrangement = reordered
        permutation = self._permutation(partner, tensor) if is_output else None
        record, holds_stored = sample.record(partner, tensor), sample.holds_stored(partner, tensor)
        is_prefix = method != "order" and sample.is_prefix(partner, tensor)
        return Pair(
            partner, tensor, record, method, arrangement, permutation, holds_stored, is_prefix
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
        is_in_place = self.reference.is_model and here == there
        is_exchanged = self.methods[tensor] == "values" and not is_in_place
        return f"permuted: {text}" if has_moved or is_exchanged else None

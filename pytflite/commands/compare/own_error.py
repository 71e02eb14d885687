"""Runs each node alone, so that it inherits no error.

The subject's node is run on the reference's inputs. That can still blame it for others' faults:
storing those inputs rounds them to the previous node's scale, and they may hold extremes that an
earlier node would have clipped. So the reference's node is also run on the subject's inputs, where
that can be done, and a node answers only for the smaller of the two errors.
"""

import logging
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from pytflite.arrays import Array
from pytflite.commands.compare.metrics import is_text, real
from pytflite.commands.compare.pairing import Pair
from pytflite.commands.compare.side import (
    INPUT,
    Feed,
    Side,
    Slot,
    Values,
    first_visits,
)
from pytflite.commands.compare.tflite_side import Interpreted, TfliteSide
from pytflite.errors import Error
from pytflite.format.records import TensorRecord
from pytflite.numerics.affine import broadcastable, quantize

log = logging.getLogger(__name__)

# Runs a side with some tensors replaced as soon as they exist. Returns what the nodes gave.
Stepper = Callable[[Feed, Mapping[Slot, Array]], dict[Slot, Array]]


@dataclass(frozen=True)
class Alone:
    """What one node gave, and what it should have."""

    slot: Slot
    wanted_record: TensorRecord
    wanted: Array
    got: Array
    inputs_from: str  # "reference" or "subject"


class Isolator:
    def __init__(self, reference: Side, subject: TfliteSide, pairs: Mapping[Slot, Pair]) -> None:
        self._pairs = {s: pair for s, pair in pairs.items() if s.subgraph == subject.subgraph}
        self._step_subject = _stepper(subject)
        self._step_reference = None
        is_alike = all(p.reference_record.is_stored_like(s.record) for s, p in pairs.items())
        if isinstance(reference, TfliteSide) and not is_alike:
            self._step_reference = _stepper(reference)

    def run(self, feeds: tuple[Feed, Feed], wanted: Values, got: Values) -> Iterator[Alone]:
        """`feeds`, `wanted` and `got` are those of the two sides' ordinary runs."""
        theirs, ours = first_visits(wanted), first_visits(got)
        for_subject, for_reference = {}, {}
        for pair, lined_up, values in self._lined_up(theirs, ours):
            slot, record = pair.subject, pair.reference_record
            if self._only_converts(slot):
                (source,) = slot.reads
                yield Alone(slot, source.record, ours[source], values, "subject")
            else:
                for_subject[slot] = _restored(lined_up, record, slot.record)
            moved_back = pair.arrangement.undo(values, theirs[pair.reference].shape)
            for_reference[pair.reference] = _restored(moved_back, slot.record, record)
        trials = {"reference": (theirs, self._step_subject(feeds[1], for_subject))}
        if self._step_reference:
            trials["subject"] = self._step_reference(feeds[0], for_reference), ours
        for inputs_from, sides in trials.items():
            for pair, lined_up, values in self._lined_up(*sides):
                if pair.subject.op != INPUT and not self._only_converts(pair.subject):
                    yield Alone(pair.subject, pair.reference_record, lined_up, values, inputs_from)

    def _lined_up(
        self, theirs: Mapping[Slot, Array], ours: Mapping[Slot, Array]
    ) -> Iterator[tuple[Pair, Array, Array]]:
        for slot, values in ours.items():
            if (pair := self._pairs.get(slot)) and pair.reference in theirs:
                lined_up = pair.arrangement.apply(theirs[pair.reference], values.shape)
                if lined_up is not None:
                    yield pair, lined_up, values

    def _only_converts(self, slot: Slot) -> bool:
        """The reference has no such node, so it is held against its own input."""
        if not slot.is_conversion or len(slot.reads) != 1:
            return False
        source = self._pairs.get(slot.reads[0])
        return source is not None and source.reference is self._pairs[slot].reference


def open_isolator(
    reference: Side, subject: Side, pairs: Mapping[Slot, Pair], is_lossy: bool
) -> Isolator | None:
    """None where own errors cannot be had, or would only repeat the accumulated ones."""
    inner = [slot for slot in pairs if slot.node is not None and subject.readers[slot]]
    if not isinstance(subject, TfliteSide) or not inner:
        return None
    is_native = not isinstance(subject, Interpreted)
    if is_native and not is_lossy:  # pytflite's kernels would hide what is being compared
        return None
    try:
        isolator = Isolator(reference, subject, pairs)
    except Error as error:
        log.info("no own errors, as pytflite cannot run both models: %s", error)
        return None
    if is_native:
        log.info("a native runtime cannot run a node alone, so own errors are pytflite's")
    return isolator


def _stepper(side: TfliteSide) -> Stepper:
    twin = side.interpreted()
    by_index = {slot.index: slot for slot in twin.slots if slot.subgraph == side.subgraph}
    twins = {slot: by_index[slot.index] for slot in side.slots if slot.subgraph == side.subgraph}

    def step(feed: Feed, patches: Mapping[Slot, Array]) -> dict[Slot, Array]:
        values = twin.run_patched(
            {twins[slot]: patches.get(slot, given) for slot, given in feed.items()},
            {twins[slot]: patch for slot, patch in patches.items() if slot in twins},
        )
        return {slot: values[other, 0] for slot, other in twins.items() if (other, 0) in values}

    return step


@np.errstate(all="ignore")
def _restored(values: Array, source: TensorRecord, target: TensorRecord) -> Array:
    """What one tensor stores, as the other would store it."""
    dtype = target.type.dtype
    if is_text(values) or dtype.hasobject or "c" in (values.dtype.kind, dtype.kind):
        return values.astype(object) if dtype.hasobject else values
    if source.is_stored_like(target):
        return values.astype(dtype)
    if target.quantization is None or not target.is_quantized:
        return real(source, values).astype(dtype)
    scale, zero_point = broadcastable(target.quantization, values.ndim)
    return quantize(real(source, values), scale, zero_point, dtype)

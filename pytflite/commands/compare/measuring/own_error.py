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
from pytflite.commands.compare.pairing.pairing import Pair
from pytflite.commands.compare.sides.side import INPUT, Feed, Side, SideTensor, Values, first_visits
from pytflite.commands.compare.sides.tflite_side import InterpretedSide, TfliteSide
from pytflite.errors import Error
from pytflite.format.records import TensorRecord
from pytflite.numerics.affine import broadcastable, quantize

log = logging.getLogger(__name__)

# Runs a side with some tensors replaced as soon as they exist. Returns what the nodes gave.
PatchedRun = Callable[[Feed, Mapping[SideTensor, Array]], dict[SideTensor, Array]]


@dataclass(frozen=True)
class NodeTrial:
    """What one node gave when it ran alone, and what it should have given."""

    tensor: SideTensor
    wanted_record: TensorRecord
    wanted: Array
    got: Array
    inputs_from: str  # "reference" or "subject"


class SingleNodeRunner:
    """Runs each paired node on the other side's inputs, all in one pass.

    In a subgraph that is called several times, that is the first call. The calling node answers
    for the others.
    """

    def __init__(
        self, reference: Side, subject: TfliteSide, pairs: Mapping[SideTensor, Pair]
    ) -> None:
        self._pairs = pairs
        self._run_subject = _patched_run(subject)
        self._run_reference = None
        is_alike = all(p.reference_record.is_stored_like(s.record) for s, p in pairs.items())
        if isinstance(reference, TfliteSide) and not is_alike:
            self._run_reference = _patched_run(reference)

    def run(self, feeds: tuple[Feed, Feed], wanted: Values, got: Values) -> Iterator[NodeTrial]:
        """`feeds`, `wanted` and `got` are those of the two sides' ordinary runs."""
        theirs, ours = first_visits(wanted), first_visits(got)
        for_subject, for_reference = {}, {}
        for pair, lined_up, values in self._lined_up(theirs, ours):
            tensor, record = pair.subject, pair.reference_record
            if self._only_converts(tensor):
                (source,) = tensor.reads
                yield NodeTrial(tensor, source.record, ours[source], values, "subject")
            else:
                for_subject[tensor] = _stored_as(lined_up, record, tensor.record)
            moved_back = pair.arrangement.undo(values, theirs[pair.reference].shape)
            for_reference[pair.reference] = _stored_as(moved_back, tensor.record, record)
        trials = {"reference": (theirs, self._run_subject(feeds[1], for_subject))}
        if self._run_reference:
            trials["subject"] = self._run_reference(feeds[0], for_reference), ours
        for inputs_from, sides in trials.items():
            for pair, lined_up, values in self._lined_up(*sides):
                if pair.subject.op != INPUT and not self._only_converts(pair.subject):
                    yield NodeTrial(
                        pair.subject, pair.reference_record, lined_up, values, inputs_from
                    )

    def _lined_up(
        self, theirs: Mapping[SideTensor, Array], ours: Mapping[SideTensor, Array]
    ) -> Iterator[tuple[Pair, Array, Array]]:
        for tensor, values in ours.items():
            if (pair := self._pairs.get(tensor)) and pair.reference in theirs:
                lined_up = pair.line_up(theirs[pair.reference], values.shape)
                if lined_up is not None:
                    yield pair, lined_up, values

    def _only_converts(self, tensor: SideTensor) -> bool:
        """The reference has no such node, so it is held against its own input."""
        if not tensor.is_conversion or len(tensor.reads) != 1:
            return False
        source = self._pairs.get(tensor.reads[0])
        return source is not None and source.reference is self._pairs[tensor].reference


def open_node_runner(
    reference: Side, subject: Side, pairs: Mapping[SideTensor, Pair], is_lossy: bool
) -> SingleNodeRunner | None:
    """None where own errors cannot be had, or would only repeat the accumulated ones."""
    inner = [tensor for tensor in pairs if tensor.node is not None and subject.readers[tensor]]
    if not isinstance(subject, TfliteSide) or not inner:
        return None
    is_native = not isinstance(subject, InterpretedSide)
    if is_native and not is_lossy:  # pytflite's kernels would hide what is being compared
        return None
    try:
        runner = SingleNodeRunner(reference, subject, pairs)
    except Error as error:
        log.info("no own errors, as pytflite cannot run both models: %s", error)
        return None
    if is_native:
        log.info("a native runtime cannot run a node alone, so own errors are pytflite's")
    return runner


def _patched_run(side: TfliteSide) -> PatchedRun:
    twin = side.interpreted()
    if side.is_stream:  # these runs must have a state of their own
        twin = twin.under(twin.profile)
        twin.is_stream = True
    by_place = {(tensor.subgraph, tensor.index): tensor for tensor in twin.tensors}
    twins = {tensor: by_place[tensor.subgraph, tensor.index] for tensor in side.tensors}

    def run(feed: Feed, patches: Mapping[SideTensor, Array]) -> dict[SideTensor, Array]:
        values = twin.run_patched(
            {twins[tensor]: patches.get(tensor, given) for tensor, given in feed.items()},
            {twins[tensor]: patch for tensor, patch in patches.items() if tensor in twins},
        )
        return {tensor: values[other, 0] for tensor, other in twins.items() if (other, 0) in values}

    return run


@np.errstate(all="ignore")
def _stored_as(values: Array, source: TensorRecord, target: TensorRecord) -> Array:
    """What one tensor stores, as the other would store it."""
    dtype = target.type.dtype
    if is_text(values) or dtype.hasobject or "c" in (values.dtype.kind, dtype.kind):
        return values.astype(object) if dtype.hasobject else values
    if source.is_stored_like(target):
        return values.astype(dtype, copy=False)
    if target.quantization is None or not target.is_quantized:
        return real(source, values).astype(dtype)
    scale, zero_point = broadcastable(target.quantization, values.ndim)
    return quantize(real(source, values), scale, zero_point, dtype)

"""Runs both sides on every sample, and adds up the errors."""

import logging
from collections.abc import Callable, Iterator, Mapping

from pytflite.commands.compare.feeding import Feeder, feed_for
from pytflite.commands.compare.measuring.excuses import find_excuses
from pytflite.commands.compare.measuring.own_error import SingleNodeRunner, open_node_runner
from pytflite.commands.compare.measuring.pair_measurement import PairMeasurement
from pytflite.commands.compare.measuring.ranges import RangeUse
from pytflite.commands.compare.measuring.thresholds import Thresholds
from pytflite.commands.compare.measuring.weights import is_hybrid
from pytflite.commands.compare.pairing.first_sample import FirstSample
from pytflite.commands.compare.pairing.pairing import Pair, pair_tensors
from pytflite.commands.compare.pairing.recordings import Gap, Recordings
from pytflite.commands.compare.records import Failure, Unpaired
from pytflite.commands.compare.sides.native_side import NativeFailure
from pytflite.commands.compare.sides.recorded_sides import ArraysSide
from pytflite.commands.compare.sides.side import INPUT, Feed, Side, SideTensor, Values
from pytflite.commands.compare.sides.tflite_side import InterpretedSide
from pytflite.errors import OperatorError

log = logging.getLogger(__name__)


class Measurement:
    """One entry point of two sides: `take` runs the samples, and fills `measured_pairs`.

    Tensors are paired once, on the first sample, unless `pairs` are given. A native runtime's
    failure ends the run early, and is kept in `failure`. `verdict.py` makes the result of it all.
    """

    def __init__(
        self,
        reference: Side,
        subject: Side,
        thresholds: Thresholds,
        pairs: Mapping[SideTensor, Pair] | None = None,
        is_charted: bool = False,
    ) -> None:
        self.reference, self.subject, self.thresholds = reference, subject, thresholds
        self.pairs = pairs or {}
        self.measured_pairs: dict[SideTensor, PairMeasurement] = {}  # by the subject's tensors
        self.gaps: dict[SideTensor, Gap] = {}  # by the recorded arrays that have no partner
        self.is_lossy = is_lossy(reference, subject)
        self.samples = 0
        self.is_made_up = False
        self.failure: Failure | None = None
        self._is_charted = is_charted
        self._node_runner: SingleNodeRunner | None = None
        self._seen: set[SideTensor] = set()

    def take(self, feeder: Feeder, progress: Callable[[int, int], None] | None = None) -> None:
        self.is_made_up = feeder.is_made_up
        for side in self.reference, self.subject:
            if isinstance(side, InterpretedSide):
                side.entry.graph.backend.invokes = len(feeder)
        for row, arrays in feeder:
            feeds = feed_for(self.reference, arrays), feed_for(self.subject, arrays)
            try:
                wanted = self.reference.run(feeds[0], row, feeder.rows)
                got = self.subject.run(feeds[1], row, feeder.rows)
            except NativeFailure as failure:
                role = self._role(failure.side)
                self.failure = Failure(role, row, failure.crashed, str(failure))
                return
            self.add_sample(feeds, self.reference.reconcile(wanted, got, row), got)
            del wanted, got  # or they would stay while the next sample's are made
            if progress:
                progress(row + 1, len(feeder))

    def add_sample(self, feeds: tuple[Feed, Feed], wanted: Values, got: Values) -> None:
        """Count in what the reference and the subject gave for those feeds."""
        if not self.samples:
            self._pair(FirstSample(self.reference, self.subject, wanted, got))
        self._seen.update(tensor for tensor, _ in (*wanted, *got))
        for time, ((tensor, visit), values) in enumerate(got.items()):
            if (pair := self.pairs.get(tensor)) and (pair.reference, visit) in wanted:
                if tensor not in self.measured_pairs:
                    self.measured_pairs[tensor] = self._start_measuring(pair)
                self.measured_pairs[tensor].add(wanted[pair.reference, visit], values, time)
        self._add_own(feeds, wanted, got)
        self.samples += 1

    def excuses(self) -> dict[SideTensor, str]:
        return find_excuses(self.subject, self.measured_pairs, self.thresholds, self.is_made_up)

    def passes(self) -> bool:
        excuses = self.excuses()
        gated = [node for tensor, node in self.measured_pairs.items() if tensor not in excuses]
        if self.failure or any(node.fault(self.thresholds.allow_rearranged) for node in gated):
            return False
        return not any(item.is_missing_output for item in self.unpaired())

    def unpaired(self) -> Iterator[Unpaired]:
        compared = {*self.measured_pairs, *(m.pair.reference for m in self.measured_pairs.values())}
        ends = {*self.reference.outputs.values(), *self.subject.outputs.values()}
        matched = {
            tensor
            for pair in self.pairs.values()
            if pair.reference in ends and pair.subject in ends
            for tensor in (pair.reference, pair.subject)
        }
        for side in (self.reference, self.subject):
            for tensor in side.tensors:
                is_missing = self.reference.is_model and tensor in ends and tensor not in matched
                is_left = tensor not in compared and tensor.op != INPUT
                if tensor in self._seen and (is_left or is_missing):
                    place = tensor.subgraph, tensor.node, tensor.op, tensor.name
                    is_missing = is_missing and not self.thresholds.ignores(tensor)
                    reason = gap.reason if (gap := self.gaps.get(tensor)) else None
                    yield Unpaired(self._role(side), *place, is_missing, reason)

    def _pair(self, sample: FirstSample) -> None:
        self.pairs = self.pairs or pair_tensors(sample)
        if isinstance(self.reference, ArraysSide):
            self.gaps = Recordings(sample).gaps({pair.reference for pair in self.pairs.values()})
        self._node_runner = open_node_runner(
            self.reference, self.subject, self.pairs, self.is_lossy
        )

    def _start_measuring(self, pair: Pair) -> PairMeasurement:
        tensor, rule = pair.subject, self.thresholds.rule(pair, self.is_lossy)
        output = self.subject.output_names.get(tensor)
        measured = PairMeasurement(pair, rule, output, self._is_charted)
        is_narrowed = tensor.record.is_quantized and not pair.is_of_like_integers
        if is_narrowed or any(is_hybrid(self.subject, r) for r in self.subject.readers[tensor]):
            measured.range_use = RangeUse(tensor.record)
        return measured

    def _add_own(self, feeds: tuple[Feed, Feed], wanted: Values, got: Values) -> None:
        if self._node_runner is None:
            return
        try:
            for trial in self._node_runner.run(feeds, wanted, got):
                if measured := self.measured_pairs.get(trial.tensor):
                    measured.add_own(trial)
        except OperatorError as error:
            log.info("no own errors, as a node cannot take the reference's values: %s", error)
            self._node_runner = None
            for measured in self.measured_pairs.values():
                measured.trials.clear()

    def _role(self, side: Side) -> str:
        return "reference" if side is self.reference else "subject"


def is_lossy(reference: Side, subject: Side) -> bool:
    """Whether the two sides as a whole differ in precision."""
    is_one_file = subject.digest is not None and reference.digest == subject.digest
    return reference.precision != subject.precision and not is_one_file

"""Runs both sides on every sample, and sums up. Memory holds one sample's tensors at a time."""

import logging
import math
from collections.abc import Callable, Iterator

from pytflite.commands.compare.feeding import Feeder, Feeds
from pytflite.commands.compare.measuring.own_error import SingleNodeRunner, open_node_runner
from pytflite.commands.compare.measuring.pair_measurement import PairMeasurement
from pytflite.commands.compare.measuring.thresholds import Thresholds
from pytflite.commands.compare.pairing.first_sample import FirstSample
from pytflite.commands.compare.pairing.pairing import Pair, pair_tensors
from pytflite.commands.compare.records import Comparison, Failure, Layer, Unpaired
from pytflite.commands.compare.sides.native_side import NativeFailure
from pytflite.commands.compare.sides.side import INPUT, Feed, Side, SideTensor, Values
from pytflite.errors import BadValueError, OperatorError

log = logging.getLogger(__name__)

_RANKED = 5


class Measurement:
    """One comparison in progress: `take` runs the samples, and `result` gives the verdict.

    Tensors are paired once, on the first sample. A native runtime's failure ends the run early, and
    becomes part of the result.
    """

    def __init__(
        self, reference: Side, subject: Side, thresholds: Thresholds, is_charted: bool
    ) -> None:
        self.reference, self.subject, self.thresholds = reference, subject, thresholds
        self.measured_pairs: dict[SideTensor, PairMeasurement] = {}
        self._is_charted = is_charted
        is_one_file = subject.digest is not None and reference.digest == subject.digest
        self._is_lossy = reference.precision != subject.precision and not is_one_file
        self._samples = 0
        self._failure: Failure | None = None
        self._pairs: dict[SideTensor, Pair] = {}
        self._node_runner: SingleNodeRunner | None = None
        self._seen: set[SideTensor] = set()

    def take(self, feeder: Feeder, progress: Callable[[int, int], None] | None) -> None:
        sides = self.reference, self.subject
        if self._is_lossy and feeder.is_made_up:
            log.info("a model is quantised for real samples, and made-up ones may saturate it")
        for row, arrays in feeder:
            feeds = _feed(self.reference, arrays), _feed(self.subject, arrays)
            try:
                wanted = self.reference.run(feeds[0], row, feeder.rows)
                got = self.subject.run(feeds[1], row, feeder.rows)
            except NativeFailure as failure:
                role = self._role(failure.side)
                self._failure = Failure(role, row, failure.crashed, str(failure))
                return
            if not self._samples:
                self._pairs = pair_tensors(FirstSample(*sides, wanted, got))
                self._node_runner = open_node_runner(*sides, self._pairs, self._is_lossy)
            self._add(wanted, got)
            self._add_own(feeds, wanted, got)
            self._samples += 1
            if progress:
                progress(row + 1, len(feeder))

    def _add(self, wanted: Values, got: Values) -> None:
        self._seen.update(tensor for tensor, _ in (*wanted, *got))
        for time, ((tensor, visit), values) in enumerate(got.items()):
            if (pair := self._pairs.get(tensor)) and (pair.reference, visit) in wanted:
                if tensor not in self.measured_pairs:
                    self.measured_pairs[tensor] = self._start_measuring(pair)
                self.measured_pairs[tensor].add(wanted[pair.reference, visit], values, time)

    def _start_measuring(self, pair: Pair) -> PairMeasurement:
        rule = self.thresholds.rule(pair.reference_record, pair.subject.record, self._is_lossy)
        output = next((name for name, t in self.subject.outputs.items() if t is pair.subject), None)
        return PairMeasurement(pair, rule, output, self._is_charted)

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

    def result(self) -> Comparison:
        measured = self.measured_pairs.values()
        has_only_inputs = all(m.pair.subject.op == INPUT and m.output is None for m in measured)
        if has_only_inputs and not self._failure:
            raise BadValueError(
                f"nothing could be paired: {self.reference.label} gives "
                f"{_ends(self.reference)}, and {self.subject.label} gives {_ends(self.subject)}"
            )
        shown = sorted(filter(_is_worth_a_row, measured), key=lambda m: m.first_seen)
        layers = {m: m.layer(self.thresholds.allow_rearranged) for m in shown}
        faulty = sorted((m for m in shown if layers[m].problem), key=_precedence)
        unpaired = [] if not self._samples else list(self._unpaired())
        is_whole = not self._failure and not any(item.is_missing_output for item in unpaired)
        return Comparison(
            reference=self.reference.label,
            subject=self.subject.label,
            samples=self._samples,
            gate="; ".join(dict.fromkeys(m.rule.text for m in shown)),
            passed=is_whole and not faulty,
            first_divergence=layers[faulty[0]] if faulty else None,
            failure=self._failure,
            layers=list(layers.values()),
            worst=_worst(list(layers.values())),
            unpaired=unpaired,
        )

    def _unpaired(self) -> Iterator[Unpaired]:
        compared = {*self.measured_pairs, *(m.pair.reference for m in self.measured_pairs.values())}
        ends = {*self.reference.outputs.values(), *self.subject.outputs.values()}
        matched = {
            tensor
            for pair in self._pairs.values()
            if pair.reference in ends and pair.subject in ends
            for tensor in (pair.reference, pair.subject)
        }
        for side in (self.reference, self.subject):
            for tensor in side.tensors:
                is_missing = self.reference.is_model and tensor in ends and tensor not in matched
                is_left = tensor not in compared and tensor.op != INPUT
                if tensor in self._seen and (is_left or is_missing):
                    place = tensor.subgraph, tensor.node, tensor.op, tensor.name
                    yield Unpaired(self._role(side), *place, is_missing)

    def _role(self, side: Side) -> str:
        return "reference" if side is self.reference else "subject"


def _feed(side: Side, feeds: Feeds) -> Feed:
    return {} if side.is_recorded else {tensor: feeds[tensor] for tensor in side.inputs.values()}


def _ends(side: Side) -> dict[str, list[int]]:
    return {name: list(tensor.record.shape) for name, tensor in side.outputs.items()}


def _is_worth_a_row(measured: PairMeasurement) -> bool:
    """An input that both sides got alike is not."""
    if measured.pair.subject.op != INPUT or measured.output is not None or measured.problem():
        return True
    return bool(measured.total.differing or measured.total.metrics().max_steps)


def _precedence(measured: PairMeasurement) -> tuple[bool, int]:
    """Wrong values come before right ones in the wrong place."""
    time = measured.first_seen if measured.first_fault is None else measured.first_fault
    return measured.problem() is None, time


def _worst(layers: list[Layer]) -> list[Layer]:
    has_own = any(layer.own_error for layer in layers)

    def sqnr(layer: Layer) -> float:
        metrics = layer.own_error if has_own and layer.op != INPUT else layer.error
        return math.inf if metrics is None or metrics.sqnr is None else metrics.sqnr

    return sorted((layer for layer in layers if sqnr(layer) < math.inf), key=sqnr)[:_RANKED]

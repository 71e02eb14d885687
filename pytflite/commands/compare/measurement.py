"""Runs both sides on every sample, and sums up. Memory holds one sample's tensors at a time."""

import logging
import math
from collections.abc import Callable, Iterator

from pytflite.commands.compare.feeding import Feeder, Feeds
from pytflite.commands.compare.first_sample import Glimpse
from pytflite.commands.compare.native_side import NativeFailure
from pytflite.commands.compare.own_error import Isolator, open_isolator
from pytflite.commands.compare.pair_measurement import Gauge
from pytflite.commands.compare.pairing import Pair, pair_tensors
from pytflite.commands.compare.records import Comparison, Failure, Layer, Unpaired
from pytflite.commands.compare.side import INPUT, Feed, Side, Slot, Values
from pytflite.commands.compare.thresholds import Gate
from pytflite.errors import BadValueError, OperatorError

log = logging.getLogger(__name__)

_RANKED = 5


class Measurement:
    """The running figures of each pair of tensors: `take` the samples, then ask for `result`."""

    def __init__(self, reference: Side, subject: Side, gate: Gate, is_charted: bool) -> None:
        self.reference, self.subject, self.gate = reference, subject, gate
        self.gauges: dict[Slot, Gauge] = {}
        self._is_charted = is_charted
        is_one_file = subject.digest is not None and reference.digest == subject.digest
        self._is_lossy = reference.precision != subject.precision and not is_one_file
        self._samples = 0
        self._failure: Failure | None = None
        self._pairs: dict[Slot, Pair] = {}
        self._isolator: Isolator | None = None
        self._seen: set[Slot] = set()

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
                self._pairs = pair_tensors(Glimpse(*sides, wanted, got))
                self._isolator = open_isolator(*sides, self._pairs, self._is_lossy)
            self._add(wanted, got)
            self._add_own(feeds, wanted, got)
            self._samples += 1
            if progress:
                progress(row + 1, len(feeder))

    def _add(self, wanted: Values, got: Values) -> None:
        self._seen.update(slot for slot, _ in (*wanted, *got))
        for time, ((slot, visit), values) in enumerate(got.items()):
            if (pair := self._pairs.get(slot)) and (pair.reference, visit) in wanted:
                if slot not in self.gauges:
                    rule = self.gate.rule(pair.reference_record, slot.record, self._is_lossy)
                    output = next((n for n, s in self.subject.outputs.items() if s is slot), None)
                    self.gauges[slot] = Gauge(pair, rule, output, self._is_charted)
                self.gauges[slot].add(wanted[pair.reference, visit], values, time)

    def _add_own(self, feeds: tuple[Feed, Feed], wanted: Values, got: Values) -> None:
        if self._isolator is None:
            return
        try:
            for alone in self._isolator.run(feeds, wanted, got):
                if gauge := self.gauges.get(alone.slot):
                    gauge.add_own(alone)
        except OperatorError as error:
            log.info("no own errors, as a node cannot take the reference's values: %s", error)
            self._isolator = None
            for gauge in self.gauges.values():
                gauge.trials.clear()

    def result(self) -> Comparison:
        if not self._failure and all(
            g.pair.subject.op == INPUT and g.output is None for g in self.gauges.values()
        ):
            raise BadValueError(
                f"nothing could be paired: {self.reference.label} gives "
                f"{_ends(self.reference)}, and {self.subject.label} gives {_ends(self.subject)}"
            )
        gauges = sorted(filter(_is_worth_a_row, self.gauges.values()), key=lambda g: g.first_seen)
        layers = {gauge: gauge.layer(self.gate.allow_rearranged) for gauge in gauges}
        faulty = sorted((gauge for gauge in gauges if layers[gauge].problem), key=_precedence)
        unpaired = [] if not self._samples else list(self._unpaired())
        is_whole = not self._failure and not any(item.is_missing_output for item in unpaired)
        return Comparison(
            reference=self.reference.label,
            subject=self.subject.label,
            samples=self._samples,
            gate="; ".join(dict.fromkeys(gauge.rule.text for gauge in gauges)),
            passed=is_whole and not faulty,
            first_divergence=layers[faulty[0]] if faulty else None,
            failure=self._failure,
            layers=list(layers.values()),
            worst=_worst(list(layers.values())),
            unpaired=unpaired,
        )

    def _unpaired(self) -> Iterator[Unpaired]:
        compared = self.gauges.keys() | {gauge.pair.reference for gauge in self.gauges.values()}
        ends = {*self.reference.outputs.values(), *self.subject.outputs.values()}
        matched = {
            slot
            for pair in self._pairs.values()
            if pair.reference in ends and pair.subject in ends
            for slot in (pair.reference, pair.subject)
        }
        for side in (self.reference, self.subject):
            for slot in side.slots:
                is_missing = self.reference.is_model and slot in ends and slot not in matched
                is_left = slot not in compared and slot.op != INPUT
                if slot in self._seen and (is_left or is_missing):
                    place = slot.subgraph, slot.node, slot.op, slot.name
                    yield Unpaired(self._role(side), *place, is_missing)

    def _role(self, side: Side) -> str:
        return "reference" if side is self.reference else "subject"


def _feed(side: Side, feeds: Feeds) -> Feed:
    return {} if side.is_recorded else {slot: feeds[slot] for slot in side.inputs.values()}


def _ends(side: Side) -> dict[str, list[int]]:
    return {name: list(slot.record.shape) for name, slot in side.outputs.items()}


def _is_worth_a_row(gauge: Gauge) -> bool:
    """An input that both sides got alike is not."""
    if gauge.pair.subject.op != INPUT or gauge.output is not None or gauge.problem():
        return True
    return bool(gauge.total.differing or gauge.total.metrics().max_steps)


def _precedence(gauge: Gauge) -> tuple[bool, int]:
    """Wrong values come before right ones in the wrong place."""
    time = gauge.first_seen if gauge.first_fault is None else gauge.first_fault
    return gauge.problem() is None, time


def _worst(layers: list[Layer]) -> list[Layer]:
    has_own = any(layer.own_error for layer in layers)

    def sqnr(layer: Layer) -> float:
        metrics = layer.own_error if has_own and layer.op != INPUT else layer.error
        return math.inf if metrics is None or metrics.sqnr is None else metrics.sqnr

    return sorted((layer for layer in layers if sqnr(layer) < math.inf), key=sqnr)[:_RANKED]

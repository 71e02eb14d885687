"""All that is measured of one pair of tensors, and the verdict on it."""

import math

import numpy as np

from pytflite.arrays import Array, Shape
from pytflite.commands.compare.measuring.histogram import Histogram
from pytflite.commands.compare.measuring.own_error import NodeTrial
from pytflite.commands.compare.measuring.thresholds import Rule
from pytflite.commands.compare.metrics import ErrorSums, is_text, real
from pytflite.commands.compare.pairing.pairing import Pair
from pytflite.commands.compare.records import Layer


class PairMeasurement:
    """One pair's accumulated error, own error and histograms, over all the samples so far.

    `layer` turns them into the pair's row of the result. `output` is its name as a model's output.
    """

    def __init__(self, pair: Pair, rule: Rule, output: str | None, is_charted: bool) -> None:
        self.pair, self.rule, self.output = pair, rule, output
        records = pair.reference_record, pair.subject.record
        self.total = ErrorSums(*records, rule.tolerance)
        self.trials: dict[str, ErrorSums] = {}  # of the node alone, by whose inputs it had
        self.shapes: tuple[Shape, Shape] = ((), ())
        self.is_misshapen = False
        # When, in any sample's run, it was first seen and first at fault. In a loop these differ.
        self.first_seen = 0
        self.first_fault: int | None = None
        self._is_new, self._is_charted = True, is_charted
        self.value_histogram = Histogram(2, self.total.step)
        self.error_histogram = Histogram(1, None)

    def add(self, wanted: Array, got: Array, time: int) -> None:
        lined_up = self.pair.arrangement.apply(wanted, got.shape)
        if self._is_new:
            self._is_new, self.first_seen, self.shapes = False, time, (wanted.shape, got.shape)
        before = self._faults()
        if lined_up is None:
            self.is_misshapen, self.shapes = True, (wanted.shape, got.shape)
        else:
            self.total.add(lined_up, got)
            self._chart(lined_up, got)
        if lined_up is None or self._faults() > before:
            self.first_fault = time if self.first_fault is None else min(self.first_fault, time)

    def add_own(self, trial: NodeTrial) -> None:
        if trial.inputs_from not in self.trials:
            self.trials[trial.inputs_from] = ErrorSums(trial.wanted_record, trial.tensor.record)
        self.trials[trial.inputs_from].add(trial.wanted, trial.got)

    @property
    def own(self) -> ErrorSums | None:
        """The trial that went best. One whose outputs were all zero shows nothing."""

        def merit(sums: ErrorSums) -> tuple[bool, float]:
            metrics = sums.metrics()
            return sums.has_signal, math.inf if metrics.sqnr is None else metrics.sqnr

        return max(self.trials.values(), key=merit, default=None)

    def problem(self) -> str | None:
        """What is wrong with its values, wherever they stand."""
        if self.is_misshapen:
            return "the shapes differ: {} in the reference, and {}".format(*map(list, self.shapes))
        if not (self.rule.prefers_own and self.own) or self.total.nans:
            return self.rule.problem(self.total)
        if own := self.rule.problem(self.own):
            return f"on its own, {own}"
        return None if self.output is None else self.rule.problem(self.total)

    def layer(self, allow_rearranged: bool) -> Layer:
        pair, tensor = self.pair, self.pair.subject
        rearranged = "; ".join(filter(None, (pair.permutation, pair.arrangement.text))) or None
        problem = self.problem()
        if rearranged and self.output is not None and not (problem or allow_rearranged):
            problem = f"it matches only when {rearranged}"
        return Layer(
            subgraph=tensor.subgraph,
            node=tensor.node,
            op=tensor.op,
            tensor=tensor.index,
            name=tensor.name,
            type=str(tensor.record.type),
            shape=self.shapes[1],
            output=self.output,
            reference_name=pair.reference.name,
            reference_shape=self.shapes[0],
            paired_by=pair.paired_by,
            rearranged=rearranged,
            problem=problem,
            error=None if self.is_misshapen else self.total.metrics(),
            own_error=self.own.metrics() if self.own else None,
        )

    def _faults(self) -> int:
        total = self.total
        return total.nans + (total.differing if self.rule.is_exact else total.outside)

    @np.errstate(all="ignore")
    def _chart(self, wanted: Array, got: Array) -> None:
        if self._is_charted and not (is_text(wanted) or is_text(got)):
            a, b = real(self.total.reference, wanted.real), real(self.total.subject, got.real)
            self.value_histogram.add(np.ravel(b), np.ravel(a))
            self.error_histogram.add(np.ravel(b - a))

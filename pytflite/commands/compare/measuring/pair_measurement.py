"""All that is measured of one pair of tensors, and the verdict on it."""

import numpy as np

from pytflite.arrays import Array, Shape
from pytflite.commands.compare.masks import mask_places
from pytflite.commands.compare.measuring.histogram import Histogram
from pytflite.commands.compare.measuring.own_error import NodeTrial
from pytflite.commands.compare.measuring.ranges import RangeUse
from pytflite.commands.compare.measuring.thresholds import FLOAT_NOISE, LEAST_SQNR, Rule
from pytflite.commands.compare.metrics import ErrorSums, is_text, real
from pytflite.commands.compare.pairing.pairing import Pair
from pytflite.commands.compare.records import Cause, Layer
from pytflite.commands.compare.sides.layer_names import index_in


class PairMeasurement:
    """One pair's accumulated error, own error and histograms, over all the samples so far.

    `layer` turns them into the pair's row of the result. `output` is its name as a model's output.
    """

    def __init__(
        self, pair: Pair, rule: Rule, output: str | None = None, is_charted: bool = False
    ) -> None:
        self.pair, self.rule, self.output = pair, rule, output
        records = pair.reference_record, pair.subject.record
        self.total = ErrorSums(*records, rule.tolerance)
        self.trials: dict[str, ErrorSums] = {}  # of the node alone, by whose inputs it had
        self.range_use: RangeUse | None = None  # set it to have that measured too
        self.shapes: tuple[Shape, Shape] = ((), ())
        self.is_misshapen = False
        self.unrecorded = 0  # values past the end of a reference that has only the first ones
        # When, in any sample's run, it was first seen and first at fault. In a loop these differ.
        self.first_seen = 0
        self.first_fault: int | None = None
        self._is_new, self._is_charted = True, is_charted
        self.value_histogram = Histogram(2, self.total.step)
        self.error_histogram = Histogram(1, None)

    def add(self, wanted: Array, got: Array, time: int = 0) -> None:
        if self._is_new:
            self._is_new, self.first_seen, self.shapes = False, time, (wanted.shape, got.shape)
        if self.pair.may_be_prefix and wanted.size < got.size:
            self.unrecorded += got.size - wanted.size
            self.range_use = None  # it needs whole channels
            wanted, got = wanted.ravel(), got.ravel()[: wanted.size]
        lined_up = self.pair.line_up(wanted, got.shape)
        before = self._faults()
        if lined_up is None:
            self.is_misshapen, self.shapes = True, (wanted.shape, got.shape)
        else:
            self.total.add(lined_up, got)
            self._chart(lined_up, got)
            if self.range_use and lined_up.dtype.kind in "fiu":
                self.range_use.add(real(self.total.reference, lined_up))
        if lined_up is None or self._faults() > before:
            self.first_fault = time if self.first_fault is None else min(self.first_fault, time)

    def add_own(self, trial: NodeTrial) -> None:
        if trial.inputs_from not in self.trials:
            records = trial.wanted_record, trial.tensor.record
            self.trials[trial.inputs_from] = ErrorSums(*records, self.rule.tolerance)
        self.trials[trial.inputs_from].add(trial.wanted, trial.got)

    @property
    def own(self) -> ErrorSums | None:
        """The trial that went best. One whose outputs were all zero shows nothing."""
        return max(self.trials.values(), key=lambda s: (s.has_signal, s.sqnr), default=None)

    @property
    def sqnr(self) -> float:
        return self.total.sqnr

    @property
    def own_sqnr(self) -> float:
        """Or the accumulated one, where that is all that is known."""
        return (self.own or self.total).sqnr

    def problem(self) -> str | None:
        """What is wrong with its values, wherever they stand."""
        if self.is_misshapen:
            return "the shapes differ: {} in the reference, and {}".format(*map(list, self.shapes))
        total = self.total
        if total.unmatched_masks and not total.nans:
            return (
                f"{total.unmatched_masks:,} of {total.values:,} values are an infinity or a mask "
                "in the reference, and not here"
            )
        return self.value_problem()

    def value_problem(self) -> str | None:
        """The same, for the values that are no masks."""
        if not (self.rule.prefers_own and self.own) or self.total.nans:
            return self.rule.problem(self.total)
        if own := self.rule.problem(self.own):
            return f"on its own, {own}"
        return None if self.output is None else self.rule.problem(self.total)

    def may_be_rounding(self) -> bool:
        """Whether it is a float that is only noise, or a float or an index that only inherits."""
        if self.rule.is_of_rounding and self.total.largest <= FLOAT_NOISE:
            return True
        is_index = self.rule.is_exact and not self.pair.subject.record.is_quantized
        return (self.rule.is_of_rounding or is_index) and self._passes_alone()

    def is_amplified_rounding(self) -> bool:
        """A hybrid layer turns a difference in the last bit into a whole quantisation step."""
        is_near = self.output is None or self.sqnr >= LEAST_SQNR
        return self.rule.is_of_rounding and self._is_plain() and is_near and self._passes_alone()

    def only_inherits(self) -> bool:
        """Whether all that is wrong is the quantisation error of the layers before it."""
        return self.rule.prefers_own and self._is_plain() and self._passes_alone()

    def _is_plain(self) -> bool:
        return not (self.is_misshapen or self.total.nans or self.total.unmatched_masks)

    def _passes_alone(self) -> bool:
        """Not known for a node in a loop, which is run alone in its first pass only."""
        own = self.own
        return own is not None and own.values == self.total.values and not self.rule.problem(own)

    @property
    def rearranged(self) -> str | None:
        return "; ".join(filter(None, (self.pair.permutation, self.pair.arrangement.text))) or None

    def fault(self, allow_rearranged: bool) -> str | None:
        """Its problem or, for an output, that its values stand in the wrong places."""
        is_misplaced = self.rearranged and self.output is not None and not allow_rearranged
        return self.problem() or (
            f"it matches only when {self.rearranged}" if is_misplaced else None
        )

    def layer(self, fault: str | None, excuse: str | None, causes: list[Cause]) -> Layer:
        pair, tensor = self.pair, self.pair.subject
        is_recorded_module = pair.reference.op == "array" and tensor.short_name != tensor.name
        is_better_named = is_recorded_module and pair.paired_by != "label"
        is_better_named &= index_in(pair.reference.name) is None
        return Layer(
            subgraph=tensor.subgraph,
            node=tensor.node,
            op=tensor.op,
            tensor=tensor.index,
            name=tensor.name,
            short_name=pair.reference.name if is_better_named else tensor.short_name,
            type=str(tensor.record.type),
            shape=self.shapes[1],
            output=self.output,
            reference_name=pair.reference.name,
            reference_shape=self.shapes[0],
            paired_by=pair.paired_by,
            rearranged=self.rearranged,
            problem=None if excuse else fault,
            excused=f"{fault}, but {excuse}" if fault and excuse else None,
            causes=causes,
            error=None if self.is_misshapen else self.total.metrics(),
            own_error=self.own.metrics() if self.own else None,
            unrecorded_values=self.unrecorded,
        )

    def _faults(self) -> int:
        total = self.total
        return (
            total.nans
            + total.unmatched_masks
            + (total.differing if self.rule.is_exact else total.outside)
        )

    @np.errstate(all="ignore")
    def _chart(self, wanted: Array, got: Array) -> None:
        if self._is_charted and not (is_text(wanted) or is_text(got)):
            a, b = real(self.total.reference, wanted.real), real(self.total.subject, got.real)
            if (masks := mask_places(a)) is not None:
                a, b = a[~masks], b[~masks]
            self.value_histogram.add(np.ravel(b), np.ravel(a))
            self.error_histogram.add(np.ravel(b - a))

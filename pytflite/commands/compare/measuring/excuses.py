"""Finds the differences that do not fail a comparison: those that cannot matter, or are ignored."""

from collections.abc import Mapping

from pytflite.commands.compare.measuring.pair_measurement import PairMeasurement
from pytflite.commands.compare.measuring.thresholds import LEAST_SQNR, Thresholds
from pytflite.commands.compare.sides.side import Side, SideTensor

Measured = Mapping[SideTensor, PairMeasurement]

_COLLAPSE = 6.0  # dB


def find_excuses(
    subject: Side, measured: Measured, thresholds: Thresholds, is_made_up: bool
) -> dict[SideTensor, str]:
    """Why each of these tensors passes, whatever is wrong with it."""
    excuses = {}
    shows_harm: dict[SideTensor, bool] = {}  # it, or what follows it, is wrong in a way that counts
    for tensor in reversed(subject.tensors):
        readers, node = subject.readers[tensor], measured.get(tensor)
        is_passed_on = not readers or any(shows_harm[reader] for reader in readers)
        if node is None:
            shows_harm[tensor] = is_passed_on
            continue
        if node.problem() is None:
            shows_harm[tensor] = _collapses(node, measured)
        elif subject.has_reduced_weights and node.is_amplified_rounding():
            excuses[tensor] = "it only inherits rounding, which quantised layers enlarge"
            shows_harm[tensor] = False
        elif node.only_inherits() and (excuse := _inherited(subject, node, is_made_up)):
            excuses[tensor], shows_harm[tensor] = excuse, True
        else:
            is_harmless = not is_passed_on and _may_be_harmless(node, readers)
            shows_harm[tensor] = not is_harmless
            if is_harmless:
                excuses[tensor] = "the nodes that follow discard the difference"
        if thresholds.ignores(tensor, node.pair.reference):
            excuses[tensor] = "it is ignored"
        elif thresholds.outputs_only and node.output is None:
            excuses[tensor] = "only the outputs are gated"
    return excuses


def _inherited(subject: Side, node: PairMeasurement, is_made_up: bool) -> str | None:
    """Why an output need not meet the gate with the error of the layers before it."""
    if node.output in subject.inputs:
        return "it is state that the next call reads back, so it is gated as an inner layer is"
    # A language model turns any rounding into another answer if its cache is noise. Where the
    # activations are integers, the errors of their ranges show only in the sum.
    if is_made_up and not subject.precision[0]:
        return "made-up inputs show only each layer's own error, and not how errors add up"
    return None


def _may_be_harmless(node: PairMeasurement, readers: list[SideTensor]) -> bool:
    """A node that computes wrongly never is, even if these samples hide that from the outputs."""
    if node.output is not None or node.is_misshapen:
        return False
    total = node.total
    if total.nans:  # a SELECT drops them, where an ARG_MAX would turn them into an answer
        return total.nans == total.shared_nans and all(reader.only_moves for reader in readers)
    return not total.erased_masks and (node.value_problem() is None or node.may_be_rounding())


def _collapses(node: PairMeasurement, measured: Measured) -> bool:
    """Whether it is far worse than its inputs seemed, as after a mask that has become too weak."""
    sources = [measured[source].sqnr for source in node.pair.subject.reads if source in measured]
    return node.sqnr < LEAST_SQNR and all(node.sqnr < sqnr - _COLLAPSE for sqnr in sources)

"""Says why a layer loses accuracy, where the measurements show it."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from pytflite.commands.compare.measuring.pair_measurement import PairMeasurement
from pytflite.commands.compare.measuring.ranges import RangeUse
from pytflite.commands.compare.measuring.thresholds import LEAST_SQNR
from pytflite.commands.compare.measuring.weights import is_hybrid, weights_of
from pytflite.commands.compare.metrics import decibels
from pytflite.commands.compare.records import Cause, Collapse
from pytflite.commands.compare.sides.side import Side, SideTensor
from pytflite.render.text import counted, number_text, share_text

Measured = Mapping[SideTensor, PairMeasurement]

POOR_SQNR = 30.0  # dB; a sound int8 layer has more
_SOUND_SQNR = 40.0
_DOMINANT = 4.0  # times the largest of the other channels
_MOST_DOMINANT, _FEWEST_CHANNELS, _FEWEST_ROWS = 4, 4, 8
_MAIN_SHARE = 6.0  # dB; a source of noise that is this near to the whole explains it
_REDUCTION = 8


def range_causes(measured: PairMeasurement) -> Iterator[Cause]:
    """What is wrong with the range of a quantised tensor. One that only moves values has none."""
    use, step = measured.range_use, measured.total.step
    if not use or not step or measured.own_sqnr == math.inf:
        return
    clipping = decibels(use.signal, use.clipping_noise)
    if clipping < min(POOR_SQNR, measured.own_sqnr + _MAIN_SHARE):
        low, high, lowest, highest = map(number_text, (*use.limits, use.lowest, use.highest))
        yield Cause(
            "clipping",
            f"its range of {low} to {high} clips {share_text(use.clipped / use.values, 1)} of the "
            f"values, which run from {lowest} to {highest}: it was calibrated on other samples",
        )
    if found := _dominant_channels(use):
        channels, text = found
        others = float(np.delete(use.energies, channels).mean()) / use.rows
        if (left := decibels(others, step**2 / 12)) < POOR_SQNR:
            yield Cause("channel", f"{text}, which leaves them about {left:.0f} dB", channels)


def node_causes(
    reference: Side, subject: Side, tensor: SideTensor, measured: Measured
) -> Iterator[Cause]:
    """What is wrong with the operands of a node that adds much error. It reads both weights."""
    node = measured[tensor]
    if cause := _weights_cause(reference, subject, node):
        yield cause
    source = measured.get(tensor.reads[0]) if tensor.reads else None
    use = source.range_use if source and is_hybrid(subject, tensor) else None
    if use and (found := _dominant_channels(use, fewest_rows=1)):
        channels, text = found
        yield Cause("channel", f"it quantises its input as it runs, and there {text}", channels)
    if node.total.unmatched_masks and tensor.record.is_quantized and (use := node.range_use):
        low, high = map(number_text, use.limits)
        yield Cause("mask", f"its range of {low} to {high} cannot hold the mask")
    if node.rule.prefers_own and node.problem() and all(map(_is_sound_alone, measured.values())):
        yield Cause("accumulated", "the errors of many layers add up, though none fails on its own")
    unpaired = [source for source in _ancestors(tensor, measured) if source not in measured]
    if skipped := {source.node for source in unpaired if source.node is not None and source.reads}:
        yield Cause(
            "unpaired",
            f"it also answers for {counted(len(skipped), 'node')} without a partner, from node "
            f"{min(skipped)} on",
        )


def find_collapse(subject: Side, measured: Measured) -> Collapse | None:
    """The node at which the accumulated SQNR falls furthest, of those that leave it too low."""
    falls = {}
    for tensor, node in measured.items():
        if tensor.subgraph != subject.subgraph or not tensor.reads or node.sqnr >= LEAST_SQNR:
            continue
        sources = [
            measured[source] for source in _ancestors(tensor, measured) if source in measured
        ]
        before = min((source.sqnr for source in sources), default=math.inf)
        # A slice or a mean may be small beside its input, so its SQNR says little of what follows.
        is_reduction = any(s.total.values > _REDUCTION * node.total.values for s in sources)
        if node.sqnr < before:
            is_aside = tensor.only_moves or (is_reduction and node.output is None)
            falls[tensor] = (not is_aside, min(before, _SOUND_SQNR) - max(node.sqnr, 0)), before
    if not falls:
        return None
    tensor = max(falls, key=lambda tensor: falls[tensor][0])
    assert tensor.node is not None
    return Collapse(
        tensor.subgraph, tensor.node, tensor.op, falls[tensor][1], measured[tensor].sqnr
    )


def _is_sound_alone(node: PairMeasurement) -> bool:
    is_plain = not (node.is_misshapen or node.total.nans or node.total.erased_masks)
    return is_plain and node.own_sqnr >= LEAST_SQNR


def _dominant_channels(
    use: RangeUse, fewest_rows: int = _FEWEST_ROWS
) -> tuple[tuple[int, ...], str] | None:
    """The few channels that are far larger than all others, and a phrase that says so."""
    if use.rows < fewest_rows or len(use.peaks) < _FEWEST_CHANNELS:
        return None
    order = np.argsort(-use.peaks)
    peaks = use.peaks[order]
    for count in range(min(_MOST_DOMINANT, len(peaks) // _FEWEST_CHANNELS), 0, -1):
        if peaks[count] > 0 and peaks[count - 1] >= _DOMINANT * peaks[count]:
            first, *more = channels = tuple(order[:count].tolist())
            text = f"channel {first} is {peaks[0] / peaks[count]:.0f} times the rest"
            return channels, text + f" (and {', '.join(map(str, more))} nearly so)" * bool(more)
    return None


@np.errstate(all="ignore")
def _weights_cause(reference: Side, subject: Side, node: PairMeasurement) -> Cause | None:
    wanted, got = weights_of(reference, node.pair.reference), weights_of(subject, node.pair.subject)
    if not (wanted and got) or wanted.record.shape != got.record.shape:
        return None
    if wanted.by_channel.shape != got.by_channel.shape:
        return None
    signals, noises = (
        np.einsum("ck,ck->c", rows, rows).astype(float)
        for rows in (wanted.by_channel, got.by_channel - wanted.by_channel)
    )
    sqnr = decibels(signals.sum(), noises.sum())
    # Rounding moves a weight by half a step at most.
    step = max(float(np.abs(weights.scales).max(initial=0)) for weights in (wanted, got))
    is_rounding = noises.sum() / got.by_channel.size <= (step / 2) ** 2
    if not is_rounding and sqnr < 2 * POOR_SQNR:
        return Cause("other_weights", f"its weights are not the reference's ({sqnr:.1f} dB)")
    shares = noises[signals > 0] / signals[signals > 0]
    typical = decibels(1, float(shares.mean()) if shares.size else 0)
    if typical >= min(POOR_SQNR, node.own_sqnr + _MAIN_SHARE):
        return None
    shared = ", as all share one scale" * (got.scales.size == 1 < len(got.by_channel))
    text = f"its {got.record.type} weights are too coarse: a channel keeps {typical:.1f} dB{shared}"
    return Cause("coarse_weights", text)


def _ancestors(tensor: SideTensor, measured: Measured) -> set[SideTensor]:
    """Back to the nearest that has a partner, along each path."""
    seen, pending = set(), list(tensor.reads)
    while pending:
        if (source := pending.pop()) not in seen:
            seen.add(source)
            pending += () if source in measured else source.reads
    return seen

"""Ranges measured again on the samples, inside the model and at its ends."""

from collections.abc import Iterable

from pytflite.commands.repair.forms import Form, Range, form_for
from pytflite.commands.repair.network import Network
from pytflite.commands.repair.plan import Change, Plan, Remedy
from pytflite.commands.repair.trials import Trials
from pytflite.format.enums import TensorType as T

_USUAL_SAMPLES = 0.9  # a range that leaves out the rest ignores a few freak values
_CLIPPED = 0.02  # of a range's width
_TOO_COARSE = 1.5  # times the scale that would do
_TOO_COARSE_INT16 = 8
_LEAST_GAIN_AT_AN_END = 2.0  # dB: programs that use the model may have to change


def inner_ranges(trials: Trials) -> list[Change]:
    """Alternatives: ranges that hold every sample, and ones that hold most."""
    network, changes = trials.network, []
    for share in (1, _USUAL_SAMPLES):
        ranges = {
            value: seen.expected() if share == 1 else seen.range(share)
            for value, seen in trials.observed.items()
            if any(_is_unfit(network.form(i), seen.range(share)) for i in _inner(network, value))
        }
        if ranges:
            layers = {network.writer.get(value) or network.readers[value][0] for value in ranges}
            changes.append(Change("ranges", layers, Plan(ranges=ranges)))
    return changes


def _inner(network: Network, value: int) -> list[int]:
    """The tensors that hold a value, less the ends and those whose parameters are prescribed."""
    layer = network.writer.get(value)
    if layer and (layer.type is None or network.constraints(layer, layer.type).fixed_parameters):
        return []
    if not (layer or network.readers[value]):
        return []
    return [i for i in network.holders[value] if i not in (*network.inputs, *network.outputs)]


def input_scales(trials: Trials) -> list[Change]:
    return _end_scales(trials, "input-scale", trials.network.inputs)


def output_scales(trials: Trials) -> list[Change]:
    return _end_scales(trials, "output-scale", trials.network.outputs)


def _end_scales(trials: Trials, remedy: Remedy, indices: Iterable[int]) -> list[Change]:
    network, ends = trials.network, {}
    for index in indices:
        form, seen = network.form(index), trials.observed[network.value_of[index]]
        if _is_unfit(form, seen.range()) and not _may_be_fed_back(network, index):
            ends[index] = form_for(seen.expected(), form.type)
    return [Change(remedy, (), Plan(ends=ends), _LEAST_GAIN_AT_AN_END)] if ends else []


def _may_be_fed_back(network: Network, index: int) -> bool:
    """A program hands state from an output to an input as it is, so the two must stay alike."""
    model = network.model
    record, is_input = network.tensors[index], index in network.inputs
    entries = {0, *(signature.subgraph for signature in model.signatures)}
    return any(
        graph.tensors[other].shape == record.shape and graph.tensors[other].is_stored_like(record)
        for graph in map(model.subgraph, entries)
        for other in (graph.outputs if is_input else graph.inputs)
    )


def _is_unfit(form: Form, seen: Range) -> bool:
    """Whether it clips the range, or wastes steps on values that never come."""
    better = form_for(seen, form.type).affine
    if form.affine is None or better is None or not seen.width:
        return False
    beyond = max(form.range.low - seen.low, seen.high - form.range.high)
    allowed = _TOO_COARSE_INT16 if form.type is T.INT16 else _TOO_COARSE
    return beyond > _CLIPPED * seen.width or form.affine.scale > allowed * better.scale

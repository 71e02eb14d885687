"""Repairs one entry point, stage by stage."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pytflite.commands.repair.judging import judge
from pytflite.commands.repair.network import Network
from pytflite.commands.repair.originals import different_networks
from pytflite.commands.repair.plan import Plan
from pytflite.commands.repair.records import SignatureRepair
from pytflite.commands.repair.remedies.concatenation import find_joins, is_cramped, scored_parts
from pytflite.commands.repair.remedies.precision import Aim
from pytflite.commands.repair.samples import FEWEST, Example
from pytflite.commands.repair.scoring import score
from pytflite.commands.repair.search import search
from pytflite.commands.repair.trials import Trials
from pytflite.format.entry_points import find_entry_point
from pytflite.format.records import Model
from pytflite.format.topology import called_subgraphs

# The float twin's least SQNR in dB, and the same if some of its constants are rounded.
_SAME_NETWORK, _SAME_BUT_ROUNDED = 30.0, 15.0


def repair_signature(
    trials: Trials, held_out: Sequence[Example], aim: Aim
) -> tuple[Model, SignatureRepair]:
    network = trials.network
    point, joins = find_entry_point(network.model, trials.options.signature), find_joins(trials)
    trials.parts = list(scored_parts(trials, point, joins))
    notes = list(_what_must_stay(network))
    if not notes:
        _require_same_results(trials)
    model, result = judge(trials, point, search(trials, joins, aim), held_out)
    names = {index: name for name, index in point.outputs.items()}
    notes += [
        f"The output {names[join.output]!r} joins values of very different sizes in 8 bits, which "
        "cannot hold both. Convert with float outputs, or with an output for each."
        for join in joins
        if is_cramped(network, join) and join.output in names
    ]
    return model, replace(result, notes=[*result.notes, *notes])


def _require_same_results(trials: Trials) -> None:
    twin, _ = trials.twin(Plan())
    runs = ((example.wanted, twin.run(example.inputs)) for example in trials.examples[:FEWEST])
    least = _SAME_NETWORK if trials.network.has_all_originals else _SAME_BUT_ROUNDED
    if (sqnr := score(trials.parts, runs).worst) < least:
        raise different_networks(
            "even in float, and with the float model's weights, the quantised model's graph gives "
            f"other outputs (an SQNR of {sqnr:.1f} dB). `pytflite compare` shows where they part"
        )


def _what_must_stay(network: Network) -> Iterator[str]:
    """Quantised nodes that are beyond the remedies, and so are not in float in the twin either."""
    model, kept = network.model, []
    for layer in network.layers.values():
        operator = layer.operator
        tensors = [network.tensors[i] for i in (*operator.inputs, *operator.outputs) if i >= 0]
        tensors += [
            t for i in called_subgraphs(model, [operator]) for t in model.subgraphs[i].tensors
        ]
        if layer.type is None and any(t.is_quantized or t.block_quantization for t in tensors):
            kept.append(layer)
    if kept:
        ops = ", ".join(dict.fromkeys(layer.operator.op for layer in kept))
        yield f"These quantised nodes cannot be changed, and their error is not attributed: {ops}."

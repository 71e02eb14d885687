"""Opens both models at one entry point, pairs them, and gathers the examples."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice

from pytflite.commands.compare.pairing.first_sample import FirstSample
from pytflite.commands.compare.pairing.pairing import Pair, pair_tensors
from pytflite.commands.compare.sides.side import SideTensor
from pytflite.commands.compare.sides.tflite_side import InterpretedSide
from pytflite.commands.repair.forms import form_of
from pytflite.commands.repair.network import Network
from pytflite.commands.repair.originals import adopt_originals, different_networks
from pytflite.commands.repair.samples import FEWEST, Example, Feeds, distinct_feeds
from pytflite.errors import labelling_errors
from pytflite.inputs.ports import pair_inputs
from pytflite.inputs.request import Inputs
from pytflite.numerics.affine import real_units
from pytflite.render.text import shape_text
from pytflite.runtime.entry import Entry
from pytflite.runtime.options import RunOptions

_MOST_BYTES = 2**30  # of all examples

Pairs = Mapping[SideTensor, Pair]


def open_side(label: str, content: bytes, options: RunOptions) -> InterpretedSide:
    with labelling_errors(label):
        entry = Entry.open(content, replace(options, invokes=1))
        return InterpretedSide(label, None, content, entry)


def require_like_ends(reference: InterpretedSide, subject: InterpretedSide) -> None:
    def shapes(ends: Mapping[str, SideTensor]) -> str:
        return ", ".join(sorted(shape_text(end.record.shape) for end in ends.values()))

    theirs, ours = shapes(reference.inputs), shapes(subject.inputs)
    if theirs != ours:
        raise different_networks(f"one takes {theirs or 'nothing'}, and the other {ours}")


def network_and_examples(
    reference: InterpretedSide,
    subject: InterpretedSide,
    given: Sequence[Inputs],
    most: int,
) -> tuple[Network, list[Example]]:
    feeds = distinct_feeds(reference, subject, given)
    first = next(feeds)
    wanted, got = (
        side.run({end: first[end] for end in side.inputs.values()}, 0, 1)
        for side in (reference, subject)
    )
    pairs = pair_tensors(FirstSample(reference, subject, wanted, got))
    for name, end in subject.outputs.items():
        pair = pairs.get(end)
        if pair is None or pair.line_up(wanted[pair.reference, 0], got[end, 0].shape) is None:
            raise different_networks(f"the float model has no output like {name!r}")
        if pair.reference not in reference.outputs.values():
            raise different_networks(f"the output {name!r} is inside the float model")
    network = Network(subject.model, subject.subgraph)
    adopt_originals(network, reference, pairs)
    reference.entry.graph.backend.invokes = most
    examples = _examples(reference, subject, pairs, chain([first], feeds))
    example = next(examples)
    size = sum(values.nbytes for values in (*example.inputs, *example.wanted))
    count = max(min(most, _MOST_BYTES // max(size, 1)), FEWEST)
    return network, [example, *islice(examples, count - 1)]


def _examples(
    reference: InterpretedSide, subject: InterpretedSide, pairs: Pairs, feeds: Iterator[Feeds]
) -> Iterator[Example]:
    partners = pair_inputs(reference.inputs, subject.inputs)
    names = {end: name for name, end in reference.outputs.items()}
    shapes = [tensor.shape for tensor in subject.entry.outputs.values()]
    for feed in feeds:
        with labelling_errors(reference.label):
            reference.entry.graph.restart()
            outputs = reference.entry.run({name: feed[e] for name, e in reference.inputs.items()})
        # Real values come from the float model's input, which neither rounds nor clips them.
        sources = [partners[e] if form_of(e.record) else e for e in subject.inputs.values()]
        wanted = []
        for end, shape in zip(subject.outputs.values(), shapes, strict=True):
            pair = pairs[end]
            values = real_units(pair.reference.record, outputs[names[pair.reference]])
            arranged = pair.line_up(values, shape)
            wanted.append(values if arranged is None else arranged)
        yield Example([real_units(end.record, feed[end]) for end in sources], wanted)

"""Loads the samples, and holds some out of the search."""

import hashlib
import logging
import pickle
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from pytflite.arrays import Array
from pytflite.commands.compare.sides.side import Side, SideTensor
from pytflite.errors import BadValueError
from pytflite.inputs.input_array import require_settled
from pytflite.inputs.load import load_sample, state_conversions
from pytflite.inputs.ports import ports_of
from pytflite.inputs.request import Inputs
from pytflite.inputs.samples import list_samples
from pytflite.runtime.tensor import Tensor

log = logging.getLogger(__name__)

FEWEST = 8
_FEWEST_HELD_OUT = 4

Feeds = dict[SideTensor, Array]  # for the inputs of both models


class UnfitSamples(BadValueError):
    """The samples are not for this signature's inputs, though they may be for another's."""


class Example(NamedTuple):
    """One sample in real values, in the order of the quantised model's inputs and outputs."""

    inputs: list[Array]
    wanted: list[Array]  # the float model's outputs


def distinct_feeds(reference: Side, subject: Side, given: Sequence[Inputs]) -> Iterator[Feeds]:
    """In a shuffled order, the same each time, so that any first few stand for a sorted folder."""
    feeds = _feeds(reference, subject, given)
    try:
        first = list(islice(feeds, FEWEST))
    except BadValueError as error:
        raise UnfitSamples(*error.args) from None
    if len(first) < FEWEST:
        raise UnfitSamples(
            f"there are too few samples to tell whether a change helps: {len(first)} different, "
            f"where at least {FEWEST} are needed and a hundred are better"
        )
    return chain(first, feeds)


def _feeds(reference: Side, subject: Side, given: Sequence[Inputs]) -> Iterator[Feeds]:
    sides = subject, reference
    targets = {end: Tensor(end.index, end.record) for side in sides for end in side.inputs.values()}
    ports = ports_of(*({name: targets[end] for name, end in s.inputs.items()} for s in sides))
    samples = [sample for inputs in given for sample in list_samples(inputs, ports)]
    if any(len(sample.sources) < len(ports) for sample in samples):
        raise BadValueError("made-up values would give wrong ranges: give every input real samples")
    originals, seen = {targets[end] for end in reference.inputs.values()}, set[bytes]()
    for row in np.random.default_rng(0).permutation(len(samples)):
        try:
            loaded = load_sample(samples[row], ports)
        except BadValueError as error:
            if not samples[row].is_from_folder:
                raise
            log.warning("left out a sample: %s", error)
            continue
        # Numbers that overflow the quantised input may show that its scale is the fault.
        require_settled(a for tensor, a in loaded.items() if a.medium or tensor in originals)
        if not seen:
            state_conversions(loaded, ports)
        feeds = {end: loaded[tensor].values for end, tensor in targets.items()}
        digest = hashlib.sha256(pickle.dumps([values.copy() for values in feeds.values()])).digest()
        if digest not in seen:  # a copy that is held out would not be unseen
            seen.add(digest)
            yield feeds


def split(examples: list[Example]) -> tuple[list[Example], list[Example]]:
    """Those for the search, and the third that is held out."""
    held_out = max(len(examples) // 3, _FEWEST_HELD_OUT)
    return examples[:-held_out], examples[-held_out:]

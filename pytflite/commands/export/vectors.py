"""Test vectors: inputs, and the outputs that a target must give for them."""

import logging
import math
from dataclasses import dataclass, replace

from pytflite.arrays import Array
from pytflite.errors import BadValueError
from pytflite.inputs.load import load_sample, state_conversions
from pytflite.inputs.ports import ports_of
from pytflite.inputs.request import Inputs
from pytflite.inputs.samples import list_samples
from pytflite.runtime.entry import Entry
from pytflite.runtime.tensor import Tensor

log = logging.getLogger(__name__)

_MOST_BY_DEFAULT = 8  # each one takes flash


@dataclass(frozen=True)
class Vector:
    """One invoke. Arrays are in the order of the subgraph's inputs and outputs, as in Micro."""

    inputs: list[Array]
    outputs: list[Array] | None  # None if a CIRCULAR_BUFFER stops the invoke


def make_vectors(entry: Entry, inputs: Inputs, count: int | None) -> list[Vector]:
    """Consecutive invokes, so state carries over. Where no input is given, all are made up."""
    if not (inputs.sources or inputs.named):
        inputs = replace(inputs, random=True)
    ports, subgraph = ports_of(entry.inputs), entry.subgraph
    samples = list_samples(inputs, ports, made_up=count or 1)
    if count is None and len(samples) > _MOST_BY_DEFAULT:
        log.info("taking %d of the %d samples (--vectors chooses)", _MOST_BY_DEFAULT, len(samples))
    vectors: list[Vector] = []
    for sample in samples[: count or _MOST_BY_DEFAULT]:
        loaded = load_sample(sample, ports)
        if not vectors:
            state_conversions(loaded, ports)
        entry.feed_tensors({tensor: array.values for tensor, array in loaded.items()})
        given = [_as_stored(tensor) for tensor in subgraph.inputs]
        made = [_as_stored(tensor) for tensor in subgraph.outputs] if subgraph.invoke() else None
        vectors.append(Vector(given, made))
    return vectors


def _as_stored(tensor: Tensor) -> Array:
    if tensor.size != math.prod(stored := tensor.record.shape):
        raise BadValueError(
            f"{tensor.name!r} would have the shape {list(tensor.shape)}, "
            f"and TFLite Micro holds it at {list(stored)}"
        )
    return tensor.data.copy()

"""The same real inputs for both sides, one sample after another."""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from pytflite.arrays import Array
from pytflite.commands.compare.names import pair_inputs
from pytflite.commands.compare.recorded_sides import Arrays, Traced
from pytflite.commands.compare.sample_list import (
    FolderFile,
    Item,
    Port,
    Sources,
    find_inputs,
    layout_change,
    list_samples,
)
from pytflite.commands.compare.side import INPUT, Side, Slot, is_stored_alike
from pytflite.errors import BadValueError
from pytflite.inputs import load
from pytflite.inputs.input_array import InputArray
from pytflite.inputs.request import Inputs
from pytflite.numerics.affine import real_units
from pytflite.runtime.tensor import Tensor

log = logging.getLogger(__name__)

Feeds = dict[Slot, Array]


class Feeder:
    """Each input is read for one side, and converted from there for the other.

    Read for each side apart, an image could be scaled in two ways, and random values would differ.
    """

    def __init__(
        self, reference: Side, subject: Side, given: Sequence[Inputs], count: int | None
    ) -> None:
        self._ports = _ports(reference, subject)
        is_given = any(inputs.sources or inputs.named for inputs in given)
        recorded: Sources = {}
        if reference.is_recorded and subject.is_recorded:
            if is_given:
                raise BadValueError("both sides are recorded, so they take no inputs")
            count = None
        elif not is_given:
            recorded = self._recorded_inputs(reference, subject, given[0].random)
            recorded = recorded or self._recorded_inputs(subject, reference, given[0].random)
        self._samples: list[tuple[Inputs, Sources]] = []
        for inputs in given:
            found = list_samples(inputs, recorded, self._ports)
            is_made_up = len(found[0]) < len(self._ports)
            if count and is_made_up and len(found) == len(given) == 1:
                found *= count
            self._samples += [
                (replace(inputs, seed=inputs.seed + k), sources) for k, sources in enumerate(found)
            ]
        self.is_made_up = any(len(sources) < len(self._ports) for _, sources in self._samples)
        self.rows = len(self._samples)
        self._samples = self._samples[:count]

    def __len__(self) -> int:
        return len(self._samples)

    def __iter__(self) -> Iterator[tuple[int, Feeds]]:
        """Each readable sample's number, and the values of both sides' inputs."""
        fed, unreadable = 0, []
        for row, (reading, sources) in enumerate(self._samples):
            try:
                with _stating_conversions(not fed):
                    feeds = self._load(reading, sources)
            except BadValueError as error:
                if not any(isinstance(source, FolderFile) for source in sources.values()):
                    raise
                unreadable.append(error)
                log.warning("left out a sample: %s", error)
                continue
            fed += 1
            yield row, feeds
        if not fed:
            raise unreadable[0]

    def _recorded_inputs(self, side: Side, other: Side, is_random: bool) -> Sources:
        found = {}
        if isinstance(side, Traced):
            stored = side.given_inputs()
            for port in self._ports:
                if port.recorded in stored:
                    values = _handed_on(stored[port.recorded], port.recorded, port.slots[0])
                    found[port.name] = InputArray(f"the input in {side.label!r}", values)
        elif isinstance(side, Arrays):
            results = {*other.outputs, *(slot.name for slot in other.slots if slot.op != INPUT)}
            unclaimed = {key: array for key, array in side.arrays.items() if key not in results}
            spare = int(len(unclaimed) == len(side.arrays))  # one must be left to compare
            keys = find_inputs(unclaimed, self._ports, by_shape=not is_random, spare=spare)
            side.set_aside(list(keys.values()))
            for name, key in keys.items():
                log.info("the input %r is %r in %r", name, key, side.label)
                found[name] = InputArray(f"{key!r} in {side.label!r}", side.arrays[key])
        return found

    def _load(self, reading: Inputs, sources: Sources) -> Feeds:
        leads = {port.name: _lead(port, sources.get(port.name), reading) for port in self._ports}
        feeds = _fitted(reading, sources, leads)
        for port in self._ports:
            lead = leads[port.name]
            for slot in port.slots:
                if slot is not lead:
                    sample = InputArray(
                        "the other side's input", _handed_on(feeds[lead], lead, slot)
                    )
                    feeds |= _fitted(Inputs(), {port.name: sample}, {port.name: slot})
        return feeds


def _ports(reference: Side, subject: Side) -> list[Port]:
    partners = pair_inputs(reference, subject)
    ends = [
        [(side, slot) for side, slot in ((reference, partners.get(own)), (subject, own)) if slot]
        for own in dict.fromkeys(subject.inputs.values())
    ]
    lone = [slot for slot in reference.inputs.values() if slot not in partners.values()]
    ends += [[(reference, slot)] for slot in dict.fromkeys(lone)]
    ports = []
    for end in ends:
        running = [(side, slot) for side, slot in reversed(end) if not side.is_recorded]
        aliases = [n for side, slot in running for n, s in side.inputs.items() if s is slot]
        if running:
            names = (*aliases, *(slot.name for _, slot in running))
            recorded = next((slot for side, slot in end if side.is_recorded), None)
            ports.append(Port(names, tuple(slot for _, slot in reversed(running)), recorded))
    is_shared = all(len(port.slots) == 2 for port in ports)
    if not (is_shared or reference.is_recorded or subject.is_recorded):
        raise BadValueError(
            f"the sides take different inputs: {list(reference.inputs)} for {reference.label}, "
            f"and {list(subject.inputs)} for {subject.label}"
        )
    return ports


def _lead(port: Port, item: Item | None, reading: Inputs) -> Slot:
    """Real values go to a float input as they are. Pixels, integers and random values go to a
    quantised one, whose scale says what they stand for. A file goes first to an input whose
    metadata says how to convert it."""
    dtype = item.values.dtype if isinstance(item, InputArray) else np.dtype(object)
    is_normalized = reading.mean is not None or reading.std is not None
    is_real = item is not None and (is_normalized or dtype.kind == "f")
    is_file = item is not None and not isinstance(item, InputArray)

    def fitness(slot: Slot) -> tuple[bool, bool, bool, int]:
        record, card = slot.record, slot.record.card
        is_scaled = bool(card.mean or card.std) and not (is_normalized or reading.raw)
        return (
            is_file and (is_scaled or card.sample_rate is not None),
            record.is_quantized != is_real,
            record.type.dtype == dtype,
            math.prod(record.shape),  # an open axis is stored as 1, so the larger shape says more
        )

    return max(port.slots, key=fitness)


def _handed_on(values: Array, source: Slot, target: Slot) -> Array:
    """One input's values, in a form that the other reads as the same real ones."""
    if is_stored_alike(source.record, target.record):
        return values
    real = real_units(source.record, values)
    return real.astype(np.float32) if target.record.is_quantized else real


def _fitted(reading: Inputs, sources: Sources, slots: Mapping[str, Slot]) -> Feeds:
    tensors = {name: Tensor(slot.index, slot.record) for name, slot in slots.items()}
    for tensor in tensors.values():
        tensor.validate()
    # A InputArray passes for a source, and keeps its file's name in notes and errors.
    named: dict[str, Any] = {name: _laid_out(item, slots[name]) for name, item in sources.items()}
    arrays = load.load_inputs(replace(reading, sources=(), named=named), tensors)
    return {slots[name]: values for name, values in arrays.items()}


def _laid_out(item: Item, slot: Slot) -> Item:
    if not isinstance(item, InputArray):
        return item
    sample = replace(item, conversions=[*item.conversions])  # it may serve again, unchanged
    if axes := layout_change(item.values.shape, slot.record):
        sample.convert(item.values.transpose(axes), f"transposed by the axes {list(axes)}")
    return sample


@contextmanager
def _stating_conversions(is_wanted: bool) -> Iterator[None]:
    """Only the first sample's are stated, as there may be thousands."""

    def passes(record: logging.LogRecord) -> bool:
        return is_wanted

    load.log.addFilter(passes)
    try:
        yield
    finally:
        load.log.removeFilter(passes)

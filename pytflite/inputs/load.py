"""Loads a sample: an array for each input, in that input's shape and type."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from pytflite.arrays import Array
from pytflite.errors import BadValueError
from pytflite.inputs.fit import fit
from pytflite.inputs.input_array import InputArray, require_settled
from pytflite.inputs.ports import Port, ports_of
from pytflite.inputs.random import random_array
from pytflite.inputs.request import Inputs
from pytflite.inputs.samples import Sample, one_sample
from pytflite.inputs.sources import read_if_array, read_source
from pytflite.inputs.two_models import handed_on, is_read_apart, leading_tensor
from pytflite.runtime.tensor import Tensor

log = logging.getLogger(__name__)

Loaded = dict[Tensor, InputArray]


def load_inputs(inputs: Inputs, tensors: Mapping[str, Tensor]) -> dict[str, Array]:
    """One sample for one model: an array for each of `tensors`, by the same names.

    It is for commands that look inside a model, so a guess is stated, and does not stop them.
    """
    ports = ports_of(tensors)
    loaded = load_sample(one_sample(inputs, ports), ports)
    state_conversions(loaded, ports)
    return {name: loaded[tensor].values for name, tensor in tensors.items()}


def load_settled(
    inputs: Inputs, tensors: Mapping[str, Tensor], hop: int | None = None
) -> dict[str, InputArray]:
    """The same without any guess. With `hop`, a sound becomes a series of windows."""
    ports = ports_of(tensors)
    loaded = load_sample(one_sample(inputs, ports), ports, hop=hop)
    require_settled(loaded.values())
    state_conversions(loaded, ports)
    return {name: loaded[tensor] for name, tensor in tensors.items()}


def windows_of(arrays: Mapping[str, InputArray]) -> list[dict[str, Array]]:
    """The values for each window of a series. Other inputs are the same for all."""
    counts = {len(array.values) for array in arrays.values() if array.is_series}
    if not counts:
        raise BadValueError("--hop steps through sound, and no input is a sound file")
    if len(counts) > 1:
        raise BadValueError(f"the sounds have different numbers of windows: {sorted(counts)}")
    return [
        {name: a.values[window] if a.is_series else a.values for name, a in arrays.items()}
        for window in range(counts.pop())
    ]


def load_sample(
    sample: Sample, ports: Sequence[Port], *, hop: int | None = None, may_differ: bool = False
) -> Loaded:
    """An array for each tensor of each port. Nothing is logged: see `state_conversions`.

    Two models get the same real values, unless they `may_differ` as networks and each shows what
    it takes. With `hop`, a sound becomes a series of windows.
    """
    reading = sample.reading
    read: Loaded = {}
    made_up: Loaded = {}
    leads: dict[Tensor, Tensor] = {}
    for position, port in enumerate(ports):
        is_given = port.name in sample.sources
        source = read_if_array(sample.sources[port.name], port) if is_given else None
        lead = leading_tensor(port, source, reading)
        is_apart = may_differ and is_read_apart(port, source, reading)
        for tensor in port.tensors:
            if tensor is not lead and not is_apart:
                leads[tensor] = lead
            elif source is None:
                rng = np.random.default_rng([reading.seed, position])
                made_up[tensor] = random_array(tensor, rng)
            else:
                read[tensor] = read_source(source, tensor, reading, hop)
    # Beside an image or a sound, an array is state or a setting, to which no scaling applies.
    has_medium = any(array.medium for array in read.values())
    for tensor, array in read.items():
        is_setting = has_medium and not array.medium
        fit(array, tensor, replace(reading, mean=None, std=None) if is_setting else reading)
        if is_setting and reading.normalizes:  # no option could settle it
            array.doubt = None
    loaded = read | made_up
    for tensor, lead in leads.items():
        array = handed_on(
            loaded[lead].values, lead.record, tensor.record, "the other model's input"
        )
        loaded[tensor] = replace(
            array, is_series=loaded[lead].is_series, excerpts=loaded[lead].excerpts
        )
        fit(loaded[tensor], tensor, Inputs())
        if reading.normalizes or reading.raw or loaded[lead].medium:  # the units are known
            loaded[tensor].doubt = None
    return loaded


def state_conversions(loaded: Loaded, ports: Sequence[Port]) -> None:
    for port in ports:
        for tensor, array in loaded.items():
            if tensor in port.tensors and array.conversions:
                log.info("%s -> %r: %s", array.origin, port.name, "; ".join(array.conversions))

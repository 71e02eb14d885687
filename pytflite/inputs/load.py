"""The one path from what the user gives to an array for each of a model's inputs."""

import logging
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from pytflite.arrays import Array
from pytflite.errors import BadValueError
from pytflite.files import FilePath
from pytflite.format.enums import TensorType
from pytflite.inputs.fit import fit
from pytflite.inputs.input_array import InputArray
from pytflite.inputs.random import random_sample
from pytflite.inputs.readers.dumps import read_dump
from pytflite.inputs.readers.images import read_image
from pytflite.inputs.readers.named_arrays import BUNDLE_SUFFIXES, member_array, read_bundle
from pytflite.inputs.readers.numpy_files import read_npy
from pytflite.inputs.readers.sound import SOUND_SUFFIXES, read_sound
from pytflite.inputs.readers.tables import read_numbers, read_strings
from pytflite.inputs.request import Inputs, Source
from pytflite.runtime.tensor import Tensor

log = logging.getLogger(__name__)

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
_DUMP_SUFFIXES = (".bin", ".raw")


def load_inputs(inputs: Inputs, tensors: Mapping[str, Tensor]) -> dict[str, Array]:
    """An array for each of `tensors`, by the same names."""
    return {name: sample.values for name, sample in _load(inputs, tensors).items()}


def load_windows(inputs: Inputs, tensors: Mapping[str, Tensor], hop: int) -> list[dict[str, Array]]:
    """The same for each window of the sound. Other inputs are the same for all."""
    samples = _load(inputs, tensors, hop)
    counts = {len(sample.values) for sample in samples.values() if sample.is_series}
    if not counts:
        raise BadValueError("--hop steps through sound, and no input is a sound file")
    if len(counts) > 1:
        raise BadValueError(f"the sounds have different numbers of windows: {sorted(counts)}")
    return [
        {name: s.values[window] if s.is_series else s.values for name, s in samples.items()}
        for window in range(counts.pop())
    ]


def _load(
    inputs: Inputs, tensors: Mapping[str, Tensor], hop: int | None = None
) -> dict[str, InputArray]:
    sources = _assign(inputs, tensors)
    samples = {n: read_sample(source, tensors[n], inputs, hop) for n, source in sources.items()}
    # Beside an image or a sound, an array is state or a setting, to which no scaling applies.
    has_medium = any(sample.medium for sample in samples.values())
    unscaled = replace(inputs, mean=None, std=None)
    for position, (name, tensor) in enumerate(tensors.items()):
        if sample := samples.get(name):
            fit(sample, tensor, unscaled if has_medium and not sample.medium else inputs)
        else:
            rng = np.random.default_rng([inputs.seed, position])
            sample = samples[name] = random_sample(tensor, rng)
        if sample.conversions:
            log.info("%s -> %r: %s", sample.origin, name, "; ".join(sample.conversions))
    return {name: samples[name] for name in tensors}


def read_sample(
    source: Source | InputArray, tensor: Tensor, reading: Inputs, hop: int | None = None
) -> InputArray:
    """One file or array, which `fit` then converts for the tensor."""
    if isinstance(source, InputArray):
        return source
    if not isinstance(source, str | os.PathLike):
        return InputArray("the array", np.asarray(source))
    shown, suffix = repr(os.fspath(source)), Path(source).suffix.lower()
    is_string = tensor.type is TensorType.STRING
    if suffix == ".npy":
        return InputArray(shown, read_npy(source))
    if suffix in BUNDLE_SUFFIXES:
        bundle = read_bundle(source)
        if len(bundle) != 1:
            raise BadValueError(
                f"{shown} is given for one input, and holds the arrays {list(bundle)}"
            )
        return InputArray(shown, member_array(next(iter(bundle.values())), shown))
    if suffix in TEXT_SUFFIXES:
        return read_strings(source, tensor) if is_string else read_numbers(source, tensor)
    if suffix in _DUMP_SUFFIXES or is_string:
        return read_dump(source, tensor, reading)
    if suffix in SOUND_SUFFIXES:
        return read_sound(source, tensor, reading, hop)
    return read_image(source, tensor)


def _assign(inputs: Inputs, tensors: Mapping[str, Tensor]) -> dict[str, Source | InputArray]:
    names = {tensor.name: name for name, tensor in tensors.items()} | {n: n for n in tensors}
    named: list[tuple[str, Source | InputArray]] = list(inputs.named.items())
    in_order: list[Source | InputArray] = []
    for source in inputs.sources:
        if isinstance(source, str | os.PathLike) and Path(source).suffix.lower() in BUNDLE_SUFFIXES:
            members = _members(source, names)
            named += [(key, sample) for key, sample in members.items() if key in names]
            in_order += [sample for key, sample in members.items() if key not in names]
        else:
            in_order.append(source)
    assigned: dict[str, Source | InputArray] = {}
    for name, given in named:
        if name not in names:
            raise BadValueError(f"there is no input {name!r}: the inputs are {list(tensors)}")
        if names[name] in assigned:
            raise BadValueError(f"the input {names[name]!r} is given twice")
        assigned[names[name]] = given
    free = [name for name in tensors if name not in assigned]
    if len(in_order) > len(free):
        count = len(assigned) + len(in_order)
        raise BadValueError(f"{count} inputs are given, and the model takes {list(tensors)}")
    if (missing := free[len(in_order) :]) and not inputs.random:
        raise BadValueError(f"nothing is given for {missing}: add a file for each, or --random")
    if len(free) > 1 and in_order:
        log.info(
            "inputs without a name fill %s in that order (see name=file)", free[: len(in_order)]
        )
    return assigned | dict(zip(free, in_order, strict=False))


def _members(path: FilePath, names: Mapping[str, str]) -> dict[str, InputArray]:
    """The arrays named after inputs or, failing that, those whose order is beyond doubt."""
    shown, arrays = repr(os.fspath(path)), read_bundle(path)
    keys = [key for key in arrays if key in names]
    if not keys and (len(arrays) == 1 or list(arrays) == [f"arr_{i}" for i in range(len(arrays))]):
        keys = list(arrays)
    if not keys:
        raise BadValueError(
            f"{shown} holds the arrays {list(arrays)}, and none has an input's name: "
            f"{list(dict.fromkeys(names.values()))}"
        )
    if unused := [key for key in arrays if key not in keys]:
        log.info("%s: left out %s, which no input is called", shown, unused)
    origins = {key: shown if len(arrays) == 1 else f"{key!r} in {shown}" for key in keys}
    return {
        key: InputArray(origin, member_array(arrays[key], origin))
        for key, origin in origins.items()
    }

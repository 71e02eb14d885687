"""Reads a source with the reader that its name calls for."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from pytflite.files import FilePath
from pytflite.format.enums import TensorType
from pytflite.inputs.input_array import InputArray
from pytflite.inputs.matching import match_members
from pytflite.inputs.ports import Port
from pytflite.inputs.readers.bundles import BUNDLE_SUFFIXES, read_bundle
from pytflite.inputs.readers.dumps import DUMP_SUFFIXES, read_dump
from pytflite.inputs.readers.images import read_image
from pytflite.inputs.readers.numpy_files import read_npy
from pytflite.inputs.readers.sound import SOUND_SUFFIXES, read_sound
from pytflite.inputs.readers.tables import TEXT_SUFFIXES, read_numbers, read_strings
from pytflite.inputs.request import Inputs, Source
from pytflite.runtime.tensor import Tensor


def read_if_array(source: Source, port: Port) -> InputArray | FilePath:
    """The source's array, which may be a stack of samples, and serves any model.

    An image, a sound or a dump is decoded for one tensor, so its path is returned unread.
    """
    if isinstance(source, InputArray):
        return source
    if not isinstance(source, str | os.PathLike):
        return InputArray("the array", np.asarray(source))
    shown, suffix, tensor = repr(os.fspath(source)), Path(source).suffix.lower(), port.tensors[0]
    if suffix == ".npy":
        return InputArray(shown, read_npy(source))
    if suffix in BUNDLE_SUFFIXES:
        return match_members(read_bundle(source), [port], shown)[port]
    if suffix in TEXT_SUFFIXES:
        return (read_strings if tensor.type is TensorType.STRING else read_numbers)(source, tensor)
    return source


def read_source(
    source: Source, tensor: Tensor, reading: Inputs, hop: int | None = None
) -> InputArray:
    """A new array for `fit` to convert. The source stays as it is, and may serve again."""
    source = read_if_array(source, Port((tensor.name,), (tensor,)))
    if isinstance(source, InputArray):
        return replace(source, conversions=[*source.conversions])
    suffix = Path(source).suffix.lower()
    if suffix in DUMP_SUFFIXES or tensor.type is TensorType.STRING:
        return read_dump(source, tensor, reading)
    if suffix in SOUND_SUFFIXES:
        return read_sound(source, tensor, reading, hop)
    return read_image(source, tensor, reading)

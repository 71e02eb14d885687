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
from pytflite.inputs.readers.c_inputs import defines_array, is_c_source, read_c_input
from pytflite.inputs.readers.dumps import DUMP_SUFFIXES, Dump, decode_dump
from pytflite.inputs.readers.hex_text import HEX_SUFFIX, read_hex
from pytflite.inputs.readers.images import read_image
from pytflite.inputs.readers.numpy_files import read_npy
from pytflite.inputs.readers.sound import SOUND_SUFFIXES, read_sound
from pytflite.inputs.readers.tables import TEXT_SUFFIXES, read_numbers, read_strings
from pytflite.inputs.readers.text import decode, read_bytes, without_colours
from pytflite.inputs.request import Inputs, Source
from pytflite.runtime.tensor import Tensor


def read_if_array(source: Source | Dump, port: Port) -> InputArray | Dump | FilePath:
    """The source's array, which may be a stack of samples, and serves any model.

    Anything else is decoded for one tensor, so bytes come as a dump, and an image or a sound as
    its path.
    """
    if isinstance(source, InputArray | Dump):
        return source
    if not isinstance(source, str | os.PathLike):
        return InputArray("the array", np.asarray(source))
    shown, suffix, tensor = repr(os.fspath(source)), Path(source).suffix.lower(), port.tensors[0]
    if suffix == ".npy":
        return InputArray(shown, read_npy(source))
    if suffix in BUNDLE_SUFFIXES:
        return match_members(read_bundle(source), [port], shown)[port]
    if tensor.type is TensorType.STRING and suffix in TEXT_SUFFIXES:
        return read_strings(source, tensor)
    if tensor.type is TensorType.STRING or suffix in DUMP_SUFFIXES:
        return Dump(shown, read_bytes(source))
    if is_c_source(source):
        return read_c_input(source, port)
    if suffix in (*TEXT_SUFFIXES, HEX_SUFFIX):
        if defines_array(content := read_bytes(source)):
            return read_c_input(source, port)
        text = without_colours(decode(content, shown))
        dump = read_hex(text, shown, port, is_named_so=suffix == HEX_SUFFIX)
        return dump or read_numbers(text, shown, tensor)
    return source


def read_source(
    source: Source | Dump, tensor: Tensor, reading: Inputs, hop: int | None = None
) -> InputArray:
    """A new array for `fit` to convert. The source stays as it is, and may serve again."""
    source = read_if_array(source, Port((tensor.name,), (tensor,)))
    if isinstance(source, InputArray):
        return replace(source, conversions=[*source.conversions])
    if isinstance(source, Dump):
        return decode_dump(source, tensor, reading)
    if Path(source).suffix.lower() in SOUND_SUFFIXES:
        return read_sound(source, tensor, reading, hop)
    return read_image(source, tensor, reading)

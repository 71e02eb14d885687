"""Files that may hold several inputs: a .npz file, a trace, or JSON."""

import os
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np

from pytflite.arrays import Array
from pytflite.files import FilePath
from pytflite.inputs.readers.json_files import json_array, read_json
from pytflite.inputs.readers.numpy_files import read_npz
from pytflite.inputs.readers.trace_files import read_traced_inputs

BUNDLE_SUFFIXES = (".npz", ".json")
_UNNAMED = "arr_0"  # as NumPy calls an array that has no name


def is_bundle(source: object) -> TypeGuard[FilePath]:
    return isinstance(source, str | os.PathLike) and Path(source).suffix.lower() in BUNDLE_SUFFIXES


def read_bundle(path: FilePath) -> dict[str, Any]:
    """The members by name, each for `member_array`. A trace stands for its inputs."""
    if Path(path).suffix.lower() == ".json":
        document = read_json(path)
        return document if isinstance(document, dict) else {_UNNAMED: document}
    traced = read_traced_inputs(Path(path))
    return read_npz(path) if traced is None else traced


def member_array(member: Any, origin: str) -> Array:
    """Only the members that are used must be arrays: JSON may hold anything beside them."""
    return member if isinstance(member, np.ndarray) else json_array(member, origin)

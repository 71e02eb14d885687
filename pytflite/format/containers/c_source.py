"""Models that are kept in C or C++ source, as firmware keeps them."""

import re
from functools import partial

import numpy as np

from pytflite.errors import ModelError
from pytflite.format.containers.c_arrays import C_SUFFIXES, CArray, CArrayError, find_arrays
from pytflite.format.containers.member import Member
from pytflite.format.identify import IDENTIFIER
from pytflite.format.table import Flatbuffer

_MOST_NAMED = 5


def members(source: bytes, shown: str, suffix: str) -> list[Member]:
    """Each is named after its array. Text that is not named as C source may hold none."""
    arrays = find_arrays(source)
    models = [array for array in arrays if array.start(8)[4:] == list(IDENTIFIER)]
    if not models and suffix.lower() in C_SUFFIXES:
        raise ModelError(f"{shown} holds no .tflite model: {_why_none(source, arrays)}")
    return [Member(array.name, array.count, partial(_read, array, shown)) for array in models]


def _read(array: CArray, shown: str) -> bytes:
    try:
        values = array.values()
    except CArrayError as error:
        raise ModelError(f"in {shown}, {error}") from error
    if values.dtype.kind == "f" or values.min() < -128 or values.max() > 255:
        raise ModelError(f"in {shown}, the array {array.name!r} holds numbers that are not bytes")
    content = values.astype(np.uint8).tobytes()
    # Firmware never reads that length, so it is often left over from an earlier model.
    if (array.stated_length or 0) > len(content) and not _is_whole(content):
        raise ModelError(
            f"in {shown}, the array {array.name!r} is cut off: it has {len(content):,} bytes, and "
            f"the length beside it says {array.stated_length:,}"
        )
    return content


def _is_whole(content: bytes) -> bool:
    """Lost bytes shift all that follows them, and the file's offsets then point astray."""
    try:
        root = Flatbuffer(content).root("Model")
        for code in root.tables("operator_codes", "OperatorCode"):
            code.number("version")
        for buffer in root.tables("buffers", "Buffer"):
            buffer.view("data")
        for subgraph in root.tables("subgraphs", "SubGraph"):
            for tensor in subgraph.tables("tensors", "Tensor"):
                tensor.string("name")
    except ModelError:
        return False
    return True


def _why_none(source: bytes, arrays: list[CArray]) -> str:
    if included := re.search(rb'INCBIN\s*\([^()"]{0,200}"([^"\n]{1,200}\.tflite)"', source):
        return f"it includes {included[1].decode(errors='replace')!r}, so name that file"
    if cut := next((array for array in arrays if not array.is_closed), None):
        return f"the array {cut.name!r} is cut off"
    if names := [array.name for array in arrays]:
        return (
            f"none of its arrays, such as {names[:_MOST_NAMED]}, has {IDENTIFIER.decode()} as its "
            "bytes 4 to 7. A model that was compiled to code, as by EON, cannot be read"
        )
    return "it defines no array. If it only declares one, name the file that has the values"

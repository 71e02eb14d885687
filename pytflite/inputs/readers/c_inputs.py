"""An input as firmware keeps it: a C array."""

import math
import os
import re
from pathlib import Path

import numpy as np

from pytflite.arrays import Array
from pytflite.errors import BadValueError
from pytflite.files import FilePath, outermost_file
from pytflite.format.containers.c_arrays import C_SUFFIXES, CArray, CArrayError, find_arrays
from pytflite.inputs.input_array import InputArray
from pytflite.inputs.ports import Port
from pytflite.inputs.readers.dumps import Dump, stored_size
from pytflite.inputs.readers.text import read_bytes

_DEFINITION = re.compile(rb"\][^\[\]{};]{0,200}=\s*\{")
_SIZED_INTEGER = re.compile(r"(u?)(?:int|s|q|(?<=u))(8|16|32|64)(?:_t)?")
_MOST_NAMED = 8


def is_c_source(path: FilePath) -> bool:
    """A path may go on to one of the file's arrays, as in "vectors.h/g_input"."""
    return outermost_file(Path(path)).suffix.lower() in C_SUFFIXES


def defines_array(content: bytes) -> bool:
    return _DEFINITION.search(content) is not None


def read_c_input(path: FilePath, port: Port) -> InputArray | Dump:
    """The values in their declared type, unless they only spell out the tensor's bytes."""
    file = outermost_file(Path(path))
    shown, wanted = repr(os.fspath(file)), None if file == Path(path) else Path(path).name
    content = read_bytes(file)
    if b"\0" in content:
        raise BadValueError(f"{shown} holds NUL bytes, as UTF-16 does: save it as UTF-8")
    array = _choose(find_arrays(content), wanted, port, file)
    try:
        values = _as_declared(array, array.values())
    except CArrayError as error:
        raise BadValueError(f"in {shown}, {error}") from error
    origin = f"{array.name!r} in {shown}"
    for tensor in port.tensors:
        is_spelt_out = array.is_hexadecimal or values.size != tensor.size
        if values.dtype == np.uint8 and is_spelt_out and values.size == stored_size(tensor):
            return Dump(origin, values.tobytes())
    shape = array.shape or (-1,)
    if values.size % abs(math.prod(shape)):
        raise BadValueError(f"{origin} has {values.size:,} values, which do not fill its rows")
    return InputArray(origin, values.reshape(shape))


def _choose(arrays: list[CArray], wanted: str | None, port: Port, file: Path) -> CArray:
    """By its name, or as the only one, or as the only one of the input's size."""
    if not arrays:
        raise BadValueError(
            f"{str(file)!r} defines no array. If it only declares one, name the file that has the "
            "values"
        )
    sizes = {size for tensor in port.tensors for size in (tensor.size, stored_size(tensor))}
    named = [array for array in arrays if array.name in ([wanted] if wanted else port.names)]
    fitting = [array for array in arrays if array.count in sizes or not array.is_closed]
    for options in [named] if wanted else [named, arrays, fitting]:
        if len(options) == 1:
            return options[0]
    listed = [
        f"\n{str(file / array.name)!r}  ({array.count:,} values)"
        for array in (named or fitting or arrays)[:_MOST_NAMED]
    ]
    role = f"called {wanted!r}" if wanted else f"plainly the input {port.name!r}"
    raise BadValueError(
        f"no one array of {str(file)!r} is {role}. Name one by adding it to the file's "
        f"path:{''.join(listed)}"
    )


def _as_declared(array: CArray, values: Array) -> Array:
    """Integers wrap as they do in C, where 0x80 in an int8_t is -128."""
    if values.dtype.kind == "f" or array.type_words & {"float", "double", "float32_t"}:
        return values.astype(np.float64)
    dtype = _integer_type(array, values)
    span = 256**dtype.itemsize
    if values.size and not -span // 2 <= int(values.min()) <= int(values.max()) < span:
        raise CArrayError(f"the array {array.name!r} holds numbers that its {dtype} cannot")
    return values.astype(dtype)


def _integer_type(array: CArray, values: Array) -> np.dtype[np.integer]:
    words = array.type_words
    if sized := next(filter(None, map(_SIZED_INTEGER.fullmatch, sorted(words))), None):
        return np.dtype(f"{sized[1]}int{sized[2]}")
    if "short" in words:
        return np.dtype(np.uint16 if "unsigned" in words else np.int16)
    # Whether a plain char has a sign depends on the processor.
    is_signed = "signed" in words or ("unsigned" not in words and values.min(initial=0) < 0)
    is_bare_bytes = not words and array.is_hexadecimal and values.max(initial=0) < 256
    if is_bare_bytes or words & {"char", "byte"}:
        return np.dtype(np.int8 if is_signed else np.uint8)
    return np.dtype(np.int64)

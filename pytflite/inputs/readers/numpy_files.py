"""Reads .npy and .npz files. Nothing is ever unpickled, or allocated on a header's word."""

import io
import math
import os
import tokenize
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.format import read_array_header_1_0, read_array_header_2_0, read_magic

from pytflite.arrays import Array, Shape
from pytflite.errors import BadValueError
from pytflite.files import FilePath
from pytflite.format.archives import ZIP_DAMAGE, read_in_pieces, require_within_limit, unpack
from pytflite.saved_arrays import as_given, true_name

LONGEST_HEADER = 2**14  # NumPy refuses those of over 10,000 characters


def read_npy(path: FilePath) -> Array:
    with reading(path), Path(path).open("rb") as file:
        return parse_npy(read_in_pieces(file))


def read_npz(path: FilePath) -> dict[str, Array]:
    with reading(path), zipfile.ZipFile(path) as archive:
        require_within_limit(archive.infolist(), repr(os.fspath(path)))
        return {
            true_name(member): parse_npy(unpack(archive, member))
            for member in archive.infolist()
            if member.filename.endswith(".npy")
        }


def parse_npy(content: bytearray) -> Array:
    """A view of `content`. Call it inside `reading`."""
    shape, is_fortran, dtype, start = parse_header(content[:LONGEST_HEADER], len(content))
    values = np.frombuffer(content, dtype, math.prod(shape), start)
    return as_given(values.reshape(shape, order="F" if is_fortran else "C"))


def parse_header(beginning: bytes | bytearray, size: int) -> tuple[Shape, bool, np.dtype[Any], int]:
    """A .npy file's shape, whether it is in Fortran's order, its type, and where values start."""
    header = io.BytesIO(beginning)
    read_header = read_array_header_1_0 if read_magic(header) == (1, 0) else read_array_header_2_0
    try:
        shape, is_fortran, dtype = read_header(header)
    except (SyntaxError, TypeError, IndexError, RecursionError, tokenize.TokenError) as error:
        raise ValueError("its header is damaged") from error
    if dtype.hasobject:
        raise ValueError("it holds Python objects, which only pickle could read")
    present = size - header.tell()
    if min(shape, default=0) < 0 or math.prod(shape) * dtype.itemsize > present:
        raise ValueError(f"its header says {dtype}{list(shape)}, and {present:,} bytes follow")
    return shape, is_fortran, dtype, header.tell()


@contextmanager
def reading(path: FilePath) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadValueError(f"could not open {os.fspath(path)!r}: {error.strerror}") from error
    except ZIP_DAMAGE as error:
        raise BadValueError(
            f"{os.fspath(path)!r} is not a whole NumPy file of plain numbers or strings: {error}"
        ) from error

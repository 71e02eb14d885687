"""The arrays of a .npy or .npz file, read a few rows at a time so that any number fit in memory."""

import math
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np

from pytflite.arrays import Array, Shape
from pytflite.files import FilePath
from pytflite.format.archives import open_member, require_within_limit
from pytflite.inputs.readers.numpy_files import LONGEST_HEADER, parse_header, reading
from pytflite.limits import require_unpackable
from pytflite.saved_arrays import as_given, true_name

STACK_SUFFIXES = (".npy", ".npz")
_BLOCK_BYTES = 2**14


@dataclass(frozen=True)
class Stack:
    """An array that stays in its file, and has a row for each sample."""

    path: FilePath
    member: str | None  # of a .npz file
    shape: Shape
    dtype: np.dtype[Any]
    is_fortran: bool
    start: int  # of the values, after the header

    def outline(self) -> Array:
        """An array of this shape and type that takes no memory."""
        return np.broadcast_to(as_given(np.zeros((), self.dtype)), self.shape)

    def rows(self) -> Iterator[Array]:
        for block in self.blocks():
            for row in range(len(block)):
                yield block[row, ...]

    def blocks(self) -> Iterator[Array]:
        """Runs of whole rows. In Fortran's order a row is scattered, so all are one block."""
        count, row_bytes = self.shape[0], math.prod(self.shape[1:]) * self.dtype.itemsize
        step = max(count if self.is_fortran else _BLOCK_BYTES // row_bytes, 1)
        require_unpackable(min(step, count) * row_bytes, repr(os.fspath(self.path)))
        with reading(self.path), _opened(self.path, self.member) as file:
            file.read(self.start)
            for done in range(0, count, step):
                rows = min(step, count - done)
                values = np.frombuffer(file.read(rows * row_bytes), self.dtype)
                order: Literal["F", "C"] = "F" if self.is_fortran else "C"
                yield as_given(values.reshape((rows, *self.shape[1:]), order=order))


def open_stacks(path: FilePath) -> dict[str, Stack]:
    """The file's arrays by name. One value alone, such as a version, is no stack."""
    with reading(path):
        if Path(path).suffix.lower() == ".npy":
            places: list[tuple[str, str | None, int]] = [
                (Path(path).name.removesuffix(".npy"), None, Path(path).stat().st_size)
            ]
        else:
            with zipfile.ZipFile(path) as archive:
                members = [m for m in archive.infolist() if m.filename.endswith(".npy")]
            packed = [m for m in members if m.compress_type != zipfile.ZIP_STORED]
            require_within_limit(packed, repr(os.fspath(path)))
            places = [(true_name(m), m.filename, m.file_size) for m in members]
        stacks = {}
        for name, member, size in places:
            with _opened(path, member) as file:
                shape, is_fortran, dtype, start = parse_header(file.read(LONGEST_HEADER), size)
            if shape and math.prod(shape[1:]) * dtype.itemsize:
                stacks[name] = Stack(path, member, shape, dtype, is_fortran, start)
        return stacks


@contextmanager
def _opened(path: FilePath, member: str | None) -> Iterator[IO[bytes]]:
    if member is None:
        with Path(path).open("rb") as file:
            yield file
    else:
        with (
            zipfile.ZipFile(path) as archive,
            open_member(archive, archive.getinfo(member)) as part,
        ):
            yield part

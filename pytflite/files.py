"""Writes a file whole or not at all, and never over something that the job reads."""

import os
import shutil
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import numpy as np

from pytflite.arrays import Array
from pytflite.errors import BadValueError

FilePath = str | os.PathLike[str]


@contextmanager
def write_whole(path: FilePath, *, inputs: Iterable[object] = ()) -> Iterator[IO[bytes]]:
    """A file that replaces `path` if the block ends well. Open it first, to fail early.

    `inputs` is all that the job reads. Those that are paths are protected, under any name.
    """
    shown, target = repr(os.fspath(path)), Path(os.path.realpath(path))
    if replaces := os.path.lexists(target):
        if not target.is_file():
            raise BadValueError(f"could not write {shown}: it is not a regular file")
        paths = [Path(source) for source in inputs if isinstance(source, str | os.PathLike)]
        if any(source.exists() and target.samefile(source) for source in paths):
            raise BadValueError(f"{shown} is one of the inputs: write to another file")
    draft = target.with_name(f".pytflite-{os.urandom(8).hex()}")
    try:
        with _create(draft, shown) as file:
            if replaces:
                shutil.copymode(target, draft)
            yield file
        draft.replace(target)
    finally:
        with suppress(OSError):  # it is gone, or was never made
            draft.unlink()


def require_suffix(path: FilePath | None, *suffixes: str, writer: str = "-o") -> None:
    """Refuse a name that would mislead about the format of the file."""
    if path is not None and Path(path).suffix.lower() not in suffixes:
        raise BadValueError(f"{writer} writes a {' or '.join(suffixes)} file, not {str(path)!r}")


def _create(path: Path, shown: str) -> IO[bytes]:
    try:
        return path.open("xb")
    except OSError as error:
        raise BadValueError(f"could not write {shown}: {error.strerror}") from error


def write_npy(file: IO[bytes], array: Array) -> None:
    """Strings are stored at a fixed width, so that reading them needs no pickle."""
    np.save(file, array.astype(np.bytes_) if array.dtype.hasobject else array, allow_pickle=False)


def write_npz(file: IO[bytes], arrays: Mapping[str, Array]) -> None:
    # np.savez takes names as keywords, and so cannot store a tensor called "file".
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                write_npy(member, array)

"""Unpacks zip archives within the limit, and trusts none of the sizes that they state."""

import zipfile
import zlib
from collections.abc import Iterable
from functools import partial
from typing import IO

from pytflite.limits import require_unpackable

# What zipfile raises for a damaged archive.
ZIP_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    NotImplementedError,
    OverflowError,
    ValueError,
)

_PIECE = 2**20
_ENCRYPTED = 1


def require_within_limit(members: Iterable[zipfile.ZipInfo], what: str) -> None:
    require_unpackable(sum(member.file_size for member in members), what)


def unpack(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytearray:
    """No more bytes than the directory states, even if the member holds more."""
    with open_member(archive, member) as file:
        return read_in_pieces(file)


def open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    if member.flag_bits & _ENCRYPTED:
        raise zipfile.BadZipFile(f"{member.filename!r} is encrypted")
    # With bzip2 and LZMA, zipfile unpacks whatever a block holds before it looks at the size.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise zipfile.BadZipFile(f"{member.filename!r} is neither stored nor deflated")
    return archive.open(member)


def read_in_pieces(file: IO[bytes]) -> bytearray:
    """Memory grows only with the bytes that really arrive."""
    content = bytearray()
    for piece in iter(partial(file.read, _PIECE), b""):
        content += piece
    return content

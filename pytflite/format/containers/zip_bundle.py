"""MediaPipe's .task: a zip, after a few zeros that align it, of models and of further bundles."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO

from pytflite.errors import Error, ModelError
from pytflite.format.archives import ZIP_DAMAGE, open_member, unpack
from pytflite.format.containers.member import Member
from pytflite.format.identify import IDENTIFIER, ZIP_START_BYTES, is_zip
from pytflite.limits import require_unpackable

_DEEPEST = 8  # MediaPipe's own bundles go two deep
_MOST_FILES = 10_000


def members(file: IO[bytes], shown: str) -> list[Member]:
    """Models are known by their content, as a language model's have no suffix."""
    with _reporting_damage(shown):
        return list(_Walk(shown).models(file, "", 1))


class _Walk:
    """Inner bundles are unpacked to look inside them, so the limit bounds their total."""

    def __init__(self, shown: str) -> None:
        self._shown, self._unpacked, self._files = shown, 0, 0

    def models(self, file: IO[bytes], prefix: str, depth: int) -> Iterator[Member]:
        if depth > _DEEPEST:
            raise ModelError(f"{self._shown} has bundles in bundles more than {_DEEPEST} deep")
        archive = zipfile.ZipFile(file)
        self._files += len(archive.infolist())
        if self._files > _MOST_FILES:
            raise ModelError(
                f"{self._shown} holds more than {_MOST_FILES:,} files, unlike a bundle"
            )
        for entry in archive.infolist():
            with open_member(archive, entry) as opened:
                start = opened.read(ZIP_START_BYTES)
            name = prefix + entry.filename
            if start[4:8] == IDENTIFIER:
                yield Member(name, entry.file_size, partial(self._read, archive, entry))
            elif is_zip(start):
                yield from self.models(
                    io.BytesIO(self._read(archive, entry)), f"{name}/", depth + 1
                )

    def _read(self, archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
        self._unpacked += entry.file_size
        require_unpackable(self._unpacked, self._shown)
        with _reporting_damage(self._shown):
            return bytes(unpack(archive, entry))


@contextmanager
def _reporting_damage(shown: str) -> Iterator[None]:
    try:
        yield
    except Error:
        raise
    except ZIP_DAMAGE as error:
        raise ModelError(f"{shown} is a zip archive that cannot be read: {error}") from error

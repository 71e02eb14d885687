"""The files, such as labels, in the zip archive that may follow a model's flatbuffer."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from typing import IO

from pytflite.errors import BadValueError
from pytflite.format.archives import ZIP_DAMAGE, require_within_limit, unpack
from pytflite.format.records import Model

_WHAT = "the zip inside the model"


def attached_sizes(model: Model) -> dict[str, int]:
    """Each file's unpacked size, by name. Nothing is unpacked."""
    if not model.attached_zip:
        return {}
    with _opened(model) as archive:
        return {member.filename: member.file_size for member in archive.infolist()}


def read_attached(model: Model, name: str) -> bytes:
    if name not in attached_sizes(model):
        raise BadValueError(f"the model's metadata names the file {name!r}, which it does not hold")
    with _opened(model) as archive:
        require_within_limit(archive.infolist(), _WHAT)
        return bytes(unpack(archive, archive.getinfo(name)))


def write_attached(model: Model, file: IO[bytes]) -> None:
    """Add the zip to a new file. Its offsets count from the file's start, so it is packed again."""
    if not model.attached_zip:
        return
    with _opened(model) as archive, zipfile.ZipFile(file, "w") as written:
        require_within_limit(archive.infolist(), _WHAT)
        written.comment = archive.comment
        for member in archive.infolist():
            written.writestr(copy(member), bytes(unpack(archive, member)))


@contextmanager
def _opened(model: Model) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(io.BytesIO(model.attached_zip)) as archive:
            yield archive
    except ZIP_DAMAGE as error:
        raise BadValueError(f"{_WHAT} is damaged: {error}") from error

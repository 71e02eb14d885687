"""The files in the zip archive that may follow a model's flatbuffer."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager

from pytflite.errors import BadValueError
from pytflite.inputs.archives import ZIP_DAMAGE, require_within_limit, unpack

_WHAT = "the zip inside the model"


def attached_sizes(model: bytes) -> dict[str, int]:
    """Each file's unpacked size, by name. Nothing is unpacked."""
    with _reading():
        if not zipfile.is_zipfile(io.BytesIO(model)):
            return {}
        with zipfile.ZipFile(io.BytesIO(model)) as archive:
            return {member.filename: member.file_size for member in archive.infolist()}


def read_attached(model: bytes, name: str) -> bytes:
    if name not in attached_sizes(model):
        raise BadValueError(f"the model's metadata names the file {name!r}, which it does not hold")
    with _reading(), zipfile.ZipFile(io.BytesIO(model)) as archive:
        require_within_limit(archive.infolist(), _WHAT)
        return bytes(unpack(archive, archive.getinfo(name)))


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except ZIP_DAMAGE as error:
        raise BadValueError(f"{_WHAT} is damaged: {error}") from error

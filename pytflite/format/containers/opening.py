"""From what the user names to a model's bytes.

A path may go on into a container, as in "hands.task/detector.tflite". No file can have that path,
so it never hides one. To add a kind of container, find its members in `_members`.
"""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import IO

from pytflite.errors import BadTypeError, ModelError
from pytflite.files import FilePath, outermost_file
from pytflite.format.containers import litertlm
from pytflite.format.containers.member import Member
from pytflite.format.identify import IDENTIFIER, ZIP_START_BYTES, is_zip
from pytflite.host import import_late
from pytflite.limits import require_unpackable

_MOST_LISTED = 30
_CONTROL_CHARACTER = re.compile(rb"[\0-\x08]")


def model_bytes(source: FilePath | bytes) -> bytes:
    """The model in a container, or else the bytes as they are, for the reader to judge."""
    if isinstance(source, bytes):
        return _extract(io.BytesIO(source), None, None)
    if not isinstance(source, str | os.PathLike):
        raise BadTypeError(f"a model is a path or bytes, not {type(source).__name__}")
    path = Path(source)
    outer = outermost_file(path)
    with _opening(source), outer.open("rb") as file:
        wanted = None if outer == path else path.relative_to(outer)
        return _extract(file if file.seekable() else io.BytesIO(file.read()), outer, wanted)


def read_file(path: FilePath) -> bytes:
    """A model of another format, as it is."""
    with _opening(path):
        return Path(path).read_bytes()


def _members(file: IO[bytes], shown: str, suffix: str) -> list[Member]:
    """The models in a container. Any other file has none."""
    start = file.read(ZIP_START_BYTES)
    if start[4:8] == IDENTIFIER:
        return []
    if start.startswith(litertlm.MAGIC):
        return litertlm.members(file, shown)
    if is_zip(start):  # zipfile is slow to import
        return list(import_late(f"{__package__}.zip_bundle").members(file, shown))
    if start and not _CONTROL_CHARACTER.search(start):
        source = start + file.read()
        return list(import_late(f"{__package__}.c_source").members(source, shown, suffix))
    return []


def _extract(file: IO[bytes], path: Path | None, wanted: PurePath | None) -> bytes:
    shown = "the given bundle" if path is None else repr(str(path))
    members = _by_name(_members(file, shown, path.suffix if path else ""))
    if not members and wanted is None:
        file.seek(0)
        return file.read()
    if not members:
        raise ModelError(f"{shown} is not a bundle of models, so it holds no {str(wanted)!r}")
    # A name may stop at an inner bundle.
    chosen = [m for name, m in members.items() if wanted in (None, name, *name.parents)]
    if wanted in members:
        chosen = [members[wanted]]
    if len(chosen) != 1:
        raise ModelError(_listing(members, shown, path, None if chosen else wanted))
    require_unpackable(chosen[0].size, f"{chosen[0].name!r} in {shown}")
    return chosen[0].read()


def _by_name(members: list[Member]) -> dict[PurePath, Member]:
    """Each under a different path that can be typed between the container's and "@RUNTIME"."""
    named: dict[PurePath, Member] = {}
    for number, member in enumerate(members, 1):
        name = "".join(c if c.isprintable() and c != "@" else "_" for c in member.name).lstrip("/")
        while not PurePath(name).name or PurePath(name) in named:
            name += f"#{number}"
        named[PurePath(name)] = member
    return named


def _listing(
    members: dict[PurePath, Member], shown: str, path: Path | None, missing: PurePath | None
) -> str:
    held = f"no model {str(missing)!r}" if missing else f"{len(members)} models"
    lines = [f"{shown} holds {held}. Name one by adding it to the bundle's path:"]
    for name, member in list(members.items())[:_MOST_LISTED]:
        lines.append(f"{str((path or Path('BUNDLE')) / name)!r}  ({member.size:,} bytes)")
    if len(members) > _MOST_LISTED:
        lines.append(f"and {len(members) - _MOST_LISTED:,} more")
    return "\n".join(lines)


@contextmanager
def _opening(path: FilePath) -> Iterator[None]:
    try:
        yield
    except ModelError:
        raise
    except (OSError, ValueError) as error:  # the second is for a NUL in the name
        cause = getattr(error, "strerror", None) or error
        raise ModelError(f"could not open {os.fspath(path)!r}: {cause}") from error

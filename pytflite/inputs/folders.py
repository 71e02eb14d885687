"""The files of a folder that may be samples."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from pytflite.errors import BadValueError

_SYSTEM_FILES = {"Thumbs.db", "desktop.ini", "__MACOSX"}


def files_under(folder: Path) -> Iterator[Path]:
    """Those at any depth, in no fixed order.

    A link to a folder may loop, so it is not followed. It counts as a file, to be named as
    unreadable.
    """
    for entry in visible_entries(folder):
        if entry.is_dir(follow_symlinks=False):
            yield from files_under(Path(entry))
        elif entry.is_symlink() or entry.is_file():  # reading a pipe would wait for ever
            yield Path(entry)


def counting_order(path: Path) -> list[str | int]:
    """A key that puts "frame2" before "frame10", as a stream's files need."""
    parts = re.split(r"([0-9]+)", path.as_posix())
    return [int(part) if at % 2 else part for at, part in enumerate(parts)]


def visible_entries(folder: Path) -> Iterator["os.DirEntry[str]"]:
    """Unlike listing or sorting a folder, this holds one entry at a time."""
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                if not entry.name.startswith(".") and entry.name not in _SYSTEM_FILES:
                    yield entry
    except OSError as error:
        raise BadValueError(f"could not list {str(folder)!r}: {error.strerror}") from error

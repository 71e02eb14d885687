"""Code and programs on disk, so that they are made once. Any fault here only costs a compile."""

import functools
import hashlib
import os
import pickle
import platform
import stat
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import llvmlite
import numpy as np

from pytflite.errors import Error, import_extra
from pytflite.files import write_whole

T = TypeVar("T")
Key = Sequence[str]  # all that an entry depends on, apart from our source and the toolchain

CACHE_VARIABLE = "PYTFLITE_CACHE"
MOST_BYTES = 128 * 2**20
MOST_FILES = 512
PACKAGE = Path(__file__).parents[2]
# The JIT and all that it imports, beside the package's top-level files.
SOURCE_LAYERS = ("jit", "kernels", "runtime", "numerics", "format")

_DIGEST_SIZE = hashlib.sha256().digest_size
_SUFFIX = ".jit"


def cached(key: Key, make: Callable[[], T]) -> T:
    """What `make` returns, or once returned for this key."""
    value: T | None = read(key)
    if value is None:
        write(key, value := make())
    return value


def has(key: Key) -> bool:
    """Whether `read` is likely to find something, which is much quicker to ask."""
    path = _path(key)
    return path is not None and os.access(path, os.R_OK)


def read(key: Key) -> Any:
    """What was written for the key, or None."""
    if path := _path(key):
        with suppress(OSError):
            stored = path.read_bytes()
            if stored[:_DIGEST_SIZE] == _seal(path, pickled := stored[_DIGEST_SIZE:]):
                with suppress(OSError):
                    os.utime(path)
                return pickle.loads(pickled)  # trusted as the machine code inside it is
    return None


def write(key: Key, value: object) -> None:
    if path := _path(key):
        pickled = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
        with suppress(OSError, Error):
            with write_whole(path, inputs=()) as file:
                file.write(_seal(path, pickled) + pickled)
            _drop_oldest(path.parent)


def _path(key: Key) -> Path | None:
    source = source_stamp(PACKAGE)
    if source is None or (folder := _private_folder()) is None:
        return None
    toolchain = llvmlite.__version__, np.__version__, sys.version, sys.platform, platform.machine()
    name = hashlib.sha256("\n".join([source, *toolchain, *key]).encode()).hexdigest()
    return folder / f"{name}{_SUFFIX}"


def _seal(path: Path, content: bytes) -> bytes:
    """A checksum, which shows a damaged file and one that was given another's name."""
    return hashlib.sha256(path.name.encode() + content).digest()


def _private_folder() -> Path | None:
    """Its files are run as code, so nobody else may be able to write there."""
    try:
        # With no home folder, this raises, where older platformdirs would give a folder named "~".
        named = os.environ.get(CACHE_VARIABLE)
        named = named or import_extra("platformdirs", "jit").user_cache_dir("pytflite")
        folder = Path(named).expanduser()
        folder.mkdir(0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except (OSError, RuntimeError):
        return None
    if os.name != "posix":
        return folder
    is_shared = status.st_uid != os.getuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    return None if is_shared else folder


def _drop_oldest(folder: Path) -> None:
    files = [entry for entry in os.scandir(folder) if entry.name.endswith(_SUFFIX)]
    total = 0
    for count, file in enumerate(sorted(files, key=lambda file: -file.stat().st_mtime_ns), 1):
        total += file.stat().st_size
        if total > MOST_BYTES or count > MOST_FILES:
            Path(file).unlink(missing_ok=True)


@functools.cache
def source_stamp(package: Path) -> str | None:
    """A hash that changes with any Python file of the layers that a program can depend on.

    It goes by each file's path, size and time, as Python does for its own compiled files. A frozen
    or zipped program has no such files, and so nothing to tell its versions apart by.
    """
    folders, stamps = [str(package)], list[str]()
    for folder in folders:  # which grows as it is walked
        with suppress(OSError):
            for entry in os.scandir(folder):
                if entry.name.endswith(".py"):
                    status = entry.stat()
                    stamps.append(f"{entry.path!a} {status.st_size} {int(status.st_mtime)}")
                elif folder == folders[0]:
                    folders += [entry.path] if entry.name in SOURCE_LAYERS else []
                elif entry.is_dir() and entry.name != "__pycache__":
                    folders.append(entry.path)
    return hashlib.sha256("\n".join(sorted(stamps)).encode()).hexdigest() if stamps else None

"""Object files on disk, so that a model is compiled once. Any fault here only costs a compile."""

import functools
import hashlib
import os
import stat
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import platformdirs

from pytflite.errors import Error
from pytflite.files import write_whole

CACHE_VARIABLE = "PYTFLITE_CACHE"
MOST_BYTES = 128 * 2**20
MOST_FILES = 512
PACKAGE = Path(__file__).parents[2]
# The JIT and all that it imports, beside the package's top-level files.
SOURCE_LAYERS = ("jit", "kernels", "runtime", "numerics", "format")

_DIGEST_SIZE = hashlib.sha256().digest_size
_PATTERN = "*.jit"


def cached(key: Iterable[str], compile_: Callable[[], bytes]) -> bytes:
    """What `compile_` returns, which must depend on nothing but `key` and our source."""
    source = source_digest(PACKAGE)
    if source is None or (folder := _private_folder()) is None:
        return compile_()
    name = hashlib.sha256("\n".join([source, *key]).encode()).hexdigest()
    path = folder / _PATTERN.replace("*", name)
    with suppress(OSError):
        stored = path.read_bytes()
        if stored[:_DIGEST_SIZE] == _seal(path, code := stored[_DIGEST_SIZE:]):
            with suppress(OSError):
                path.touch()
            return code
    code = compile_()
    with suppress(OSError, Error):
        with write_whole(path, inputs=()) as file:
            file.write(_seal(path, code) + code)
        _drop_oldest(folder)
    return code


def _seal(path: Path, code: bytes) -> bytes:
    """A checksum, which shows a damaged file and one that was given another's name."""
    return hashlib.sha256(path.name.encode() + code).digest()


def _private_folder() -> Path | None:
    """Its files are run as code, so nobody else may be able to write there."""
    try:
        # With no home folder, this raises, where older platformdirs would give a folder named "~".
        named = os.environ.get(CACHE_VARIABLE) or platformdirs.user_cache_dir("pytflite")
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
    files = {path: path.stat() for path in folder.glob(_PATTERN)}
    total = 0
    for count, path in enumerate(sorted(files, key=lambda path: -files[path].st_mtime_ns), 1):
        total += files[path].st_size
        if total > MOST_BYTES or count > MOST_FILES:
            path.unlink(missing_ok=True)


@functools.cache
def source_digest(package: Path) -> str | None:
    """A hash of the Python files of the layers that generated code can depend on.

    A frozen or zipped program has no such files, and so nothing to tell its versions apart by.
    """
    paths = [str(path) for path in package.glob("*.py")]
    for layer in SOURCE_LAYERS:
        for folder, subfolders, names in os.walk(package / layer):
            subfolders[:] = [name for name in subfolders if name != "__pycache__"]
            paths += [f"{folder}/{name}" for name in names if name.endswith(".py")]
    digest = hashlib.sha256()
    for path in sorted(paths):
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123  (pathlib doubles the time)
            digest.update(file.read())
    return digest.hexdigest() if paths else None

"""Writes files whole or not at all, and never over one that the user did not name as an output.

    with write_whole(output, ".svg", inputs=[model]) as file:  # None, if `output` is None
        ...

    with Outputs(inputs=[model]) as outputs:  # several files, which appear together
        page = outputs.file(html, ".html", flag="--html")
        sources = outputs.folder(output)
        sources.write("model.h", header)

Open them before the work, so that a mistake costs no time.
"""

import hashlib
import io
import json
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Self, overload

from pytflite.errors import BadValueError, WriteError

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

FilePath = str | os.PathLike[str]

FOLDER_RECORD = ".pytflite.json"  # the hash of each file that we wrote in a folder


class Outputs:
    """The files of one job. They replace any earlier ones only if the block ends well.

    `inputs` is all that the job reads. Those that are paths are protected, under any name.
    """

    def __init__(self, *, inputs: Iterable[object]) -> None:
        self._inputs = [Path(source) for source in inputs if isinstance(source, str | os.PathLike)]
        self._drafts: list[_Draft] = []
        self._folders: list[Folder] = []
        self._new_folders: list[Path] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *error: object) -> None:
        try:
            if kind is None:
                for folder in self._folders:
                    folder.write_record()
                for draft in self._drafts:
                    draft.finish()
                for draft in self._drafts:
                    draft.publish()
                self._new_folders.clear()
        finally:
            for draft in self._drafts:
                draft.discard()
            for path in reversed(self._new_folders):
                with suppress(OSError):
                    path.rmdir()

    @overload
    def file(self, path: FilePath, *suffixes: str, flag: str = ...) -> IO[bytes]: ...
    @overload
    def file(self, path: FilePath | None, *suffixes: str, flag: str = ...) -> IO[bytes] | None: ...
    def file(self, path: FilePath | None, *suffixes: str, flag: str = "-o") -> IO[bytes] | None:
        """A file that the user named with `flag`. Another suffix probably means another file."""
        if path is None:
            return None
        file = self._open(path)
        if suffixes and Path(path).suffix.lower() not in suffixes:
            raise BadValueError(f"{flag} writes a {' or '.join(suffixes)} file, not {str(path)!r}")
        return file

    def companion(self, path: FilePath, is_ours: Callable[[Path], bool]) -> IO[bytes]:
        """A file whose name we chose. One that is there is replaced only if it `is_ours`."""
        file = self._open(path)
        with _naming(path):
            is_in_the_way = Path(path).exists() and not is_ours(Path(path))
        if is_in_the_way:
            raise WriteError(
                f"{str(path)!r} would be written too, and holds something else: "
                "move it, or choose another name for the output"
            )
        return file

    def folder(self, path: FilePath) -> "Folder":
        """A folder that the user named. It is made if it is not there."""
        self.make_folder(Path(path))
        self._folders.append(Folder(Path(path), self))
        return self._folders[-1]

    def make_folder(self, path: Path) -> None:
        with _naming(path):
            for missing in [each for each in (path, *path.parents) if not each.is_dir()][::-1]:
                if missing.exists():
                    raise WriteError(f"{str(missing)!r} is a file, where a folder is needed")
                missing.mkdir()
                self._new_folders.append(missing)

    def _open(self, path: FilePath) -> IO[bytes]:
        with _naming(path):
            draft = _Draft(path)
            if draft.replaced:
                self._require_replaceable(path, draft.replaced)
            for other in self._drafts:
                if other.target == draft.target:
                    raise WriteError(f"{str(other.path)!r} and {str(path)!r} name the same file")
            self._drafts.append(draft)
            return draft.open()

    def _require_replaceable(self, path: FilePath, status: os.stat_result) -> None:
        if not stat.S_ISREG(status.st_mode):
            raise WriteError(f"could not write {str(path)!r}: it is not a regular file")
        if any(_is_or_holds(status, source) for source in self._inputs):
            raise WriteError(f"{str(path)!r} is one of the inputs: write to another file")
        # A rename asks only for the folder's permission, and root is never refused.
        if not (status.st_mode & 0o222 and os.access(path, os.W_OK)):
            raise WriteError(f"could not write {str(path)!r}: it is read-only")


class Folder:
    """Only files that we wrote there, and that nobody has changed since, are replaced."""

    def __init__(self, path: Path, outputs: Outputs) -> None:
        self.path, self._outputs = path, outputs
        self._record = outputs.companion(path / FOLDER_RECORD, lambda _: True)
        self._hashes: dict[str, str] = {}
        with suppress(OSError, ValueError, TypeError):  # then none of the files counts as ours
            self._hashes = dict(json.loads((path / FOLDER_RECORD).read_bytes()))

    def write(self, name: str, content: bytes) -> Path:
        """`name` may have subfolders, and must stay inside."""
        path, digest = self.path / name, hashlib.sha256(content).hexdigest()
        if Path(name).anchor or ".." in Path(name).parts:
            raise WriteError(f"{name!r} is not a name inside {str(self.path)!r}")

        def is_ours(path: Path) -> bool:
            return hashlib.sha256(path.read_bytes()).hexdigest() in (digest, self._hashes.get(name))

        self._outputs.make_folder(path.parent)
        self._outputs.companion(path, is_ours).write(content)
        self._hashes[name] = digest
        return path

    def write_record(self) -> None:
        self._record.write(json.dumps(self._hashes, indent=2, sort_keys=True).encode() + b"\n")


@overload
@contextmanager
def write_whole(
    path: FilePath, *suffixes: str, inputs: Iterable[object], flag: str = ...
) -> Iterator[IO[bytes]]: ...
@overload
@contextmanager
def write_whole(
    path: FilePath | None, *suffixes: str, inputs: Iterable[object], flag: str = ...
) -> Iterator[IO[bytes] | None]: ...
@contextmanager
def write_whole(
    path: FilePath | None, *suffixes: str, inputs: Iterable[object], flag: str = "-o"
) -> Iterator[IO[bytes] | None]:
    """`Outputs.file`, for a job with one output."""
    with Outputs(inputs=inputs) as outputs:
        yield outputs.file(path, *suffixes, flag=flag)


def outermost_file(path: Path) -> Path:
    """The file that a path runs through, as "a.task/b.tflite" does. Otherwise the path itself."""
    # Unlike Path.is_file, this does not raise on a long name.
    return next(filter(os.path.isfile, path.parents), path)


def _is_or_holds(file: os.stat_result, source: Path) -> bool:
    try:
        return os.path.samestat(file, outermost_file(source).stat())
    except (OSError, ValueError):  # whatever reads it will say so
        return False


@contextmanager
def _naming(path: FilePath) -> Iterator[None]:
    """The system's error would name the draft, or no file at all."""
    try:
        yield
    except WriteError:
        raise
    except (OSError, ValueError) as error:  # the second is for a NUL in the name
        cause = getattr(error, "strerror", None) or error
        raise WriteError(f"could not write {str(path)!r}: {cause}") from error


class _Draft(io.RawIOBase):
    """A hidden file beside its target. It has no `fileno`, so no write gets past `_naming`."""

    def __init__(self, path: FilePath) -> None:
        self.path, self.target = path, Path(os.path.realpath(path))
        self.replaced = self.target.lstat() if os.path.lexists(self.target) else None
        self._hidden = self.target.parent / f".pytflite-{os.urandom(8).hex()}"

    def open(self) -> IO[bytes]:
        self._file = io.FileIO(self._hidden, "x")
        if self.replaced:
            self._hidden.chmod(stat.S_IMODE(self.replaced.st_mode))
        self._buffered: IO[bytes] = io.BufferedWriter(self)
        return self._buffered

    def finish(self) -> None:
        with _naming(self.path):
            self._buffered.close()
            if self.replaced:  # or a power cut could leave neither the old file nor the new one
                os.fsync(self._file.fileno())
            self._file.close()

    def publish(self) -> None:
        with _naming(self.path):
            self._hidden.replace(self.target)

    def discard(self) -> None:
        self.close()
        with suppress(OSError, AttributeError):  # it may never have been made
            self._file.close()
        with suppress(OSError):
            self._hidden.unlink()

    def write(self, content: "ReadableBuffer", /) -> int | None:
        with _naming(self.path):
            return self._file.write(content)

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        return self._file.seek(offset, whence)

    def writable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

"""The .npz file of a trace: a manifest, and tensors that are written and read one at a time."""

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from pytflite.arrays import Array
from pytflite.errors import BadValueError
from pytflite.format.archives import require_within_limit, unpack
from pytflite.inputs.readers.numpy_files import parse_npy, reading
from pytflite.saved_arrays import fixed_width, whole_strings, write_npy

FORMAT = "pytflite-trace"
VERSION, STREAM_VERSION = 1, 2
MANIFEST = "manifest"

Json = dict[str, Any]

# NumPy's fixed-width strings drop their trailing zero bytes, so the lengths are stored too.
_LENGTHS = "_lengths"


def write_tensor(archive: zipfile.ZipFile, key: str, values: Array) -> None:
    if values.dtype.hasobject:
        strings, lengths = fixed_width(values)
        write_tensor(archive, key, strings)
        write_tensor(archive, key + _LENGTHS, lengths)
        return
    with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
        write_npy(member, values)


def read_tensor(path: Path, key: str) -> Array:
    with reading(path), zipfile.ZipFile(path) as archive:
        return _tensor(archive, key, path)


def _tensor(archive: zipfile.ZipFile, key: str, path: Path) -> Array:
    values, lengths = _member(archive, key), _member(archive, key + _LENGTHS)
    if values is not None and lengths is not None:
        values = whole_strings(values, lengths, f"{key!r} in {str(path)!r}")
    if values is None:
        raise BadValueError(f"{str(path)!r} is not a whole trace: it has no array {key!r}")
    return values


def read_manifest(path: Path) -> Json | None:
    """None for a .npz file that does not say that it is a trace."""
    with reading(path), zipfile.ZipFile(path) as archive:
        stored = _member(archive, MANIFEST)
    try:
        manifest = None if stored is None else json.loads(stored.item())
    except (TypeError, ValueError, RecursionError):
        return None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        return None
    if (version := manifest.get("version")) not in (VERSION, STREAM_VERSION):
        raise BadValueError(
            f"{str(path)!r} is a trace of version {version!r}, and this pytflite reads up to "
            f"version {STREAM_VERSION}: upgrade pytflite"
        )
    return manifest


def read_traced_inputs(path: Path) -> dict[str, Array] | None:
    """What the traced invoke was given, by name, or a stream's as stacks. None if no trace."""
    if (manifest := read_manifest(path)) is None:
        return None
    with parsing_manifest(path):
        invokes = manifest.get("invokes") or [manifest]
        keys = {n: [str(i["inputs"][n]["key"]) for i in invokes] for n in manifest["inputs"]}
    with reading(path), zipfile.ZipFile(path) as archive:
        members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
        wanted = [members[key] for column in keys.values() for key in column if key in members]
        _require_within_limit(wanted, f"what {str(path)!r} gives as inputs")
        arrays = {name: [_tensor(archive, key, path) for key in keys[name]] for name in keys}
    if any(array.shape != rows[0].shape for rows in arrays.values() for array in rows):
        raise BadValueError(f"the inputs in {str(path)!r} change shape, so they are no stack")
    return {name: np.stack(rows) if len(rows) > 1 else rows[0] for name, rows in arrays.items()}


@contextmanager
def parsing_manifest(path: Path) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise BadValueError(
            f"the manifest of the trace {str(path)!r} is damaged: {error!r}"
        ) from error


def _require_within_limit(members: list[zipfile.ZipInfo], what: str) -> None:
    """Only what is compressed counts, so a trace as it was written always opens."""
    require_within_limit([m for m in members if m.compress_type != zipfile.ZIP_STORED], what)


def _member(archive: zipfile.ZipFile, key: str) -> Array | None:
    try:
        member = archive.getinfo(f"{key}.npy")
    except KeyError:
        return None
    _require_within_limit([member], f"{key!r} in {archive.filename!r}")
    return parse_npy(unpack(archive, member))

"""Arrays as .npy and .npz files that need no pickle, and lose no name and no byte."""

import hashlib
import logging
import zipfile
from collections.abc import Collection, Mapping
from typing import IO

import numpy as np

from pytflite.arrays import Array
from pytflite.limits import current_limits, refusal, require_unpackable

log = logging.getLogger(__name__)

_LONGEST_NAME = 65_000  # bytes. A zip allows 65,535, in a name and in a comment.
_KEPT_OF_A_LONG_NAME = 100
_TRUE_NAME = b"tensor: "  # begins the comment of a member that had to be renamed
_STRING_FIELDS = ("bytes", "length")


def write_npy(file: IO[bytes], array: Array) -> None:
    """NumPy drops NULs at the end of a string, so such strings are saved with their lengths."""
    if array.dtype.hasobject:
        strings, lengths = fixed_width(array)
        array = strings
        if (np.strings.str_len(strings) != lengths).any():
            array = np.empty(strings.shape, [("bytes", strings.dtype), ("length", lengths.dtype)])
            array["bytes"], array["length"] = strings, lengths
            log.info("a string ends in NUL, so its array has the fields %s", _STRING_FIELDS)
    np.save(file, array, allow_pickle=False)


def write_npz(file: IO[bytes], arrays: Mapping[str, Array], comment: bytes = b"") -> None:
    # np.savez takes names as keywords, and so cannot store a tensor called "file".
    with zipfile.ZipFile(file, "w") as archive:
        archive.comment = comment
        for name, key in saved_names(arrays).items():
            member = zipfile.ZipInfo(f"{key}.npy")
            if key != name:
                log.info("%.200r is saved as %.200r", name, key)
                if len(stored := _encoded(name)) <= _LONGEST_NAME:
                    member.comment = _TRUE_NAME + stored
            with archive.open(member, "w", force_zip64=True) as opened:
                write_npy(opened, arrays[name])


def saved_names(names: Collection[str]) -> dict[str, str]:
    """For each name a different key, which a zip can hold and which unpacks inside its folder."""
    keys, taken = {}, set(names)
    for name in names:
        if (key := _escaped(name)) != name:
            while key in taken:
                key += "_"
            taken.add(key)
        keys[name] = key
    return keys


def true_name(member: zipfile.ZipInfo) -> str:
    """The name that an array in a .npz was saved under, before any escapes."""
    if member.comment.startswith(_TRUE_NAME):
        return member.comment.removeprefix(_TRUE_NAME).decode(errors="surrogatepass")
    return member.filename.removesuffix(".npy")


def fixed_width(strings: Array) -> tuple[Array, Array]:
    """An object array of bytes as NumPy's own strings, and the length of each."""
    lengths = np.array([len(string) for string in strings.flat], np.int64).reshape(strings.shape)
    size, limits = int(lengths.max(initial=0)) * strings.size, current_limits()
    if size > limits.memory:
        raise refusal(limits, "memory", f"saving strings at one width needs {size:,} bytes")
    return strings.astype(np.bytes_), lengths


def whole_strings(strings: Array, lengths: Array, what: str) -> Array:
    """The reverse of `fixed_width`, for arrays from a file. Raises ValueError if they disagree."""
    if strings.dtype.kind != "S" or lengths.dtype.kind != "i" or (lengths < 0).any():
        raise ValueError("its strings and their lengths do not agree")
    require_unpackable(sum(map(int, lengths.flat)) - strings.nbytes, what)
    pairs = zip(strings.flat, lengths.flat, strict=True)
    whole = [bytes(string).ljust(length, b"\0") for string, length in pairs]
    return np.array(whole, object).reshape(strings.shape)


def as_given(stored: Array) -> Array:
    """What `write_npy` was given, from what it stored."""
    if stored.dtype.names != _STRING_FIELDS:
        return stored
    return whole_strings(stored["bytes"], stored["length"], "an array of strings")


def _escaped(name: str) -> str:
    """In the manner of a URL, but only where that is needed."""
    key = "".join(c if c.isprintable() and c != "\\" else _percent(c) for c in name)
    if {"", ".", ".."} & set(key.split("/")[:-1]) or key.rpartition("/")[2] == "..":
        key = key.replace("/", _percent("/")).replace("..", _percent(".."))
    if key.endswith(".npy"):  # np.load would give the array whose name lacks it
        key = key.removesuffix(".npy") + _percent(".") + "npy"
    if len(stored := _encoded(key)) > _LONGEST_NAME:
        key = f"{key[:_KEPT_OF_A_LONG_NAME]}#{hashlib.sha256(stored).hexdigest()[:16]}"
    return key


def _percent(text: str) -> str:
    return "".join(f"%{byte:02X}" for byte in _encoded(text))


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")

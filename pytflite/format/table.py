"""Reads the tables of a flatbuffer, and trusts none of its offsets.

A table opens with the distance back to its vtable. The vtable holds its own size, the table's size
and then, for each slot, where in the table that field lies: 0 if the field is left at its default.
Strings, vectors and other tables lie out of line, and their field is the distance forward to them.
"""

import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

from pytflite.arrays import Array
from pytflite.errors import ModelError
from pytflite.format.layout import OFFSET, layout, slot_count

_NUMBERS = {
    "Bool": "<?",
    "Int8": "<b",
    "Uint8": "<B",
    "Int32": "<i",
    "Uint32": "<I",
    "Int64": "<q",
    "Uint64": "<Q",
    "Float32": "<f",
    OFFSET: "<I",
}
_MOST_REREADS = 16


class Flatbuffer:
    """The bytes that tables are read from. `losses` names what was met and could not be kept."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self.losses: set[str] = set()
        self._bytes_left = _MOST_REREADS * len(content)

    def root(self, name: str) -> "Table":
        return Table(self, self.follow(0), name)

    def unpack(self, form: str, position: int) -> tuple[Any, ...]:
        if position < 0:
            raise self._overrun()
        try:
            return struct.unpack_from(form, self.content, position)
        except struct.error:
            raise self._overrun() from None

    def follow(self, position: int) -> int:
        return position + int(self.unpack("<I", position)[0])

    def require(self, position: int, size: int) -> None:
        if not 0 <= position <= len(self.content) - size:
            raise self._overrun()

    def _overrun(self) -> ModelError:
        return ModelError(
            f"the model is truncated or damaged: it points outside its {len(self.content):,} bytes"
        )

    def spend(self, size: int) -> None:
        """Many offsets may lead to one long vector, so a small file could take hours to read."""
        self._bytes_left -= size
        if self._bytes_left < 0:
            raise ModelError("the model is damaged: its tables repeat the same bytes over and over")


class Table:
    """The fields of one table, by their names in the schema."""

    __slots__ = ("_position", "fields", "file", "name", "offsets")

    def __init__(self, file: Flatbuffer, position: int, name: str) -> None:
        self.file, self._position, self.name, self.fields = file, position, name, layout(name)
        vtable = position - file.unpack("<i", position)[0]
        slots = max(file.unpack("<H", vtable)[0] // 2 - 2, 0)
        # A table's own slots and a few more, which tell of fields from a newer schema.
        self.offsets = file.unpack(f"<{min(slots, len(self.fields) + 4)}H", vtable + 4)
        if slots > len(self.fields) and any(self.offsets[slot_count(name) :]):
            file.losses.add(f"a field of {name} from a newer schema")

    def has(self, name: str) -> bool:
        return bool(self._place(name))

    def number(self, name: str) -> Any:
        field, place = self.fields[name], self._place(name)
        if place:
            return self.file.unpack(_NUMBERS[field.type], place)[0]
        return bool(field.default) if field.type == "Bool" else field.default

    def view(self, name: str) -> Array:
        """A vector of numbers, or the bytes of a string, left where it lies."""
        dtype = self.fields[name].element or np.dtype(np.uint8)
        start, length = self._vector(name, dtype.itemsize)
        return np.frombuffer(self.file.content, dtype.newbyteorder("<"), length, start)

    def array(self, name: str) -> Array:
        """The same, for a caller that goes through its elements."""
        view = self.view(name)
        self.file.spend(view.nbytes)
        return view

    def numbers(self, name: str) -> tuple[Any, ...]:
        return tuple(self.array(name).tolist()) if self._place(name) else ()

    def string(self, name: str) -> bytes:
        start, length = self._vector(name, 1)
        self.file.spend(length)
        return self.file.content[start : start + length]

    def copy(self, view: memoryview | None) -> bytes:
        """Bytes of the file that this table refers to other than by an offset."""
        self.file.spend(len(view or b""))
        return bytes(view or b"")

    def text(self, name: str) -> str:
        stored = self.string(name)
        try:
            return stored.decode()
        except UnicodeDecodeError:
            self.file.losses.add(f"a {self.name}.{name} that is not UTF-8")
            return stored.decode(errors="replace")

    def length(self, name: str) -> int:
        """How many tables a vector holds."""
        return self._vector(name, 4)[1]

    def table(self, name: str, kind: str) -> "Table | None":
        place = self._place(name)
        return Table(self.file, self.file.follow(place), kind) if place else None

    def tables(self, name: str, kind: str) -> Iterator["Table"]:
        start, length = self._vector(name, 4)
        self.file.spend(4 * length)
        for place in range(start, start + 4 * length, 4):
            yield Table(self.file, self.file.follow(place), kind)

    def _place(self, name: str) -> int:
        """Where the field lies in the file, or 0 if it is left out."""
        slot = self.fields[name].slot
        offset: int = self.offsets[slot] if slot < len(self.offsets) else 0
        return offset and self._position + offset

    def _vector(self, name: str, itemsize: int) -> tuple[int, int]:
        """Where the elements start, and how many there are."""
        if not (place := self._place(name)):
            return 0, 0
        header = self.file.follow(place)
        (length,) = self.file.unpack("<I", header)
        self.file.require(header + 4, length * itemsize)
        return header + 4, length

"""Reads the tables of a flatbuffer, and trusts none of its offsets.

A table opens with the distance back to its vtable. The vtable holds its own size, the table's size
and then, for each slot, where in the table that field lies: 0 if the field is left at its default.
Strings, vectors and other tables lie out of line, and their field is the distance forward to them.
"""

import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from pytflite.arrays import Array
from pytflite.errors import ModelError
from pytflite.format.layout import OFFSET, Field, layout, slot_count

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
_SIGNED, _UNSIGNED = struct.Struct("<i").unpack_from, struct.Struct("<I").unpack_from
_INT32 = np.dtype(np.int32)
_MOST_REREADS = 16
_MOST_VTABLES = 4096


class _Vtable(NamedTuple):
    fields: dict[str, Field]
    offsets: tuple[int, ...]  # by slot
    present: dict[str, int]  # the offsets of the fields that are not left out


class Flatbuffer:
    """The bytes that tables are read from. `losses` names what was met and could not be kept."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self.losses: set[str] = set()
        self.vtables: dict[tuple[int, str], _Vtable] = {}  # which most tables share with others
        self._bytes_left = _MOST_REREADS * len(content)

    def root(self, name: str) -> "Table":
        return Table(self, self.follow(0), name)

    def read_vtable(self, position: int, name: str) -> _Vtable:
        fields, slots = layout(name), max(self.unpack("<H", position)[0] // 2 - 2, 0)
        # A table's own slots and a few more, which tell of fields from a newer schema.
        offsets = self.unpack(f"<{min(slots, len(fields) + 4)}H", position + 4)
        if slots > len(fields) and any(offsets[slot_count(name) :]):
            self.losses.add(f"a field of {name} from a newer schema")
        stored = ((key, field.slot) for key, field in fields.items() if field.slot < len(offsets))
        vtable = _Vtable(fields, offsets, {key: offsets[at] for key, at in stored if offsets[at]})
        if len(self.vtables) < _MOST_VTABLES:
            self.vtables[position, name] = vtable
        return vtable

    def unpack(self, form: str, position: int) -> tuple[Any, ...]:
        if position < 0:
            raise self.overrun()
        try:
            return struct.unpack_from(form, self.content, position)
        except struct.error:
            raise self.overrun() from None

    def follow(self, position: int) -> int:
        distance: int = self.unpack("<I", position)[0]
        return position + distance

    def vector(self, position: int, itemsize: int) -> tuple[int, int]:
        """Where the elements start and how many there are, for the field at `position`."""
        content = self.content
        try:
            header = position + _UNSIGNED(content, position)[0]
            (length,) = _UNSIGNED(content, header)
        except struct.error:
            raise self.overrun() from None
        if header + 4 + length * itemsize > len(content):
            raise self.overrun()
        return header + 4, length

    def overrun(self) -> ModelError:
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

    __slots__ = ("_position", "_present", "fields", "file", "name", "offsets")

    def __init__(self, file: Flatbuffer, position: int, name: str) -> None:
        self.file, self._position, self.name = file, position, name
        try:
            vtable = position - _SIGNED(file.content, position)[0]
        except struct.error:
            raise file.overrun() from None
        known = file.vtables.get((vtable, name)) or file.read_vtable(vtable, name)
        self.fields, self.offsets, self._present = known

    def has(self, name: str) -> bool:
        return name in self._present

    def number(self, name: str) -> Any:
        field = self.fields[name]
        if offset := self._present.get(name):
            return self.file.unpack(_NUMBERS[field.type], self._position + offset)[0]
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
        if not (offset := self._present.get(name)):
            return ()
        if self.fields[name].element is not _INT32:
            return tuple(self.array(name).tolist())
        start, length = self.file.vector(self._position + offset, 4)  # shapes and indices
        self.file.spend(4 * length)
        return struct.unpack_from(f"<{length}i", self.file.content, start)

    def string(self, name: str) -> bytes:
        if not (offset := self._present.get(name)):
            return b""
        start, length = self.file.vector(self._position + offset, 1)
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
        offset = self._present.get(name)
        return Table(self.file, self.file.follow(self._position + offset), kind) if offset else None

    def tables(self, name: str, kind: str) -> Iterator["Table"]:
        start, length = self._vector(name, 4)
        self.file.spend(4 * length)
        for number, distance in enumerate(self.file.unpack(f"<{length}I", start)):
            yield Table(self.file, start + 4 * number + distance, kind)

    def _vector(self, name: str, itemsize: int) -> tuple[int, int]:
        offset = self._present.get(name)
        return self.file.vector(self._position + offset, itemsize) if offset else (0, 0)

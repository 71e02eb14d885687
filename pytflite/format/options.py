"""Operator options: a table of the schema for a builtin, a flexbuffer map for a custom operator."""

import functools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from pytflite.errors import ModelError
from pytflite.format.layout import OFFSET, enumeration, layout, slot_count
from pytflite.format.table import Table
from pytflite.host import import_late

# The schema has two unions of option tables, because the first ran out of codes.
UNIONS = {
    "builtin_options": enumeration("BuiltinOptions"),
    "builtin_options2": enumeration("BuiltinOptions2") | {"StablehloCaseOptions": 23},
}
_NEWER_FIELDS = {("FullyConnectedOptions", 5): "quant_spec"}


class Options(Mapping[str, Any]):
    """An operator's options by their schema names: `options.stride_w` or `options["stride_w"]`."""

    def __init__(self, table: str = "", /, **values: Any) -> None:
        self.table = table
        self._values = values

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._values:
            raise AttributeError(f"there is no option {name!r}")
        return self._values[name]

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return f"Options({self.table!r}, **{self._values!r})"


def decode_options(stored: Table) -> Options:
    """Scalars become numbers, vectors tuples, and strings and byte vectors `bytes`."""
    values = {}
    for name, field in stored.fields.items():
        if field.type != OFFSET:
            values[name] = stored.number(name)
        elif field.element is None or field.element == np.uint8:
            values[name] = stored.string(name)
        else:
            values[name] = stored.numbers(name)
    return Options(stored.name, **values)


def newer_option(stored: Table) -> str | None:
    """The name of a field that is set in the file and that we do not know."""
    for slot in range(slot_count(stored.name), len(stored.offsets)):
        if stored.offsets[slot]:
            name = _NEWER_FIELDS.get((stored.name, slot), f"<field {slot}>")
            return f"the option {stored.name}.{name}"
    return None


@functools.cache
def zeroed_options(table: str) -> Options:
    """What the native runtimes use when an operator has no options: zeros, not the defaults."""
    fields = layout(table).items()
    return Options(table, **{name: 0 if field.element is None else () for name, field in fields})


def decode_custom_options(stored: bytes) -> Options:
    """The flexbuffer map in which a custom operator keeps its options."""
    if not stored:
        return Options()
    try:
        values = import_late("pytflite.format.flexbuffer").read_flexbuffer(stored)
    except ModelError as error:
        raise ModelError(f"the custom options are not a flexbuffer ({error})") from error
    if not isinstance(values, dict):
        raise ModelError("the custom options are not a flexbuffer map")
    return Options(**values)

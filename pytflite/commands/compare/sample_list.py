"""Splits files, folders and stacked arrays into samples."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pytflite.arrays import Array, Shape
from pytflite.commands.compare.recorded_sides import rows_of
from pytflite.commands.compare.side import Slot, squeezed
from pytflite.errors import BadValueError
from pytflite.files import FilePath
from pytflite.format.records import TensorRecord
from pytflite.inputs.input_array import InputArray
from pytflite.inputs.load import TEXT_SUFFIXES, read_sample
from pytflite.inputs.readers.named_arrays import BUNDLE_SUFFIXES, member_array, read_bundle
from pytflite.inputs.readers.numpy_files import read_npy
from pytflite.inputs.request import Inputs, Source
from pytflite.runtime.tensor import Tensor

log = logging.getLogger(__name__)

_INPUT_PREFIXES = ("in", "x", "arr_")

Item = FilePath | InputArray
Sources = Mapping[str, Item]  # by the name of a port


@dataclass(frozen=True)
class Port:
    """One input, as the sides that run take it."""

    names: tuple[str, ...]
    slots: tuple[Slot, ...]
    recorded: Slot | None  # the same input in a trace

    @property
    def name(self) -> str:
        return self.names[0]


class FolderFile(str):
    """A file that the user did not name, and that may be no sample at all."""


def list_samples(inputs: Inputs, recorded: Sources, ports: Sequence[Port]) -> list[Sources]:
    """An input that is given once serves every sample."""
    columns = {
        port.name: [item for source in sources for item in _expanded(source, port)]
        for port, sources in _assigned(inputs, recorded, ports).items()
    }
    counts = {name: len(column) for name, column in columns.items()}
    if len(set(counts.values()) - {1}) > 1:
        raise BadValueError(f"the inputs have different numbers of samples: {counts}")
    return [
        {name: column[row % len(column)] for name, column in columns.items()}
        for row in range(max(counts.values(), default=1))
    ]


def find_inputs(
    arrays: Mapping[str, Array], ports: Sequence[Port], by_shape: bool = True, spare: int = 0
) -> dict[str, str]:
    """The array for each port: by name or, while more than `spare` are left, by shape."""
    found = {p.name: key for p in ports for key in reversed(p.names) if key in arrays}
    for port in ports if by_shape else ():
        left = [key for key in arrays if key not in found.values()]
        if port.name in found or len(left) <= spare:
            continue
        fitting = [key for key in left if _count(arrays[key].shape, port)]
        if len(fitting) > 1:
            called = [key for key in fitting if key.lower().startswith(_INPUT_PREFIXES)]
            if not called:
                raise BadValueError(
                    f"each of the arrays {fitting} could be the input {port.name!r}: give the "
                    "right one that name"
                )
            fitting = called
        if fitting:
            found[port.name] = fitting[0]
    return found


def layout_change(shape: Shape, record: TensorRecord) -> tuple[int, ...] | None:
    """The axes that move an array's channels to the input's end, if only that makes it fit."""
    rank = len(shape)
    if rank < 3 or _fits(shape, record):
        return None
    for axes in ((0, *range(2, rank), 1), (0, rank - 1, *range(1, rank - 1))):
        if _fits(tuple(shape[axis] for axis in axes), record):
            return axes
    return None


def _assigned(inputs: Inputs, recorded: Sources, ports: Sequence[Port]) -> dict[Port, list[Item]]:
    by_name = {name: port for port in reversed(ports) for name in port.names}
    assigned = {by_name[name]: [item] for name, item in recorded.items()}
    for name, source in inputs.named.items():
        if name not in by_name:
            known = [port.name for port in ports]
            raise BadValueError(f"there is no input {name!r}: the inputs are {known}")
        if by_name[name] in assigned:
            raise BadValueError(f"the input {name!r} is given twice")
        assigned[by_name[name]] = [_item(source)]
    free, in_order = [port for port in ports if port not in assigned], []
    for item in map(_item, inputs.sources):
        if len(free) > 1 and not isinstance(item, InputArray) and _suffix(item) in BUNDLE_SUFFIXES:
            for port, values in _members(item, free).items():
                assigned.setdefault(port, []).append(values)
        else:
            in_order.append(item)
    free = [port for port in free if port not in assigned]
    if len(free) > 1 and in_order:
        log.info("inputs without a name fill %s in that order", [port.name for port in free])
    if len(free) == 1 and in_order:
        return assigned | {free[0]: in_order}
    if len(in_order) > len(free):
        raise BadValueError(
            f"too many inputs are given for {[port.name for port in ports]}: for several samples, "
            "give each input a folder or a stacked array"
        )
    return assigned | {port: [item] for port, item in zip(free, in_order, strict=False)}


def _item(source: Source) -> Item:
    if isinstance(source, str | os.PathLike):
        return source
    return InputArray("the array", np.asarray(source))


def _members(path: FilePath, ports: Sequence[Port]) -> dict[Port, InputArray]:
    shown, bundle = repr(os.fspath(path)), read_bundle(path)
    # JSON may hold anything beside the inputs, so other members are read only if they must be.
    named = [key for key in bundle if any(key in port.names for port in ports)]
    arrays = {
        key: member_array(member, f"{key!r} in {shown}")
        for key, member in bundle.items()
        if not named or key in named or isinstance(member, np.ndarray)
    }
    if len(arrays) == len(ports) == 1:
        return {ports[0]: InputArray(shown, next(iter(arrays.values())))}
    if not (keys := find_inputs(arrays, ports)):
        raise BadValueError(
            f"{shown} holds the arrays {list(arrays)}, and none has the name or the shape of an "
            f"input: {[port.name for port in ports]}"
        )
    found = {port: keys[port.name] for port in ports if port.name in keys}
    if guessed := {port.name: key for port, key in found.items() if key not in port.names}:
        log.info("%s: by their shapes, the inputs are %s", shown, guessed)
    return {port: InputArray(f"{key!r} in {shown}", arrays[key]) for port, key in found.items()}


def _expanded(item: Item, port: Port) -> Sequence[Item]:
    if isinstance(item, InputArray):
        stack = item
    elif Path(item).is_dir():
        return files_under(Path(item))
    elif _suffix(item) == ".npy":
        stack = InputArray(repr(os.fspath(item)), read_npy(item))
    elif _suffix(item) in BUNDLE_SUFFIXES:
        stack = _members(item, [port])[port]
    elif _suffix(item) in TEXT_SUFFIXES:
        slot = port.slots[0]
        stack = read_sample(item, Tensor(slot.index, slot.record), Inputs())
    else:
        return [item]
    count = _count(stack.values.shape, port) or 1  # a misfit is refused when it is loaded
    return [replace(stack, values=rows_of(stack.values, row, count)) for row in range(count)]


def files_under(folder: Path) -> list[FolderFile]:
    files = [
        FolderFile(path)
        for path in sorted(folder.rglob("*"))
        if path.is_file() and not any(p.startswith(".") for p in path.relative_to(folder).parts)
    ]
    if not files:
        raise BadValueError(f"{str(folder)!r} holds no samples")
    return files


def _suffix(path: FilePath) -> str:
    return Path(path).suffix.lower()


def _count(shape: Shape, port: Port) -> int:
    """How many samples an array of this shape holds, which is 0 if it does not fit."""
    for record in (slot.record for slot in port.slots):
        batch = record.shape[0] if record.shape else 1
        is_stack = len(record.shape) > 1 and batch == 1  # even if the batch axis is open
        for size in (1, batch) if is_stack else (0, 1, batch):  # 0 for the whole array
            if size and (not shape or not shape[0] or shape[0] % size):
                continue
            part = (size, *shape[1:]) if size else shape
            if _fits(part, record) or layout_change(part, record):
                return shape[0] // size if size else 1
        if _fits(shape, record):
            return 1
    return 0


def _fits(shape: Shape, record: TensorRecord) -> bool:
    allowed = record.shape_signature or record.shape
    sizes = zip(shape, allowed, strict=False)
    if len(shape) == len(allowed) and all(wanted in (-1, size) for size, wanted in sizes):
        return True
    return squeezed(shape) in (squeezed(record.shape), (int(np.prod(record.shape)),))

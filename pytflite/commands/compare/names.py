"""Pairs tensors by what they are called."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable

from pytflite.commands.compare.side import Slot

Partners = dict[Slot, Slot]  # from the subject's to the reference's

_INDEX_KEY = re.compile(r"(?:t|tensor_?)?([0-9]{1,9})")


def by_signature(reference: dict[str, Slot], subject: dict[str, Slot]) -> Partners:
    """An end without a name goes by its index, which means nothing in another graph."""
    shared = [name for name, slot in subject.items() if name != f"#{slot.index}"]
    return {subject[name]: reference[name] for name in shared if name in reference}


def by_name(reference: Iterable[Slot], subject: Iterable[Slot]) -> Partners:
    """By the whole name, and then by the last of the layers that the converter fused."""
    reference, subject = list(reference), list(subject)
    found: Partners = {}
    for key in (lambda slot: slot.name, _last_fused):
        theirs = _unique(reference, key)
        matches = {slot: theirs[k] for k, slot in _unique(subject, key).items() if k in theirs}
        taken = set(found.values())
        found = {slot: match for slot, match in matches.items() if match not in taken} | found
    return found


def could_be_called(slot: Slot, key: str) -> bool:
    """Whether a file's array may be this tensor: "dense" for "net/dense/Relu;net/dense/MatMul",
    or "12", "t12" or "tensor_12" for tensor 12."""
    if index := _INDEX_KEY.fullmatch(key):
        return slot.index == int(index[1])
    return f"/{key.removesuffix(':0')}/" in f"/{_last_fused(slot).removesuffix(':0')}/"


def _last_fused(slot: Slot) -> str:
    """The converter joins the names of fused layers with ";", the last layer first."""
    return slot.name.partition(";")[0]


def _unique(slots: Iterable[Slot], key: Callable[[Slot], str]) -> dict[str, Slot]:
    groups = defaultdict(list)
    for slot in dict.fromkeys(slots):
        groups[key(slot)].append(slot)
    return {name: group[0] for name, group in groups.items() if name and len(group) == 1}

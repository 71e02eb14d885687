"""Pairs tensors by what they are called."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from pytflite.commands.compare.sides.side import SideTensor

Partners = dict[SideTensor, SideTensor]  # from the subject's to the reference's


def by_signature(reference: dict[str, SideTensor], subject: dict[str, SideTensor]) -> Partners:
    """An end without a name goes by its index, which means nothing in another graph."""
    shared = [name for name, tensor in subject.items() if name != f"#{tensor.index}"]
    return {subject[name]: reference[name] for name in shared if name in reference}


def by_name(reference: Iterable[SideTensor], subject: Iterable[SideTensor]) -> Partners:
    """By the whole name, and then by the last of the layers that the converter fused."""
    reference, subject = list(reference), list(subject)
    found: Partners = {}
    for key in (lambda tensor: tensor.name, _last_fused):
        theirs = _unique(reference, key)
        matches = {tensor: theirs[k] for k, tensor in _unique(subject, key).items() if k in theirs}
        taken = set(found.values())
        found = {tensor: match for tensor, match in matches.items() if match not in taken} | found
    return found


def _last_fused(tensor: SideTensor) -> str:
    """The converter joins the names of fused layers with ";", the last layer first."""
    return tensor.name.partition(";")[0]


def _unique(
    tensors: Iterable[SideTensor], key: Callable[[SideTensor], str]
) -> dict[str, SideTensor]:
    groups = defaultdict(list)
    for tensor in dict.fromkeys(tensors):
        groups[key(tensor)].append(tensor)
    return {name: group[0] for name, group in groups.items() if name and len(group) == 1}

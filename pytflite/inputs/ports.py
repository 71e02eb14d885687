"""The inputs to be filled: those of one model, or those of two, paired."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol, TypeVar

from pytflite.errors import BadValueError
from pytflite.format.records import TensorRecord
from pytflite.runtime.tensor import Tensor


class _Input(Protocol):
    @property
    def index(self) -> int: ...

    @property
    def record(self) -> TensorRecord: ...


T = TypeVar("T", bound=_Input)


@dataclass(frozen=True)
class Port:
    """One input, with its tensor in each model that is fed.

    Values are fitted to these tensors' shapes. An invoke may resize a graph's own tensors, so
    whoever loads one sample after another gives copies.
    """

    names: tuple[str, ...]  # all that a user may call it, and first the one that messages use
    tensors: tuple[Tensor, ...]  # of a pair, the reference's is first

    @property
    def name(self) -> str:
        return self.names[0]


def ports_of(
    inputs: Mapping[str, Tensor], reference: Mapping[str, Tensor] | None = None
) -> list[Port]:
    """A port for each of a model's inputs, in their order, shared with `reference` if given."""
    partners = pair_inputs(reference or {}, inputs)
    named = [*inputs.items(), *(reference or {}).items()]
    if reference is not None and {t for _, t in named} != {*partners, *partners.values()}:
        raise BadValueError(
            f"the two models take different inputs: {list(reference)} and {list(inputs)}"
        )
    ports = []
    for own in dict.fromkeys(inputs.values()):
        tensors = (partners[own], own) if partners else (own,)
        names = [name for name, tensor in named if tensor in tensors]
        ports.append(Port((*names, *(tensor.name for tensor in reversed(tensors))), tensors))
    return ports


def pair_inputs(reference: Mapping[str, T], subject: Mapping[str, T]) -> dict[T, T]:
    """The reference's input for each of the subject's.

    They pair by the signatures' names or else the tensors', then by size, and then in order.
    """
    # An input without a name goes by its index, which means nothing in another graph.
    signed = {name: end for name, end in subject.items() if name != f"#{end.index}"}
    found = _same_keys(reference, signed)
    found = found or _same_keys(_by_tensor_name(reference), _by_tensor_name(subject))
    free = [end for end in dict.fromkeys(reference.values()) if end not in found.values()]
    for is_strict in (True, False):
        for end in subject.values():
            fitting = [other for other in free if not is_strict or _size(other) == _size(end)]
            if end not in found and fitting:
                found[end] = fitting[0]
                free.remove(fitting[0])
    return found


def _same_keys(reference: Mapping[str, T], subject: Mapping[str, T]) -> dict[T, T]:
    return {end: reference[key] for key, end in subject.items() if key in reference}


def _by_tensor_name(inputs: Mapping[str, T]) -> dict[str, T]:
    counts = Counter(end.record.name for end in set(inputs.values()))
    return {n: end for end in inputs.values() if (n := end.record.name) and counts[n] == 1}


def _size(end: _Input) -> int:
    return math.prod(end.record.shape)

"""A summary of a data set's right answers, from which the task is chosen."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from pytflite.arrays import Array
from pytflite.inputs.readers.stacks import Stack

_MOST_CLASSES = 2**18  # more whole numbers than this are quantities, and are not kept


@dataclass(frozen=True)
class Truth:
    form: str  # for messages
    size: int = 1  # values for each sample
    names: tuple[str, ...] = ()  # sorted, if each sample has a name
    numbers: frozenset[int] = frozenset()  # if each has a whole number, or a one-hot row
    is_whole: bool = False  # it holds nothing but whole numbers


def named_truth(names: Iterable[str]) -> Truth:
    return Truth("names", names=tuple(sorted(names)))


def summarize(stack: Stack) -> Truth:
    size, form = math.prod(stack.shape[1:]), f"{stack.dtype}{list(stack.shape)}"
    if stack.dtype.kind in "SU" and size == 1:
        return named_truth({name_in(row) for row in stack.rows()})
    if stack.dtype.kind not in "biuf":
        return Truth(form, 0)
    numbers: set[int] = set()
    are_classes = True
    for block in stack.blocks():
        rows = block.reshape(len(block), size).astype(np.float64)
        if not (np.isfinite(rows).all() and (rows % 1 == 0).all()):
            return Truth(form, size)
        if size > 1 and not (np.isin(rows, (0, 1)).all() and (rows.sum(1) == 1).all()):
            are_classes = False
        if are_classes:
            numbers.update(map(int, rows[:, 0] if size == 1 else rows.argmax(1)))
            are_classes = len(numbers) <= _MOST_CLASSES
    return Truth(form, size, numbers=frozenset(numbers if are_classes else ()), is_whole=True)


def name_in(row: Array) -> str:
    name = row.item()
    return name.decode(errors="replace") if isinstance(name, bytes) else str(name)


def number_in(row: Array) -> int:
    return int(row.item() if row.size == 1 else row.argmax())

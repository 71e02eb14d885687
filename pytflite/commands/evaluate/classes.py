"""The model's class for each name or number in a data set."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pytflite.arrays import Array
from pytflite.errors import BadValueError


@dataclass(frozen=True)
class Labels:
    names: Mapping[int, str]
    are_given: bool  # by the user, and not found inside the model


def read_classes(
    truth: Array, classes: int, labels: Labels
) -> tuple[list[int], Mapping[int, str], str]:
    """Each sample's class, the classes' names, and the rule that was followed."""
    is_column = truth.size == len(truth)
    if is_column and truth.dtype.kind in "SU":
        text = np.char.decode(truth, errors="replace") if truth.dtype.kind == "S" else truth
        names = text.ravel().tolist()
        class_of, called, rule = match_names(sorted(set(names)), classes, labels)
        return [class_of[name] for name in names], called, rule
    if truth.dtype.kind in "biuf" and np.isfinite(truth).all() and (truth % 1 == 0).all():
        if is_column:
            numbers = [int(number) for number in truth.flat]
            _require_classes(numbers, classes)
            return numbers, labels.names, "the data set gives each sample's class by number"
        is_binary = truth.shape[1:] == (classes,) and np.isin(truth, (0, 1)).all()
        if is_binary and (truth.sum(1) == 1).all():
            return truth.argmax(1).tolist(), labels.names, "the data set's classes are one-hot rows"
    raise BadValueError(
        f"the data set's classes are {truth.dtype}{list(truth.shape)}, and must be whole numbers, "
        f"names, or one-hot rows of {classes}"
    )


def match_names(
    names: Sequence[str], classes: int, labels: Labels
) -> tuple[dict[str, int], Mapping[int, str], str]:
    """The class of each of the sorted names, what to call the classes, and the rule followed."""
    by_label = {name: _classes_labelled(name, labels.names) for name in names}
    if not any(by_label.values()) and all(name.isdecimal() for name in names):
        _require_classes(map(int, names), classes)
        called = labels.names or {int(name): name for name in names}
        return {name: int(name) for name in names}, called, "each name is its class's number"
    if labels.are_given or any(by_label.values()):
        for name, found in by_label.items():
            if len(found) != 1:
                problem = f"the label of each of the classes {found}" if found else "not a label"
                raise BadValueError(f"{name!r} is {problem}: rename it, or give other --labels")
        class_of = {name: found[0] for name, found in by_label.items()}
        return class_of, labels.names, "names are found in the labels"
    if len(names) != classes:
        raise BadValueError(
            f"the data set names {len(names):,} classes and the model has {classes:,}: "
            "give --labels, or name each by its number"
        )
    rule = (
        f"names are numbered in sorted order, from {names[0]!r} = 0 to {names[-1]!r} = "
        f"{classes - 1} (give --labels if the model was trained on another order)"
    )
    return {name: index for index, name in enumerate(names)}, dict(enumerate(names)), rule


def _classes_labelled(name: str, labels: Mapping[int, str]) -> list[int]:
    exact = [index for index, label in labels.items() if label == name]
    loose = _loosely(name)
    return exact or [index for index, label in labels.items() if _loosely(label) == loose]


def _loosely(name: str) -> str:
    # macOS stores a name's accents apart from its letters.
    return unicodedata.normalize("NFC", name).casefold().replace("_", " ")


def _require_classes(numbers: Iterable[int], classes: int) -> None:
    for number in numbers:
        if not 0 <= number < classes:
            raise BadValueError(
                f"the data set has the class {number}, and the model's are 0 to {classes - 1}"
            )

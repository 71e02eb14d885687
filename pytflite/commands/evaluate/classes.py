"""The model's class for each name or number in a data set."""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from pytflite.arrays import Array
from pytflite.commands.evaluate.records import Confusion
from pytflite.commands.evaluate.truth import Truth, name_in, number_in
from pytflite.errors import BadValueError

_NORMAL_NAMES = ("normal", "good", "ok", "0")
_MOST_SHOWN = 5


@dataclass(frozen=True)
class Labels:
    names: Mapping[int, str]
    are_given: bool  # by the user, and not found inside the model


@dataclass(frozen=True)
class Classes:
    """What a task's classes are called, and which of them each right answer stands for."""

    count: int = 0
    names: Mapping[int, str] = field(default_factory=dict)
    rule: str | None = None  # None if the data set has no classes
    by_name: Mapping[str, int] = field(default_factory=dict)  # empty if it gives numbers
    is_assumed: bool = False  # nothing says that the model was trained on this order

    def class_of(self, answer: Array) -> int:
        return self.by_name[name_in(answer)] if self.by_name else number_in(answer)


def match_classes(truth: Truth | None, count: int, labels: Labels) -> Classes:
    if truth is None:
        return Classes(count, labels.names)
    if truth.names:
        return _match_names(truth.names, count, labels)
    if truth.numbers and truth.size == 1:
        _require_classes(sorted(truth.numbers), count)
        return Classes(count, labels.names, "the data set gives each sample's class by number")
    if truth.numbers and truth.size == count:
        return Classes(count, labels.names, "the data set's classes are one-hot rows")
    raise BadValueError(
        f"the data set's classes are {truth.form}, and must be whole numbers, names, or one-hot "
        f"rows of {count}"
    )


def anomaly_classes(truth: Truth) -> Classes:
    """Class 1 is the anomalies, which may be of several kinds."""
    names = {0: "normal", 1: "anomaly"}
    if truth.size == 1 and truth.numbers == {0, 1}:
        return Classes(2, names, "0 is normal, and 1 an anomaly")
    normal = [name for name in truth.names if name.casefold() in _NORMAL_NAMES]
    if len(normal) != 1 or len(truth.names) < 2:
        raise BadValueError(
            "--task anomaly needs both normal samples and anomalies: label them 0 and 1, or "
            f"give the normal ones one of the names {list(_NORMAL_NAMES)}"
        )
    by_name = {name: int(name not in normal) for name in truth.names}
    return Classes(2, names, f"{normal[0]!r} is normal, and all else is an anomaly", by_name)


def require_order_borne_out(classes: Classes, confusion: Sequence[Confusion]) -> None:
    """Stop if classes have changed places, as they do when an assumed order is the wrong one.

    A weak or broken model sends many classes to a few. Only a wrong order sends them in circles.
    """
    if not classes.is_assumed:
        return
    counts = Counter({(cell.actual, cell.predicted): cell.count for cell in confusion})
    sizes: Counter[int] = Counter()
    for cell in confusion:
        sizes[cell.actual] += cell.count
    moves = {
        actual: predicted
        for (actual, predicted), count in counts.items()
        if 2 * count > sizes[actual] and predicted is not None and predicted != actual
    }
    # What is left once the ends of chains are gone is circles.
    while True:
        targets = set(moves.values())
        kept = {one: other for one, other in moves.items() if one in targets and other in moves}
        if len(kept) == len(moves):
            break
        moves = kept
    moved = sum(counts[move] for move in moves.items())
    stayed = sum(counts[actual, actual] for actual in moves)
    if moves and moved - stayed >= 2 * math.sqrt(moved + stayed):  # twice what chance gives
        name_of = {index: name for name, index in classes.by_name.items()}
        shown = [f"{name_of[a]!r} in class {b}" for a, b in sorted(moves.items())[:_MOST_SHOWN]]
        raise BadValueError(
            f"the model seems to number its classes in another order: it puts {', '.join(shown)}"
            f"{', and so on' * (len(moves) > _MOST_SHOWN)}. Give --labels, with the data set's "
            "names in the order that the model was trained on"
        )


def _match_names(names: Sequence[str], count: int, labels: Labels) -> Classes:
    by_label = {name: _classes_labelled(name, labels.names) for name in names}
    if not any(by_label.values()) and all(name.isdecimal() for name in names):
        numbers = {name: int(name) for name in names}
        _require_classes(numbers.values(), count)
        called = labels.names or {number: name for name, number in numbers.items()}
        # Keras and torchvision sort folders as text, which puts 10 before 2.
        is_assumed = not labels.are_given and [*numbers.values()] != sorted(numbers.values())
        return Classes(count, called, "each name is its class's number", numbers, is_assumed)
    if labels.are_given or any(by_label.values()):
        for name, found in by_label.items():
            if len(found) != 1:
                problem = f"the label of each of the classes {found}" if found else "not a label"
                raise BadValueError(f"{name!r} is {problem}: rename it, or give other --labels")
        by_name = {name: found[0] for name, found in by_label.items()}
        return Classes(count, labels.names, "names are found in the labels", by_name)
    if len(names) != count:
        raise BadValueError(
            f"the data set names {len(names):,} classes and the model has {count:,}: "
            "give --labels, or name each by its number"
        )
    rule = (
        f"names are numbered in sorted order, from {names[0]!r} = 0 to {names[-1]!r} = {count - 1}"
    )
    by_name = {name: index for index, name in enumerate(names)}
    return Classes(count, dict(enumerate(names)), rule, by_name, is_assumed=True)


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

"""A data set as a stream of samples, each with its true class."""

import logging
import os
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pytflite.arrays import Array
from pytflite.errors import BadValueError
from pytflite.files import FilePath
from pytflite.inputs.readers.numpy_files import read_npz

log = logging.getLogger(__name__)

LABEL_KEYS = ("labels", "label", "y")
_SYSTEM_FILES = {"Thumbs.db", "desktop.ini", "__MACOSX"}


@dataclass(frozen=True, eq=False)
class Item:
    name: str
    actual: int
    source: Path | Mapping[str, Array]  # a file, or its row of each array


@dataclass(frozen=True)
class Dataset:
    items: Callable[[], Iterator[Item]]  # starts a new pass
    size: int
    class_names: Mapping[int, str]
    class_rule: str


@dataclass(frozen=True)
class Labels:
    names: Mapping[int, str]
    are_given: bool  # by the user, and not found inside the model


def open_dataset(path: FilePath, classes: int, labels: Labels) -> Dataset:
    if Path(path).is_dir():
        dataset = _open_folder(Path(path).absolute(), classes, labels)
    elif Path(path).suffix.lower() == ".npz":
        dataset = _open_npz(path, classes, labels)
    else:
        raise BadValueError(f"{os.fspath(path)!r} is neither a folder nor a .npz file")
    if not dataset.size:
        raise BadValueError(f"{os.fspath(path)!r} holds no samples")
    log.info("classes: %s", dataset.class_rule)
    return dataset


def _open_folder(root: Path, classes: int, labels: Labels) -> Dataset:
    folders = sorted(entry.name for entry in _visible(root) if entry.is_dir())
    if not folders:
        raise BadValueError(f"{str(root)!r} must hold a folder of samples for each class")
    if loose := sum(not entry.is_dir() for entry in _visible(root)):
        log.info("left out %d files that are in no class's folder", loose)
    class_of, names, rule = _match_names(folders, classes, labels)

    def items() -> Iterator[Item]:
        for folder in folders:
            for file in _files_under(root / folder):
                yield Item(file.relative_to(root).as_posix(), class_of[folder], file)

    return Dataset(items, sum(1 for _ in items()), names, rule)


def _visible(folder: Path) -> Iterator["os.DirEntry[str]"]:
    """Unlike listing or sorting a folder, this holds one entry at a time."""
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                if not entry.name.startswith(".") and entry.name not in _SYSTEM_FILES:
                    yield entry
    except OSError as error:
        raise BadValueError(f"could not list {str(folder)!r}: {error.strerror}") from error


def _files_under(folder: Path) -> Iterator[Path]:
    """A link to a folder is not followed, as it may loop. It is named as unreadable."""
    for entry in _visible(folder):
        if entry.is_dir(follow_symlinks=False):
            yield from _files_under(Path(entry))
        else:
            yield Path(entry)


def _match_names(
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


def _open_npz(path: FilePath, classes: int, labels: Labels) -> Dataset:
    shown, arrays = repr(os.fspath(path)), read_npz(path)
    keys = [key for key in LABEL_KEYS if key in arrays]
    if len(keys) != 1 or len(arrays) < 2:
        raise BadValueError(
            f"{shown} holds the arrays {list(arrays)}, and must hold the samples, and their "
            f"classes under one of the names {list(LABEL_KEYS)}"
        )
    truth = arrays.pop(keys[0])
    if not truth.ndim or any(array.shape[:1] != truth.shape[:1] for array in arrays.values()):
        shapes = {key: list(array.shape) for key, array in {**arrays, keys[0]: truth}.items()}
        raise BadValueError(f"each array of {shown} must have a row for each sample: {shapes}")
    actual, names, rule = _read_classes(truth, classes, labels)

    def items() -> Iterator[Item]:
        for row, index in enumerate(actual):
            yield Item(f"row {row}", index, {key: array[row, ...] for key, array in arrays.items()})

    return Dataset(items, len(actual), names, rule)


def _read_classes(
    truth: Array, classes: int, labels: Labels
) -> tuple[list[int], Mapping[int, str], str]:
    """Each sample's class, the classes' names, and the rule that was followed."""
    is_column = truth.size == len(truth)
    if is_column and truth.dtype.kind in "SU":
        text = np.char.decode(truth, errors="replace") if truth.dtype.kind == "S" else truth
        names = text.ravel().tolist()
        class_of, called, rule = _match_names(sorted(set(names)), classes, labels)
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

"""A data set as a stream of samples, each with its true class."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pytflite.commands.evaluate.classes import Labels, match_names, read_classes
from pytflite.errors import BadValueError
from pytflite.files import FilePath
from pytflite.inputs.folders import files_under, visible_entries
from pytflite.inputs.matching import match_members
from pytflite.inputs.ports import Port
from pytflite.inputs.readers.numpy_files import read_npz
from pytflite.inputs.request import Inputs
from pytflite.inputs.samples import Sample, stack_row

log = logging.getLogger(__name__)

_LABEL_KEYS = ("labels", "label", "y")


@dataclass(frozen=True, eq=False)
class Example:
    """A sample and its true class."""

    name: str
    actual: int
    sample: Sample


@dataclass(frozen=True)
class Dataset:
    examples: Callable[[], Iterator[Example]]  # starts a new pass
    size: int
    class_names: Mapping[int, str]
    class_rule: str


def open_dataset(
    path: FilePath, ports: Sequence[Port], reading: Inputs, classes: int, labels: Labels
) -> Dataset:
    if Path(path).is_dir():
        dataset = _open_folder(Path(path).absolute(), ports, reading, classes, labels)
    elif Path(path).suffix.lower() == ".npz":
        dataset = _open_npz(path, ports, reading, classes, labels)
    else:
        raise BadValueError(f"{os.fspath(path)!r} is neither a folder nor a .npz file")
    if not dataset.size:
        raise BadValueError(f"{os.fspath(path)!r} holds no samples")
    log.info("classes: %s", dataset.class_rule)
    return dataset


def _open_folder(
    root: Path, ports: Sequence[Port], reading: Inputs, classes: int, labels: Labels
) -> Dataset:
    if len(ports) != 1:
        raise BadValueError(f"the model takes {[p.name for p in ports]}: use a .npz data set")
    folders = sorted(entry.name for entry in visible_entries(root) if entry.is_dir())
    if not folders:
        raise BadValueError(f"{str(root)!r} must hold a folder of samples for each class")
    if loose := sum(not entry.is_dir() for entry in visible_entries(root)):
        log.info("left out %d files that are in no class's folder", loose)
    class_of, names, rule = match_names(folders, classes, labels)

    def examples() -> Iterator[Example]:
        for folder in folders:
            for file in files_under(root / folder):
                sample = Sample({ports[0].name: file}, reading, is_from_folder=True)
                yield Example(file.relative_to(root).as_posix(), class_of[folder], sample)

    return Dataset(examples, sum(1 for _ in examples()), names, rule)


def _open_npz(
    path: FilePath, ports: Sequence[Port], reading: Inputs, classes: int, labels: Labels
) -> Dataset:
    shown, arrays = repr(os.fspath(path)), read_npz(path)
    keys = [key for key in _LABEL_KEYS if key in arrays]
    if len(keys) != 1 or len(arrays) < 2:
        raise BadValueError(
            f"{shown} holds the arrays {list(arrays)}, and must hold the samples, and their "
            f"classes under one of the names {list(_LABEL_KEYS)}"
        )
    truth = arrays.pop(keys[0])
    if not truth.ndim or any(array.shape[:1] != truth.shape[:1] for array in arrays.values()):
        shapes = {key: list(array.shape) for key, array in {**arrays, keys[0]: truth}.items()}
        raise BadValueError(f"each array of {shown} must have a row for each sample: {shapes}")
    actual, names, rule = read_classes(truth, classes, labels)
    stacks = match_members(arrays, ports, shown)
    if missing := [port.name for port in ports if port not in stacks]:
        raise BadValueError(f"{shown} holds the arrays {list(arrays)}, and none for {missing}")

    def examples() -> Iterator[Example]:
        for row, index in enumerate(actual):
            sources = {p.name: stack_row(stack, row, len(actual)) for p, stack in stacks.items()}
            yield Example(f"row {row}", index, Sample(sources, reading))

    return Dataset(examples, len(actual), names, rule)

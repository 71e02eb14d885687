"""A data set as a stream of samples, each with its right answer if it has one."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from pathlib import Path

import numpy as np

from pytflite.arrays import Array
from pytflite.commands.evaluate.truth import Truth, named_truth, summarize
from pytflite.errors import BadValueError
from pytflite.files import FilePath
from pytflite.inputs.folders import counting_order, files_under, visible_entries
from pytflite.inputs.input_array import InputArray
from pytflite.inputs.matching import keys_by_name, match_members
from pytflite.inputs.ports import Port
from pytflite.inputs.readers.stacks import STACK_SUFFIXES, Stack, open_stacks
from pytflite.inputs.request import Inputs
from pytflite.inputs.samples import Sample

log = logging.getLogger(__name__)

TRUTH_KEYS = ("labels", "label", "y", "targets")
_TOKEN_KEYS = ("tokens", "input_ids")
_TOKEN_MASK = "attention_mask"


@dataclass(frozen=True, eq=False)
class Example:
    name: str
    actual: Array | None  # a name, a class, the values to be given, or a language model's tokens
    sample: Sample


@dataclass(frozen=True)
class Dataset:
    examples: Callable[[], Iterator[Example]]  # starts a new pass
    size: int
    truth: Truth | None = None

    def with_actual(self, change: Callable[[Array], int | None]) -> "Dataset":
        """The same samples, with each right answer as a class, or as nothing."""

        def examples() -> Iterator[Example]:
            for example in self.examples():
                number = None if example.actual is None else change(example.actual)
                yield replace(example, actual=None if number is None else np.array(number))

        return replace(self, examples=examples)


def open_dataset(
    path: FilePath, ports: Sequence[Port], reading: Inputs, is_stream: bool = False
) -> Dataset:
    if Path(path).is_dir():
        return _unless_empty(path, _open_folder(Path(path).absolute(), ports, reading, is_stream))
    if Path(path).suffix.lower() in STACK_SUFFIXES:
        return _unless_empty(path, _open_arrays(path, ports, reading))
    raise BadValueError(f"{os.fspath(path)!r} is neither a folder nor a .npz or .npy file")


def open_tokens(path: FilePath, longest: int) -> Dataset:
    """Rows of token numbers, without their padding. None may be longer than `longest`."""
    shown = repr(os.fspath(path))
    stacks = open_stacks(path) if Path(path).suffix.lower() in STACK_SUFFIXES else {}
    keys = list(stacks) if len(stacks) == 1 else [key for key in _TOKEN_KEYS if key in stacks]
    if len(keys) != 1 or stacks[keys[0]].dtype.kind not in "iu":
        raise BadValueError(f"{shown} must be a .npz file with rows of whole numbers as 'tokens'")
    tokens, mask = stacks[keys[0]], stacks.get(_TOKEN_MASK)
    if len(tokens.shape) > 2 or (mask and mask.shape != tokens.shape):
        raise BadValueError(f"the tokens of {shown}, and any mask, must be rows of one length")

    def rows_in(stack: Stack) -> Iterator[Array]:
        return stack.rows() if len(stack.shape) == 2 else iter([np.concatenate([*stack.blocks()])])

    def examples() -> Iterator[Example]:
        masks = rows_in(mask) if mask else repeat(np.array(1))
        for number, (row, kept) in enumerate(zip(rows_in(tokens), masks, strict=False)):
            yield Example(f"row {number}", row[(row >= 0) & (kept != 0)], Sample({}, Inputs()))

    size = tokens.shape[0] if len(tokens.shape) == 2 else min(tokens.shape[0], 1)
    dataset = _unless_empty(path, Dataset(examples, size))
    for example in dataset.examples():
        if example.actual is not None and (length := example.actual.size) > longest:
            raise BadValueError(
                f"{example.name} of {shown} has {length:,} tokens, and the model has room for "
                f"{longest:,}: cut the text into shorter rows"
            )
    return dataset


def _unless_empty(path: FilePath, dataset: Dataset) -> Dataset:
    if not dataset.size:
        raise BadValueError(f"{os.fspath(path)!r} holds no samples")
    return dataset


def _open_folder(root: Path, ports: Sequence[Port], reading: Inputs, is_stream: bool) -> Dataset:
    """Each folder in it is a class. With none, its files are samples that have no labels."""
    if len(ports) != 1:
        raise BadValueError(f"the model takes {[p.name for p in ports]}: use a .npz data set")
    folders = sorted(entry.name for entry in visible_entries(root) if entry.is_dir())
    if folders and (loose := sum(not entry.is_dir() for entry in visible_entries(root))):
        log.info("left out %d files that are in no class's folder", loose)

    def examples() -> Iterator[Example]:
        for folder in folders or [""]:
            files = files_under(root / folder)
            for file in sorted(files, key=counting_order) if is_stream else files:
                sample = Sample({ports[0].name: file}, reading, is_from_folder=True)
                actual = np.array(folder, object) if folders else None
                yield Example(file.relative_to(root).as_posix(), actual, sample)

    return Dataset(examples, sum(1 for _ in examples()), named_truth(folders) if folders else None)


def _open_arrays(path: FilePath, ports: Sequence[Port], reading: Inputs) -> Dataset:
    shown, stacks = repr(os.fspath(path)), open_stacks(path)
    shapes = {key: list(stack.shape) for key, stack in stacks.items()}
    inputs = keys_by_name(stacks, ports).values()
    keys = [key for key in TRUTH_KEYS if key in stacks and key not in inputs]
    if len(keys) > 1 or len(keys) == len(stacks):
        raise BadValueError(
            f"{shown} holds the arrays {list(stacks)}, and must hold the samples, and any right "
            f"answers under one of the names {list(TRUTH_KEYS)}"
        )
    if len({shape[0] for shape in shapes.values()}) > 1:
        raise BadValueError(f"each array of {shown} must have a row for each sample: {shapes}")
    answers = stacks.pop(keys[0]) if keys else None
    outlines = {key: stack.outline() for key, stack in stacks.items()}
    matched = match_members(outlines, ports, shown)
    if missing := [port.name for port in ports if port not in matched]:
        raise BadValueError(f"{shown} holds the arrays {list(stacks)}, and none for {missing}")
    stack_of = {id(outline): stacks[key] for key, outline in outlines.items()}

    def column(array: InputArray) -> Iterator[InputArray]:
        return (replace(array, values=row[None]) for row in stack_of[id(array.values)].rows())

    def examples() -> Iterator[Example]:
        rows = zip(*map(column, matched.values()), strict=True)
        actuals = answers.rows() if answers else repeat(None)
        for number, (arrays, actual) in enumerate(zip(rows, actuals, strict=False)):
            sources = {port.name: array for port, array in zip(matched, arrays, strict=True)}
            yield Example(f"row {number}", actual, Sample(sources, reading))

    truth = summarize(answers) if answers else None
    return Dataset(examples, next(iter(shapes.values()))[0], truth)

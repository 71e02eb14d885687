"""Turns what the user gives into samples: one, or as many as its folders and stacks hold."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pytflite.errors import BadValueError
from pytflite.inputs.folders import counting_order, files_under
from pytflite.inputs.input_array import InputArray
from pytflite.inputs.matching import match_sources
from pytflite.inputs.ports import Port
from pytflite.inputs.request import Inputs, Source, is_folder
from pytflite.inputs.shapes import count_samples, rows_of
from pytflite.inputs.sources import read_if_array


@dataclass(frozen=True, eq=False)
class Sample:
    """What one invoke is to get, before `load_sample` decodes and converts it.

    It refers to no model, so another process can load it for ports of its own.
    """

    sources: Mapping[str, Source]  # by the port's name; a port that has none gets random values
    reading: Inputs  # only its settings count
    is_from_folder: bool = False  # the user did not name the file, and it may be no sample at all


def one_sample(inputs: Inputs, ports: Sequence[Port]) -> Sample:
    """For a command that takes one. An array is never split, so it may fill an open batch."""
    matched = match_sources(inputs, ports)
    advice = "and only compare and eval take several samples without --stream"
    for port, sources in matched.items():
        if len(sources) > 1:
            raise BadValueError(f"{len(sources)} inputs are given for {port.name!r}, {advice}")
        if is_folder(sources[0]):
            raise BadValueError(f"{os.fspath(sources[0])!r} is a folder, {advice}")
    return Sample({port.name: source for port, [source] in matched.items()}, inputs)


def list_samples(
    inputs: Inputs, ports: Sequence[Port], made_up: int = 1, *, is_stream: bool = False
) -> list[Sample]:
    """Each file and each row of a stack, in order. An input that is given once serves them all.

    Where that makes one sample, and some of it is random, there are `made_up` of them.
    """
    matched = match_sources(inputs, ports)
    columns = {
        port.name: [part for source in sources for part in _split(source, port, is_stream)]
        for port, sources in matched.items()
    }
    counts = {name: len(column) for name, column in columns.items()}
    if len(set(counts.values()) - {1}) > 1:
        raise BadValueError(f"the inputs have different numbers of samples: {counts}")
    rows = max(counts.values(), default=1)
    samples = []
    for row in range(made_up if rows == 1 and len(matched) < len(ports) else rows):
        sources = {name: column[row % len(column)] for name, column in columns.items()}
        is_from_folder = any(isinstance(source, _FolderFile) for source in sources.values())
        samples.append(Sample(sources, replace(inputs, seed=inputs.seed + row), is_from_folder))
    return samples


class _FolderFile(str):
    """The path of a file that was found in a folder."""


def _split(source: Source, port: Port, is_stream: bool) -> Sequence[Source]:
    if is_folder(source):
        files = sorted(files_under(Path(source)), key=counting_order if is_stream else Path)
        if not files:
            raise BadValueError(f"{os.fspath(source)!r} holds no samples")
        return [_FolderFile(file) for file in files]
    stack = read_if_array(source, port)
    if not isinstance(stack, InputArray):
        return [source]
    counts = (count_samples(stack.values.shape, tensor) for tensor in port.tensors)
    rows = next(filter(None, counts), 1)  # a misfit is refused when it is loaded
    return [replace(stack, values=rows_of(stack.values, row, rows)) for row in range(rows)]

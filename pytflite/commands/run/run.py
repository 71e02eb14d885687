"""Runs a model, and ranks its classes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pytflite.arrays import Array, Shape
from pytflite.commands.run.yolo import best_class_scores
from pytflite.errors import BadValueError
from pytflite.files import FilePath
from pytflite.format.ultralytics import ultralytics_export
from pytflite.inputs.calibration import attached_calibration
from pytflite.inputs.front_end import request_front_end
from pytflite.inputs.labels import attached_labels, class_labels, labels_for, read_label_lines
from pytflite.inputs.load import load_settled, windows_of
from pytflite.inputs.request import Inputs
from pytflite.inputs.streams import load_invokes
from pytflite.interpreter.custom import OpsSource
from pytflite.interpreter.options import run_options
from pytflite.numerics.affine import real_units
from pytflite.runtime.entry import Entry, ModelSource
from pytflite.runtime.tensor import Tensor

DEFAULT_TOP = 5

Labels = dict[int, str]


@dataclass(frozen=True)
class Prediction:
    index: int
    label: str | None
    score: float


@dataclass(frozen=True, eq=False)
class Output:
    name: str
    type: str
    shape: Shape
    values: Array  # as the tensor stores them
    real_values: Array | None  # dequantised, if the tensor is quantised
    top: list[list[Prediction]] | None  # for each item of the batch, best first
    labels: list[str | None] | None  # of each value in turn, if the values are class numbers
    calibrated_values: Array | None  # if the metadata calibrates the scores, which `top` then has


@dataclass(frozen=True)
class SoundPart:
    """What one invoke got of a longer sound, in seconds."""

    input: str
    start: float
    end: float
    duration: float  # of the whole sound


@dataclass(frozen=True)
class RunResult:
    outputs: list[Output]
    sound_parts: list[SoundPart]  # by input and then by window; empty if no sound was cut


def run(
    model: ModelSource,
    inputs: Inputs,
    *,
    labels: FilePath | None = None,
    top: int | None = None,
    hop: int | None = None,
    front_end: ModelSource | None = None,
    stream: bool = False,
    numerics: str | None = None,
    backend: str = "auto",
    threads: int = 1,
    signature: str | None = None,
    custom_ops: OpsSource | None = None,
) -> RunResult:
    """Run a model once or, with `hop`, on a window of its sound every so many samples.

    With `front_end`, that model gets the inputs, and `hop` is the step between its windows. With
    `stream`, the samples are consecutive invokes, and each output has an entry for each.
    Outputs that hold class scores are ranked with `labels`, `top`, or labels inside the model.
    """
    for flag, number in (("--top", top), ("--hop", hop)):
        if number is not None and number < 1:
            raise BadValueError(f"{flag} must be at least 1, not {number}")
    options = run_options(
        numerics, backend, threads, signature, custom_ops, invokes=None if hop or stream else 1
    )
    entry = Entry.open(model, options)
    lines = None if labels is None else read_label_lines(labels)
    if hop and front_end is None:
        loaded = [load_settled(inputs, entry.inputs, hop)]
        results = _stream(entry, windows_of(loaded[0]))
    else:
        request = request_front_end(front_end, hop, options)
        loaded = list(load_invokes(inputs, entry.inputs, request, stream, may_guess=False))
        feeds = [{name: array.values for name, array in arrays.items()} for arrays in loaded]
        results = _stream(entry, feeds) if stream else entry.run(feeds[0])
    reals = {name: real_units(t.record, results[name]) for name, t in entry.outputs.items()}
    named = _value_labels(entry, lines)
    if lines and not named:
        ranked = _given_labels(entry.outputs, lines)
    else:
        ranked = _own_labels(entry, ranks_all=bool(top))
    detected = _detected(entry, reals, lines, top or DEFAULT_TOP)
    if not (ranked or detected) and (top or (lines and not named)):
        shapes = [list(tensor.shape) for tensor in entry.outputs.values()]
        raise BadValueError(
            f"--labels and --top need an output of class scores, and the shapes are {shapes}"
        )
    outputs = []
    for name, tensor in entry.outputs.items():
        values, scores, best, names = results[name], reals[name], detected.get(name), None
        real = scores if tensor.record.is_quantized else None
        calibrated = _calibrated(entry, name, reals)
        if name in ranked:
            rows = (scores if calibrated is None else calibrated).reshape(-1, class_count(tensor))
            best = _rank(rows, ranked[name], top or DEFAULT_TOP)
        if name in named:
            names = [named[name].get(number) for number in scores.ravel().tolist()]
        type_ = str(tensor.type)
        outputs.append(Output(name, type_, values.shape, values, real, best, names, calibrated))
    parts = [
        SoundPart(name, excerpt.start, excerpt.end, excerpt.duration)
        for name in entry.inputs
        for arrays in loaded
        for excerpt in arrays[name].excerpts
    ]
    return RunResult(outputs, parts)


def _stream(entry: Entry, feeds: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
    """One invoke for each feed, with the state carried on. Outputs gain a first axis."""
    results = [entry.run(feed) for feed in feeds]
    for name in entry.outputs:
        if len({result[name].shape for result in results}) > 1:
            raise BadValueError(
                f"--hop and --stream cannot stack the output {name!r}, whose shape changes"
            )
    return {name: np.stack([result[name] for result in results]) for name in entry.outputs}


def _calibrated(entry: Entry, name: str, reals: Mapping[str, Array]) -> Array | None:
    """A classifier's scores are in the order of its classes. A detector has those as an output."""
    tensor, scores = entry.outputs[name], reals[name]
    if not tensor.record.card.score_calibration:
        return None
    numbered = [key for key, other in entry.outputs.items() if other.record.card.value_labels]
    classes = next((reals[key] for key in numbered if reals[key].shape == scores.shape), None)
    count = None if classes is not None else class_count(tensor) or (1, *scores.shape)[-1]
    if not (calibration := attached_calibration(entry.graph.model, tensor.record.card, count)):
        return None
    if count is None:
        return calibration(scores, classes)
    return calibration(scores.reshape(-1, count)).reshape(scores.shape)


def _detected(
    entry: Entry, reals: Mapping[str, Array], lines: Sequence[str] | None, top: int
) -> dict[str, list[list[Prediction]]]:
    """For an Ultralytics detector, the classes in the order of their best boxes."""
    if not (export := ultralytics_export(entry.graph.model)):
        return {}
    return {
        name: _rank(scores, labels_for(lines, scores.shape[1]) if lines else export.names, top)
        for name, values in reals.items()
        if (scores := best_class_scores(export, values)) is not None
    }


def _value_labels(entry: Entry, lines: Sequence[str] | None) -> dict[str, Labels]:
    """The outputs whose values are class numbers, as a detector's are, with their labels."""
    named = {}
    for name, tensor in entry.outputs.items():
        if (file := tensor.record.card.value_labels) and tensor.dtype.kind in "iuf":
            labels = attached_labels(entry.graph.model, file, is_stated=not lines)
            if lines:  # they must be as many as the model's own, or they would be shifted
                labels = labels_for(lines, max(labels) + 1 if labels else None)
            if labels:
                named[name] = labels
    return named


def _given_labels(outputs: Mapping[str, Tensor], lines: Sequence[str]) -> dict[str, Labels]:
    """The outputs of class scores that these labels fit."""
    ranked, misfits = {}, []
    for name, tensor in outputs.items():
        if classes := class_count(tensor):
            try:
                ranked[name] = labels_for(lines, classes)
            except BadValueError as error:
                misfits.append(f"output {name!r}: {error}")
    if misfits and not ranked:
        raise BadValueError("\n".join(misfits))
    return ranked


def _own_labels(entry: Entry, ranks_all: bool) -> dict[str, Labels]:
    """The outputs of class scores for which the model holds labels, or all of them."""
    labels = {
        name: class_labels(entry.graph.model, tensor.record, classes)
        for name, tensor in entry.outputs.items()
        if (classes := class_count(tensor))
    }
    return {name: found for name, found in labels.items() if found or ranks_all}


def class_count(tensor: Tensor) -> int:
    """Zero, unless the tensor is one row of numbers for each item of a batch."""
    row = tensor.shape[1:] or tensor.shape
    is_row = tensor.size and row and max(row) == math.prod(row)
    return max(row) if is_row and tensor.dtype.kind in "iuf" else 0


def _rank(scores: Array, labels: Labels, top: int) -> list[list[Prediction]]:
    rows = scores.astype(np.float64)
    orders = np.argsort(-rows, kind="stable")[:, :top].tolist()
    return [
        [Prediction(index, labels.get(index), float(row[index])) for index in order]
        for row, order in zip(rows, orders, strict=True)
    ]

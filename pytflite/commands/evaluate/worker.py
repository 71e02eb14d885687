"""Classifies samples, in whichever process is asked to."""

import threading
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from pytflite.arrays import Array
from pytflite.commands.evaluate.dataset import Item
from pytflite.commands.run import class_count, real_values
from pytflite.errors import BadValueError, OperatorError
from pytflite.inputs.fit import fit
from pytflite.inputs.input_array import InputArray
from pytflite.inputs.load import read_sample
from pytflite.inputs.request import Inputs
from pytflite.runtime.entry import Entry
from pytflite.runtime.options import RunOptions
from pytflite.runtime.tensor import Tensor


@dataclass(frozen=True, eq=False)
class Job:
    """All that a worker needs besides the samples."""

    models: Sequence[bytes]
    reading: Inputs
    scores: str | None
    options: RunOptions
    token: uuid.UUID = field(default_factory=uuid.uuid4)


@dataclass(frozen=True)
class Answer:
    """One model's view of one sample. Scores that hold NaN name no class."""

    predicted: int | None
    place: int | None  # of the true class among the scores, from 0
    conversions: list[str]


@dataclass(frozen=True)
class Outcome:
    sample: str
    actual: int
    answers: list[Answer]  # one for each model, or none if the sample is unreadable
    failure: str | None = None


class Classifier:
    def __init__(self, model: bytes, job: Job) -> None:
        self.entry = entry = Entry.open(model, job.options)
        self.reading = job.reading
        # Samples are fitted to the stored shapes, and not to those that the last one left.
        self.inputs = {name: Tensor(t.index, t.record) for name, t in entry.inputs.items()}
        if not any(-1 in (t.record.shape_signature or ())[1:] for t in self.inputs.values()):
            entry.allocate()
        self.output = _scores_output(entry.outputs, job.scores)
        self.classes = class_count(self.output)

    def answer(self, item: Item) -> Answer:
        samples = self._read(item)
        for name, sample in samples.items():
            fit(sample, self.inputs[name], self.reading)
        self.entry.graph.restart()
        self.entry.feed({name: sample.values for name, sample in samples.items()})
        self.entry.subgraph.invoke()
        conversions = [
            f"{name!r}: {step}" for name, sample in samples.items() for step in sample.conversions
        ]
        scores = self._scores()
        if np.isnan(scores).any():
            return Answer(None, None, conversions)
        # Ties go to the lower class, as with argmax.
        own = scores[item.actual]
        place = np.count_nonzero(scores > own) + np.count_nonzero(scores[: item.actual] == own)
        return Answer(int(scores.argmax()), int(place), conversions)

    def _read(self, item: Item) -> dict[str, InputArray]:
        if isinstance(item.source, Path):
            if len(self.inputs) != 1:
                raise BadValueError(f"the model takes {list(self.inputs)}: use a .npz data set")
            return {
                name: read_sample(item.source, t, self.reading) for name, t in self.inputs.items()
            }
        rows = item.source
        if len(rows) == len(self.inputs) == 1:
            keys = dict(zip(self.inputs, rows, strict=True))
        else:
            keys = {name: name if name in rows else t.name for name, t in self.inputs.items()}
        if not rows.keys() >= set(keys.values()):
            raise BadValueError(
                f"the arrays are {list(rows)}, and must be named after the inputs, {list(keys)}"
            )
        return {name: InputArray(f"a row of {key!r}", rows[key]) for name, key in keys.items()}

    def _scores(self) -> Array:
        if self.output.size != self.classes:
            raise BadValueError(f"it gives {self.output.size} scores for {self.classes} classes")
        real = real_values(self.output)
        return (self.output.data if real is None else real).ravel()


def _scores_output(outputs: Mapping[str, Tensor], name: str | None) -> Tensor:
    rows = {key: tensor for key, tensor in outputs.items() if class_count(tensor) > 1}
    if not rows:
        shapes = {key: list(tensor.shape) for key, tensor in outputs.items()}
        raise BadValueError(f"eval needs a score for each class, and the outputs are {shapes}")
    if name is None and len(rows) == 1:
        return next(iter(rows.values()))
    if name not in rows:
        raise BadValueError(f"--scores must name the output of class scores: one of {list(rows)}")
    return rows[name]


def open_classifiers(job: Job) -> list[Classifier]:
    return [Classifier(model, job) for model in job.models]


def classify(classifiers: Sequence[Classifier], item: Item) -> Outcome:
    try:
        return Outcome(item.name, item.actual, [c.answer(item) for c in classifiers])
    except (BadValueError, OperatorError) as error:
        return Outcome(item.name, item.actual, [], str(error))


# A Dask worker runs tasks on several threads, and an interpreter serves one at a time.
_opened = threading.local()


def classify_batch(job: Job, items: Sequence[Item]) -> list[Outcome]:
    """A worker's task. The models are opened for its first batch of a job, and then kept."""
    with job.options.limits:
        if getattr(_opened, "token", None) != job.token:
            _opened.classifiers, _opened.token = open_classifiers(job), job.token
        return [classify(_opened.classifiers, item) for item in items]

"""Classifies samples, in whichever process is asked to."""

import threading
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from pytflite.arrays import Array
from pytflite.commands.evaluate.dataset import Example
from pytflite.commands.run.run import class_count
from pytflite.errors import BadValueError, OperatorError
from pytflite.inputs.input_array import UnsettledError, require_settled
from pytflite.inputs.load import Loaded, load_sample
from pytflite.inputs.ports import ports_of
from pytflite.inputs.shapes import allowed_shape
from pytflite.numerics.affine import real_units
from pytflite.runtime.entry import Entry
from pytflite.runtime.options import RunOptions
from pytflite.runtime.tensor import Tensor


@dataclass(frozen=True, eq=False)
class Job:
    """All that a worker needs besides the samples."""

    models: Sequence[bytes]  # the model, and then any that it is held against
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
    """One model, and its output of class scores."""

    def __init__(self, model: bytes, job: Job) -> None:
        self.entry = entry = Entry.open(model, job.options)
        # Samples are fitted to the stored shapes, and not to those that the last one left.
        self.inputs = {name: Tensor(t.index, t.record) for name, t in entry.inputs.items()}
        if not any(-1 in allowed_shape(t)[1:] for t in self.inputs.values()):
            entry.allocate()
        self.output = _scores_output(entry.outputs, job.scores)
        self.classes = class_count(self.output)

    def answer(self, loaded: Loaded, actual: int) -> Answer:
        arrays = {name: loaded[tensor] for name, tensor in self.inputs.items()}
        self.entry.graph.restart()
        self.entry.feed({name: array.values for name, array in arrays.items()})
        self.entry.subgraph.invoke()
        conversions = [
            f"{name!r}: {step}" for name, array in arrays.items() for step in array.conversions
        ]
        scores = self._scores()
        if np.isnan(scores).any():
            return Answer(None, None, conversions)
        # Ties go to the lower class, as with argmax.
        own = scores[actual]
        place = np.count_nonzero(scores > own) + np.count_nonzero(scores[:actual] == own)
        return Answer(int(scores.argmax()), int(place), conversions)

    def _scores(self) -> Array:
        if self.output.size != self.classes:
            raise BadValueError(f"it gives {self.output.size} scores for {self.classes} classes")
        return real_units(self.output.record, self.output.data).ravel()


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


class Worker:
    """A job's models, open in this process."""

    def __init__(self, job: Job) -> None:
        self.token = job.token
        self.classifiers = [Classifier(model, job) for model in job.models]
        self.ports = ports_of(*(classifier.inputs for classifier in self.classifiers))

    def classify(self, example: Example) -> Outcome:
        try:
            loaded = load_sample(example.sample, self.ports, may_differ=True)
            require_settled(loaded.values())
            answers = [c.answer(loaded, example.actual) for c in self.classifiers]
        except UnsettledError:
            raise
        except (BadValueError, OperatorError) as error:
            return Outcome(example.name, example.actual, [], str(error))
        return Outcome(example.name, example.actual, answers)


# A Dask worker runs tasks on several threads, and an interpreter serves one at a time.
_opened = threading.local()


def classify_batch(job: Job, examples: Sequence[Example]) -> list[Outcome]:
    """A worker's task. The models are opened for its first batch of a job, and then kept."""
    with job.options.limits:
        if not hasattr(_opened, "worker") or _opened.worker.token != job.token:
            _opened.worker = Worker(job)
        return list(map(_opened.worker.classify, examples))

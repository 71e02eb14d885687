"""Measures samples, in whichever process is asked to."""

import threading
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from pytflite.arrays import Array
from pytflite.commands.evaluate.dataset import Example
from pytflite.commands.evaluate.findings import Finding, Outcome
from pytflite.commands.evaluate.language import LanguageModel, predicted
from pytflite.commands.evaluate.measures import classified, reconstructed, regressed
from pytflite.commands.evaluate.subject import Subject
from pytflite.errors import BadValueError, OperatorError
from pytflite.inputs.front_end import FrontEnd, FrontEndRequest
from pytflite.inputs.input_array import UnsettledError, require_settled
from pytflite.inputs.load import Loaded, load_sample
from pytflite.inputs.ports import ports_of
from pytflite.inputs.samples import Sample
from pytflite.runtime.options import RunOptions


@dataclass(frozen=True, eq=False)
class Job:
    """All that a worker needs besides the samples."""

    models: Sequence[bytes]  # the model, and then any that it is held against
    options: RunOptions
    task: str
    output: str | None = None
    k: int = 1
    front_end: FrontEndRequest | None = None
    is_stream: bool = False
    token: uuid.UUID = field(default_factory=uuid.uuid4)


class Worker:
    """A job's models, open in this process."""

    def measure(self, example: Example) -> Outcome:
        """A sample that cannot be used is reported. One that needs a guess stops the job."""
        try:
            return self.outcome(example)
        except UnsettledError:
            raise
        except (BadValueError, OperatorError) as error:
            return Outcome(example.name, None, [], str(error))

    def outcome(self, example: Example) -> Outcome:
        raise NotImplementedError


class LanguageWorker(Worker):
    def __init__(self, models: Sequence[LanguageModel]) -> None:
        self.models = models

    def outcome(self, example: Example) -> Outcome:
        assert example.actual is not None
        return Outcome(example.name, None, predicted(self.models, example.actual))


class SampleWorker(Worker):
    """For the tasks that take one invoke for each sample, or a stream of them for each clip."""

    def __init__(self, job: Job, subjects: Sequence[Subject]) -> None:
        self.job, self.subjects = job, subjects
        self.ports = ports_of(*(subject.inputs for subject in subjects))
        self.front_end = FrontEnd(job.front_end, self.ports) if job.front_end else None

    def outcome(self, example: Example) -> Outcome:
        loaded, outputs = self._run(example.sample)
        task, actual = self.job.task, example.actual
        is_classed = actual is not None and task in ("classify", "anomaly")
        number = int(actual) if actual is not None and is_classed else None
        findings: list[Finding]
        if task == "classify":
            scores = map(Subject.class_scores, self.subjects, outputs)
            findings = classified(list(scores), number, self.job.k)
        elif is_classed:
            findings = reconstructed(outputs, [s.real_input(loaded) for s in self.subjects])
        else:
            findings = regressed(outputs, actual)
        for finding, subject in zip(findings, self.subjects, strict=True):
            for name, tensor in subject.inputs.items():
                finding.conversions += [f"{name!r}: {step}" for step in loaded[tensor].conversions]
        heard = [excerpt.end for array in loaded.values() for excerpt in array.excerpts]
        is_heard_whole = self.front_end and self.job.is_stream
        seconds = None if is_heard_whole else min(heard, default=None)
        return Outcome(example.name, number, findings, seconds=seconds)

    def _run(self, sample: Sample) -> tuple[Loaded, list[Array]]:
        """The last invoke's inputs, and each subject's output."""
        front_end, is_stream = self.front_end, self.job.is_stream
        outputs: list[Array] = []
        for part in front_end.features(sample, is_stream) if front_end else [sample]:
            loaded = load_sample(part, self.ports, may_differ=True)
            require_settled(loaded.values())
            # Each clip is a stream of its own, or one clip's word would count for the next.
            carries_state = bool(outputs) if front_end else is_stream
            latest = [subject.real_output(loaded, carries_state) for subject in self.subjects]
            # A wake word's chance is high only for a moment.
            is_peak = outputs and all(subject.is_binary for subject in self.subjects)
            outputs = list(map(np.maximum, outputs, latest)) if is_peak else latest
        return loaded, outputs


def _open_worker(job: Job) -> Worker:
    if job.task == "language":
        return LanguageWorker(list(map(partial(LanguageModel, options=job.options), job.models)))
    return SampleWorker(job, [Subject(model, job.options, job.output) for model in job.models])


# A Dask worker runs tasks on several threads, and an interpreter serves one at a time.
_opened = threading.local()


def measure_batch(
    token: uuid.UUID, job: Job | None, examples: Sequence[Example]
) -> list[Outcome] | None:
    """A worker's task. It keeps a job's models open, and gives None if it has yet to get them."""
    if getattr(_opened, "token", None) != token:
        if job is None:
            return None
        with job.options.limits:
            _opened.worker = _open_worker(job)
        _opened.token, _opened.limits = token, job.options.limits
    with _opened.limits:
        return list(map(_opened.worker.measure, examples))

"""A classifier's accuracy over a data set."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from pytflite.commands.evaluate.classes import Labels
from pytflite.commands.evaluate.dataset import Dataset, open_dataset
from pytflite.commands.evaluate.pool import classify_on, dask_pool, local_pool
from pytflite.commands.evaluate.worker import Answer, Job, Outcome, Worker
from pytflite.errors import BadValueError
from pytflite.files import FilePath
from pytflite.inputs.labels import class_labels, labels_for, read_label_lines
from pytflite.inputs.request import Inputs
from pytflite.interpreter.custom import OpsSource
from pytflite.interpreter.options import run_options
from pytflite.runtime.entry import ModelSource, model_bytes

log = logging.getLogger(__name__)

_NUMBER = re.compile(r"\d[\d,.]*")


@dataclass(frozen=True)
class Confusion:
    """A cell of the confusion matrix that is not 0."""

    actual: int
    predicted: int | None  # None where the scores held NaN
    count: int


@dataclass(frozen=True)
class Accuracy:
    top1: float
    top_k: float
    confusion: list[Confusion]


@dataclass(frozen=True)
class Change:
    sample: str
    actual: int
    predicted: int | None
    other_predicted: int | None


@dataclass(frozen=True)
class Against:
    accuracy: Accuracy
    top1_drop: float  # the other model's accuracy less this one's
    top_k_drop: float
    changed: list[Change]


@dataclass(frozen=True)
class Unreadable:
    sample: str
    reason: str


@dataclass(frozen=True)
class EvalResult:
    samples: int  # those that were classified
    k: int
    classes: list[str | None]  # each one's name
    class_rule: str
    accuracy: Accuracy
    against: Against | None
    unreadable: list[Unreadable]


def evaluate(
    model: ModelSource,
    dataset: FilePath,
    *,
    labels: FilePath | None = None,
    top: int = 5,
    against: ModelSource | None = None,
    scores: str | None = None,
    mean: float | Sequence[float] | None = None,
    std: float | Sequence[float] | None = None,
    raw: bool = False,
    sample_rate: int | None = None,
    resize: str | None = None,
    antialias: bool | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    progress: Callable[[int, int], object] | None = None,
    numerics: str | None = None,
    backend: str = "auto",
    threads: int = 1,
    signature: str | None = None,
    custom_ops: OpsSource | None = None,
) -> EvalResult:
    """Classify each sample of a folder of folders, or of a .npz file, from a fresh state.

    `progress` is called after each sample with the number done and the total.
    """
    if top < 1 or jobs < 1:
        raise BadValueError(f"--top and --jobs must be at least 1, and are {top} and {jobs}")
    if scheduler is not None and jobs != 1:
        raise BadValueError("--scheduler uses the cluster's workers, so it excludes --jobs")
    if isinstance(custom_ops, Mapping) and (scheduler is not None or jobs != 1):
        raise BadValueError("other processes load custom_ops themselves, so give it a file's path")
    sources = [model] if against is None else [model, against]
    reading = Inputs(
        mean=mean, std=std, raw=raw, sample_rate=sample_rate, resize=resize, antialias=antialias
    )
    options = run_options(numerics, backend, threads, signature, custom_ops)
    job = Job(list(map(model_bytes, sources)), scores, options)
    worker = Worker(job)
    classifiers = worker.classifiers
    classes, other = classifiers[0].classes, classifiers[-1].classes
    if classes != other:
        raise BadValueError(f"the model has {classes:,} classes, and the other has {other:,}")
    if labels is None:
        own = (class_labels(c.entry.graph.model, c.output.record, classes) for c in classifiers)
        names = Labels(next(filter(None, own), {}), are_given=False)
    else:
        names = Labels(labels_for(read_label_lines(labels), classes), are_given=True)
    data = open_dataset(dataset, worker.ports, reading, classes, names)
    tally = _Tally(len(classifiers), min(top, classes))
    with ExitStack() as stack:
        outcomes: Iterable[Outcome]
        if scheduler is None and jobs == 1:
            outcomes = map(worker.classify, data.examples())
        else:
            pool = local_pool(jobs) if scheduler is None else dask_pool(scheduler)
            outcomes = classify_on(*stack.enter_context(pool), job, data)
        for done, outcome in enumerate(outcomes, 1):
            tally.add(outcome)
            if progress:
                progress(done, data.size)
    result = tally.result(data, classes)
    for label, score in zip(("", "the other model's "), tally.scores, strict=False):
        score.state_conversions(label)
    return result


class _Score:
    """One model's running counts."""

    def __init__(self, k: int) -> None:
        self.k = k
        self.in_top_k = 0
        self.cells: Counter[tuple[int, int | None]] = Counter()
        # Conversions that differ only in their numbers, such as an image's size, are one kind.
        self.kinds: Counter[str] = Counter()
        self.example: dict[str, str] = {}
        self.varying: set[str] = set()

    def add(self, actual: int, answer: Answer) -> None:
        self.cells[actual, answer.predicted] += 1
        self.in_top_k += answer.place is not None and answer.place < self.k
        for conversion in answer.conversions:
            kind = _NUMBER.sub("#", conversion)
            self.kinds[kind] += 1
            if self.example.setdefault(kind, conversion) != conversion:
                self.varying.add(kind)

    def accuracy(self) -> Accuracy:
        cells = [Confusion(*cell, count) for cell, count in self.cells.items()]
        cells.sort(key=lambda cell: (cell.actual, cell.predicted is None, cell.predicted))
        right = sum(cell.count for cell in cells if cell.actual == cell.predicted)
        return Accuracy(right / self.cells.total(), self.in_top_k / self.cells.total(), cells)

    def state_conversions(self, whose: str) -> None:
        for kind, count in self.kinds.items():
            likewise = ", or the like" if kind in self.varying else ""
            share = f"{count:,} of {self.cells.total():,} samples"
            log.info("%sinput %s%s, in %s", whose, self.example[kind], likewise, share)


class _Tally:
    """The running counts of every model, and the samples that the result names."""

    def __init__(self, models: int, k: int) -> None:
        self.scores = [_Score(k) for _ in range(models)]
        self.changed: list[Change] = []
        self.unreadable: list[Unreadable] = []

    def add(self, outcome: Outcome) -> None:
        if outcome.failure is not None:
            self.unreadable.append(Unreadable(outcome.sample, outcome.failure))
            return
        for score, answer in zip(self.scores, outcome.answers, strict=True):
            score.add(outcome.actual, answer)
        ours, theirs = outcome.answers[0].predicted, outcome.answers[-1].predicted
        if ours != theirs:
            self.changed.append(Change(outcome.sample, outcome.actual, ours, theirs))

    def result(self, data: Dataset, classes: int) -> EvalResult:
        unreadable, first = sorted(self.unreadable, key=_by_name), self.scores[0]
        if not first.cells:
            raise BadValueError(
                f"none of the {len(unreadable):,} samples could be used. "
                f"{unreadable[0].sample!r}: {unreadable[0].reason}"
            )
        ours, against = first.accuracy(), None
        if len(self.scores) > 1:
            theirs, changed = self.scores[1].accuracy(), sorted(self.changed, key=_by_name)
            against = Against(theirs, theirs.top1 - ours.top1, theirs.top_k - ours.top_k, changed)
        names = [data.class_names.get(index) for index in range(classes)]
        samples = first.cells.total()
        return EvalResult(samples, first.k, names, data.class_rule, ours, against, unreadable)


def _by_name(record: Change | Unreadable) -> str:
    """Numbers are padded, so that row 9 comes before row 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), record.sample) + record.sample

"""Adds up the samples' outcomes, which may come in any order."""

import logging
import math
import re
from collections import Counter, defaultdict

import numpy as np

from pytflite.commands.evaluate.classes import Classes
from pytflite.commands.evaluate.findings import Finding, Outcome
from pytflite.commands.evaluate.records import (
    Accuracy,
    Against,
    Change,
    Confusion,
    CutSounds,
    Difference,
    EvalResult,
    Unreadable,
)
from pytflite.commands.evaluate.statistics import AreaUnderCurve, Mean
from pytflite.commands.evaluate.worker import Job
from pytflite.errors import BadValueError

log = logging.getLogger(__name__)

_NUMBER = re.compile(r"\d[\d,.]*")


class Tally:
    """The running counts of every model, and the samples that the result names."""

    def __init__(self, job: Job) -> None:
        self.task, self.k = job.task, job.k
        self.models = [_ModelTally(job.task) for _ in job.models]
        self.changed: list[Change] = []
        self.unreadable: list[Unreadable] = []
        self.first_difference: Difference | None = None
        self.cut: CutSounds | None = None

    def add(self, outcome: Outcome) -> None:
        if outcome.failure is not None:
            self.unreadable.append(Unreadable(outcome.sample, outcome.failure))
            return
        for model, finding in zip(self.models, outcome.findings, strict=True):
            model.add(outcome.actual, finding)
        ours, theirs = outcome.findings[0], outcome.findings[-1]
        if ours.predicted != theirs.predicted:
            change = Change(outcome.sample, outcome.actual, ours.predicted, theirs.predicted)
            self.changed.append(change)
        if ours.differs_at is not None:
            found = Difference(outcome.sample, ours.differs_at)
            self.first_difference = min(found, self.first_difference or found, key=_by_name)
        if outcome.seconds is not None:
            cut = self.cut or CutSounds(0, outcome.seconds)
            self.cut = CutSounds(cut.samples + 1, min(cut.seconds, outcome.seconds))

    def result(self, classes: Classes) -> EvalResult:
        unreadable, first = sorted(self.unreadable, key=_by_name), self.models[0]
        if not first.samples:
            raise BadValueError(
                f"none of the {len(unreadable):,} samples could be used. "
                f"{unreadable[0].sample!r}: {unreadable[0].reason}"
            )
        for whose, model in zip(("", "the other model's "), self.models, strict=False):
            model.state_conversions(whose)
        accuracy = first.accuracy()
        return EvalResult(
            task=self.task,
            samples=first.samples,
            metrics=first.metrics(),
            k=self.k if accuracy else None,
            classes=[classes.names.get(index) for index in range(classes.count)],
            class_rule=classes.rule,
            accuracy=accuracy,
            against=self._against(accuracy) if len(self.models) > 1 else None,
            unreadable=unreadable,
            cut_sounds=self.cut,
            tokens=first.means["perplexity"].weight if self.task == "language" else None,
        )

    def _against(self, ours: Accuracy | None) -> Against:
        theirs = self.models[1].accuracy()
        return Against(
            metrics=self.models[1].metrics(),
            accuracy=theirs,
            top1_drop=theirs.top1 - ours.top1 if ours and theirs else None,
            top_k_drop=theirs.top_k - ours.top_k if ours and theirs else None,
            changed=sorted(self.changed, key=_by_name),
            first_difference=self.first_difference,
        )


class _ModelTally:
    def __init__(self, task: str) -> None:
        self.task = task
        self.samples = 0
        self.means: defaultdict[str, Mean] = defaultdict(Mean)
        self.least_cosine = math.inf
        self.area = AreaUnderCurve()
        self.cells: Counter[tuple[int, int | None]] = Counter()
        # Conversions that differ only in their numbers, such as an image's size, are one kind.
        self.kinds: Counter[str] = Counter()
        self.example: dict[str, str] = {}
        self.varying: set[str] = set()

    def add(self, actual: int | None, finding: Finding) -> None:
        self.samples += 1
        for name, term in finding.terms.items():
            self.means[name].add(term, 1 if name == "cosine" else finding.weight)
        self.least_cosine = np.minimum(self.least_cosine, finding.terms.get("cosine", math.inf))
        if finding.score is not None:
            self.area.add(finding.score, actual == 1)
        if actual is not None and self.task == "classify":
            self.cells[actual, finding.predicted] += 1
        for conversion in finding.conversions:
            kind = _NUMBER.sub("#", conversion)
            self.kinds[kind] += 1
            if self.example.setdefault(kind, conversion) != conversion:
                self.varying.add(kind)

    @np.errstate(over="ignore")
    def metrics(self) -> dict[str, float]:
        metrics = {name: mean.value for name, mean in self.means.items()}
        for name, undo in (("rmse", np.sqrt), ("perplexity", np.exp)):
            if name in metrics:
                metrics[name] = float(undo(metrics[name]))
        if self.task == "embed" and "cosine" in metrics:
            cosines = {"cosine": metrics["cosine"], "min_cosine": float(self.least_cosine)}
            metrics = cosines | metrics
        if (area := self.area.value) is not None:
            metrics["auc"] = area
        return metrics

    def accuracy(self) -> Accuracy | None:
        if not self.cells:
            return None
        cells = [Confusion(*cell, count) for cell, count in self.cells.items()]
        cells.sort(key=lambda cell: (cell.actual, cell.predicted is None, cell.predicted))
        return Accuracy(self.means["top1"].value, self.means["top_k"].value, cells)

    def state_conversions(self, whose: str) -> None:
        for kind, count in self.kinds.items():
            likewise = ", or the like" if kind in self.varying else ""
            share = f"{count:,} of {self.samples:,} samples"
            log.info("%sinput %s%s, in %s", whose, self.example[kind], likewise, share)


def _by_name(record: Change | Difference | Unreadable) -> str:
    """Numbers are padded, so that row 9 comes before row 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), record.sample) + record.sample

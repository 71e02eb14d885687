"""How well a model does its task over a data set."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple

from pytflite.commands.evaluate.classes import (
    Classes,
    Labels,
    anomaly_classes,
    match_classes,
    require_order_borne_out,
)
from pytflite.commands.evaluate.dataset import Dataset, open_dataset, open_tokens
from pytflite.commands.evaluate.findings import Outcome
from pytflite.commands.evaluate.language import LanguageModel, is_language_model
from pytflite.commands.evaluate.pool import dask_pool, local_pool, measure_on
from pytflite.commands.evaluate.records import EvalResult
from pytflite.commands.evaluate.subject import Subject
from pytflite.commands.evaluate.tally import Tally
from pytflite.commands.evaluate.tasks import TASKS, choose_task
from pytflite.commands.evaluate.worker import Job, LanguageWorker, SampleWorker, Worker
from pytflite.errors import BadValueError, labelling_errors
from pytflite.files import FilePath
from pytflite.format.containers.opening import model_bytes
from pytflite.format.reader import load_model
from pytflite.inputs.front_end import FrontEnd, FrontEndRequest, request_front_end
from pytflite.inputs.labels import class_labels, labels_for, read_label_lines
from pytflite.inputs.ports import ports_of
from pytflite.inputs.request import Inputs
from pytflite.interpreter.custom import OpsSource
from pytflite.interpreter.options import run_options
from pytflite.runtime.entry import ModelSource
from pytflite.runtime.options import RunOptions

log = logging.getLogger(__name__)


class _Plan(NamedTuple):
    job: Job
    worker: Worker  # for this process
    data: Dataset
    classes: Classes


def evaluate(
    model: ModelSource,
    dataset: FilePath,
    *,
    task: str | None = None,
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
    front_end: ModelSource | None = None,
    hop: int | None = None,
    stream: bool = False,
    jobs: int = 1,
    scheduler: str | None = None,
    progress: Callable[[int, int], object] | None = None,
    numerics: str | None = None,
    backend: str = "auto",
    threads: int = 1,
    signature: str | None = None,
    custom_ops: OpsSource | None = None,
) -> EvalResult:
    """Measure a model on each sample of a folder or a NumPy file, from a fresh state.

    `task` is "classify", "regress", "anomaly", "embed" or "language", and is needed only where the
    model and the data leave it open. `progress` is called after each sample with the number done
    and the total. `front_end` is a model that turns each sample into features, from windows `hop`
    samples apart. With `stream`, state is carried from sample to sample, or through each clip.
    """
    if task not in (None, *TASKS):
        raise BadValueError(f"--task must be one of {', '.join(TASKS)}, not {task!r}")
    if top < 1 or jobs < 1:
        raise BadValueError(f"--top and --jobs must be at least 1, and are {top} and {jobs}")
    if scheduler is not None and jobs != 1:
        raise BadValueError("--scheduler uses the cluster's workers, so it excludes --jobs")
    if isinstance(custom_ops, Mapping) and (scheduler is not None or jobs != 1):
        raise BadValueError("other processes load custom_ops themselves, so give it a file's path")
    if stream and front_end is None and (scheduler is not None or jobs != 1):
        raise BadValueError(
            "--stream runs the samples in turn, so it excludes --jobs and --scheduler"
        )
    reading = Inputs(
        mean=mean, std=std, raw=raw, sample_rate=sample_rate, resize=resize, antialias=antialias
    )
    options = run_options(numerics, backend, threads, signature, custom_ops)
    models = [model_bytes(model)]
    if against is not None:
        with labelling_errors("--against"):
            models.append(model_bytes(against))
            load_model(models[-1])  # so that damage is blamed on the right file
    request = request_front_end(front_end, hop, options)
    if task == "language" or (not task and is_language_model(load_model(models[0]), signature)):
        if request or stream:
            raise BadValueError("a language model's rows take neither --front-end nor --stream")
        plan = _plan_language(models, options, dataset)
    else:
        plan = _plan_samples(
            models, options, dataset, reading, task, labels, top, scores, request, stream
        )
    tally = Tally(plan.job)
    with ExitStack() as stack:
        outcomes: Iterable[Outcome]
        if scheduler is None and jobs == 1:
            outcomes = map(plan.worker.measure, plan.data.examples())
        else:
            pool = local_pool(jobs) if scheduler is None else dask_pool(scheduler)
            outcomes = measure_on(*stack.enter_context(pool), plan.job, plan.data)
        for done, outcome in enumerate(outcomes, 1):
            tally.add(outcome)
            if progress:
                progress(done, plan.data.size)
    result = tally.result(plan.classes)
    # A conversion that mixed the classes up is a finding, so the other model is the witness.
    if witness := (result.against or result).accuracy:
        require_order_borne_out(plan.classes, witness.confusion)
    return result


def _plan_language(models: Sequence[bytes], options: RunOptions, path: FilePath) -> _Plan:
    opened = [LanguageModel(model, options) for model in models]
    if (ours := opened[0].vocabulary) != (theirs := opened[-1].vocabulary):
        raise BadValueError(f"the model knows {ours:,} tokens, and the other {theirs:,}")
    # The last token is only predicted, so it needs no place in the cache.
    data = open_tokens(path, min(model.room for model in opened) + 1)
    return _Plan(Job(models, options, "language"), LanguageWorker(opened), data, Classes())


def _plan_samples(
    models: Sequence[bytes],
    options: RunOptions,
    path: FilePath,
    reading: Inputs,
    task: str | None,
    labels: FilePath | None,
    top: int,
    output: str | None,
    request: FrontEndRequest | None,
    is_stream: bool,
) -> _Plan:
    subjects = [Subject(model, options, output) for model in models]
    ports = ports_of(*(subject.inputs for subject in subjects))
    front_end = FrontEnd(request, ports) if request else None
    data = open_dataset(path, front_end.ports if front_end else ports, reading, is_stream)
    if request and front_end:
        front_end.settle_hop(example.sample for example in data.examples())
        request = replace(request, hop=front_end.hop)
    names, count = _labels(subjects, labels), subjects[0].classes
    task = choose_task(task, subjects, data.truth, bool(names.names))
    classes = Classes()
    if task == "classify":
        classes = match_classes(data.truth, count, names)
    elif task == "anomaly" and data.truth:
        classes = anomaly_classes(data.truth)
    if classes.rule:
        log.info("classes: %s", classes.rule)
        data = data.with_actual(classes.class_of)
    elif data.truth and (data.truth.names or data.truth.size != subjects[0].size):
        if len(models) == 1 or not (data.truth.names or data.truth.numbers):
            raise BadValueError(
                f"--task {task} needs {subjects[0].size:,} numbers as each sample's right answer, "
                f"or none and --against. The data set's are {data.truth.form}"
            )
        log.info("the data set's classes are not used, as the task is %s", task)
        data = data.with_actual(lambda _: None)
    for subject in subjects:
        subject.entry.graph.backend.invokes = data.size
    job = Job(
        models,
        replace(options, invokes=data.size),
        task,
        output,
        min(top, count),
        request,
        is_stream,
    )
    return _Plan(job, SampleWorker(job, subjects), data, classes)


def _labels(subjects: Sequence[Subject], path: FilePath | None) -> Labels:
    count = subjects[0].classes
    if path is not None:
        return Labels(labels_for(read_label_lines(path), count), are_given=True)
    own = (class_labels(s.entry.graph.model, s.output.record, count) for s in subjects if count > 1)
    return Labels(next(filter(None, own), {}), are_given=False)

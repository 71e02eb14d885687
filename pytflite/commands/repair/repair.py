"""The public function."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from pytflite.commands.compare.compare import GivenInputs, as_inputs
from pytflite.commands.compare.measuring.thresholds import LEAST_SQNR
from pytflite.commands.repair import opening
from pytflite.commands.repair.chart import error_chart
from pytflite.commands.repair.originals import different_networks
from pytflite.commands.repair.records import BeforeAfter, Repair, SignatureRepair
from pytflite.commands.repair.remedies.precision import Aim
from pytflite.commands.repair.samples import FEWEST, UnfitSamples, split
from pytflite.commands.repair.signature import repair_signature
from pytflite.commands.repair.support import Support
from pytflite.commands.repair.trials import Progress, Trials
from pytflite.errors import BadValueError, labelling_errors
from pytflite.files import FilePath, write_whole
from pytflite.format.containers.opening import model_bytes
from pytflite.format.reader import load_model
from pytflite.format.writer import write_model
from pytflite.inputs.request import Inputs, files_of
from pytflite.interpreter.custom import OpsSource
from pytflite.interpreter.options import run_options
from pytflite.numerics.profile import PROFILES
from pytflite.runtime.entry import ModelSource
from pytflite.runtime.options import RunOptions

USUAL_SAMPLES = 192


class _NothingToWrite(Exception):
    """Ends a `write_whole` block so that no file appears."""


def repair(
    float_model: ModelSource,
    quantized_model: ModelSource,
    inputs: GivenInputs,
    output: FilePath,
    *,
    target: str | None = None,
    min_sqnr: float | None = None,
    allow_float: bool = True,
    samples: int = USUAL_SAMPLES,
    chart: FilePath | None = None,
    progress: Callable[[int, int], None] | None = None,
    backend: str = "auto",
    threads: int = 1,
    signature: str | None = None,
    custom_ops: OpsSource | None = None,
) -> Repair:
    """Write a version of the quantised model that is nearer to the float one, if there is any.

    `inputs` are samples as `compare` takes them, of which at most `samples` are used. With no
    `signature`, each one that they fit is repaired. If nothing helps, nothing is written.
    """
    if target is not None and target not in PROFILES:
        raise BadValueError(f"the target must be one of {', '.join(PROFILES)}, not {target!r}")
    if min_sqnr is not None and not math.isfinite(min_sqnr):
        raise BadValueError(f"--min-sqnr must be finite, and is {min_sqnr}")
    if samples < FEWEST:
        raise BadValueError(f"--samples must be at least {FEWEST}, not {samples}")
    given, options = as_inputs(inputs), run_options(target, backend, threads, signature, custom_ops)
    labels = _label(float_model, "the float model"), _label(quantized_model, "the quantised model")
    original, damaged = model_bytes(float_model), model_bytes(quantized_model)
    read = [float_model, quantized_model, custom_ops, *(f for i in given for f in files_of(i))]
    aim = Aim(LEAST_SQNR if min_sqnr is None else min_sqnr, min_sqnr is not None, allow_float)
    keys = _signatures(labels, original, damaged) if signature is None else [signature]
    with write_whole(chart, ".svg", inputs=read, flag="--chart") as drawing:
        with suppress(_NothingToWrite), write_whole(output, ".tflite", inputs=read) as file:
            support = Support(damaged, target, custom_ops)
            job = _Job(labels, original, given, samples, aim, support, Progress(progress))
            content, results, notes = job.run(damaged, keys, options)
            if content is damaged:
                raise _NothingToWrite
            file.write(content)
        if drawing:
            drawing.write(error_chart(results[0].layers).file())
    return Repair(
        output=None if content is damaged else os.fspath(output),
        passed=all(result.sqnr.after >= aim.sqnr for result in results),
        min_sqnr=aim.sqnr,
        target=target,
        bytes=BeforeAfter(len(damaged), len(content)),
        signatures=results,
        notes=[*notes, *_remaining_faults(support, content)],
    )


def _label(model: ModelSource, otherwise: str) -> str:
    return os.fspath(model) if isinstance(model, str | os.PathLike) else otherwise


def _signatures(labels: tuple[str, str], *contents: bytes) -> list[str | None]:
    """A key for each entry point of the quantised model. None stands for the first subgraph."""
    models = []
    for label, content in zip(labels, contents, strict=True):
        with labelling_errors(label):
            models.append(load_model(content))
    theirs = {signature.key for signature in models[0].signatures}
    shared = {s.subgraph: s.key for s in reversed(models[1].signatures) if s.key in theirs}
    if len(models[1].signatures) > 1 and not shared:
        raise different_networks("they have no signature in common")
    return [key for _, key in sorted({0: None, **shared}.items())]


def _remaining_faults(support: Support, content: bytes) -> Iterator[str]:
    if rules := dict.fromkeys(f.rule for f in support.faults(content) if f.severity == "error"):
        yield f"`pytflite check` still finds errors: {', '.join(rules)}."


@dataclass(frozen=True)
class _Job:
    labels: tuple[str, str]
    original: bytes
    given: Sequence[Inputs]
    most_samples: int
    aim: Aim
    support: Support
    progress: Progress

    def run(
        self, content: bytes, keys: Sequence[str | None], options: RunOptions
    ) -> tuple[bytes, list[SignatureRepair], list[str]]:
        """Each signature starts from the model as the last one left it."""
        results, misfits = [], {}
        for key in keys:
            try:
                content, result = self._repair(content, replace(options, signature=key))
                results.append(result)
            except UnfitSamples as error:
                misfits[key] = error
        if not results:
            raise next(iter(misfits.values()))
        self.progress.finish()
        notes = [f"The signature {key!r} is left as it is: {e}." for key, e in misfits.items()]
        return content, results, notes

    def _repair(self, content: bytes, options: RunOptions) -> tuple[bytes, SignatureRepair]:
        reference = opening.open_side(self.labels[0], self.original, options)
        subject = opening.open_side(self.labels[1], content, options)
        if not subject.precision[1]:
            raise BadValueError(f"{subject.label} is not quantised: give the float model first")
        if reference.precision[0]:
            raise BadValueError(f"{reference.label} is quantised: give the float model first")
        opening.require_like_ends(reference, subject)
        network, examples = opening.network_and_examples(
            reference, subject, self.given, self.most_samples
        )
        searched, held_out = split(examples)
        options = replace(options, invokes=len(searched))  # each trial is a new model
        trials = Trials(network, searched, options, self.support, self.progress)
        model, result = repair_signature(trials, held_out, self.aim)
        return write_model(model) if result.changes else content, result

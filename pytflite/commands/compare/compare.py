"""The public function."""

import os
from collections.abc import Callable, Iterable, Mapping

import numpy as np

from pytflite.commands.compare.feeding import Feeder
from pytflite.commands.compare.measuring.measurement import Measurement
from pytflite.commands.compare.measuring.pair_measurement import PairMeasurement
from pytflite.commands.compare.measuring.profiles import with_other_profiles
from pytflite.commands.compare.measuring.thresholds import Thresholds
from pytflite.commands.compare.measuring.verdict import result_of
from pytflite.commands.compare.records import Comparison
from pytflite.commands.compare.report.model_explorer import node_data
from pytflite.commands.compare.report.page import html_report
from pytflite.commands.compare.sides.open_sides import Sides, SideSource
from pytflite.commands.compare.sides.side import Side
from pytflite.commands.compare.signatures import compare_signatures
from pytflite.errors import BadTypeError, BadValueError
from pytflite.files import FilePath, Outputs
from pytflite.inputs.front_end import request_front_end
from pytflite.inputs.request import Inputs, Source, files_of
from pytflite.interpreter.custom import OpsSource
from pytflite.interpreter.options import run_options
from pytflite.runtime.entry import ModelSource

_MOST_SAMPLES = 100_000

OneInput = Inputs | Source | Mapping[str, Source]
GivenInputs = OneInput | Iterable[OneInput | Iterable[Source]] | None
Ignored = str | int | Iterable[str | int]


def compare(
    a: SideSource,
    b: SideSource,
    inputs: GivenInputs = None,
    *,
    samples: int | None = None,
    stream: bool | None = None,
    front_end: ModelSource | None = None,
    hop: int | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    min_sqnr: float | None = None,
    allow_rearranged: bool = False,
    outputs_only: bool = False,
    ignore: Ignored = (),
    html: FilePath | None = None,
    model_explorer: FilePath | None = None,
    progress: Callable[[int, int], None] | None = None,
    numerics: str | None = None,
    backend: str = "auto",
    threads: int = 1,
    signature: str | None = None,
    custom_ops: OpsSource | None = None,
) -> Comparison:
    """Compare two sides, layer by layer.

    A side is "MODEL", "MODEL@RUNTIME", a model's bytes, a trace, a serial log, an .onnx file, or
    expected tensors in a .npz file or a dict. `inputs` may be left out if a side has recorded its
    own. With `stream`, samples are consecutive invokes that carry state, as a log's are by default.
    `front_end` is a model that turns the inputs into features, from windows `hop` samples apart.
    With no `signature`, every one that the two models share is compared.
    """
    ignored = tuple(map(str, [ignore] if isinstance(ignore, str | int) else ignore))
    thresholds = Thresholds(atol, rtol, min_sqnr, allow_rearranged, outputs_only, ignored)
    given = as_inputs(inputs)
    if samples is not None and not 1 <= samples <= _MOST_SAMPLES:
        raise BadValueError(f"--samples must be from 1 to {_MOST_SAMPLES:,}, not {samples}")
    options = run_options(numerics, backend, threads, signature, custom_ops)
    request = request_front_end(front_end, hop, options)
    sides = Sides(a, b, options, stream)
    charted: list[PairMeasurement] = []
    coloured: list[str] = []

    def job(reference: Side, subject: Side, feeder: Feeder) -> Comparison:
        if model_explorer and not subject.is_model:
            raise BadValueError(
                "--model-explorer colours a model's nodes, and neither side has any"
            )
        thresholds.require_known_names(reference, subject)
        measurement = Measurement(reference, subject, thresholds, is_charted=html is not None)
        measurement.take(feeder, progress)
        result = with_other_profiles(result_of(measurement, feeder), measurement, feeder)
        charted.extend(measurement.measured_pairs.values())
        if model_explorer:
            coloured.append(node_data(result, subject))
        return result

    read: list[object] = [*sides.paths, custom_ops, front_end]
    read += [file for inputs in given for file in files_of(inputs)]
    with Outputs(inputs=read) as outputs:
        page = outputs.file(html, ".html", ".htm", flag="--html")
        nodes = outputs.file(model_explorer, ".json", flag="--model-explorer")
        result = compare_signatures(sides, given, samples, job, request)
        if page:
            page.write(html_report(result, charted))
        if nodes:
            nodes.write(coloured[0].encode())
    return result


def as_inputs(given: GivenInputs) -> list[Inputs]:
    """A list of files or arrays is what the command line takes. Any other list is of samples."""
    if given is None:
        return [Inputs()]
    if isinstance(given, Inputs):
        return [given]
    if isinstance(given, Mapping):
        return [Inputs(named=given)]
    if _is_source(given):
        return [Inputs([given])]  # type: ignore[list-item]
    if not isinstance(given, Iterable):
        raise BadTypeError(
            "inputs must be an Inputs, a file, an array, or a dict or a list of them, "
            f"not {type(given).__name__}"
        )
    items = list(given)
    if not items:
        raise BadValueError("the list of inputs is empty")
    if all(map(_is_source, items)):
        return [Inputs(items)]  # type: ignore[arg-type]
    return [inputs for item in items for inputs in as_inputs(item)]


def _is_source(item: object) -> bool:
    return isinstance(item, str | os.PathLike | np.ndarray | np.generic)

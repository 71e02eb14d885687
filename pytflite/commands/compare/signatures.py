"""Compares each entry point of two sides in turn, and joins the results."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from pytflite.commands.compare.feeding import Feeder
from pytflite.commands.compare.measuring.measurement import is_lossy
from pytflite.commands.compare.measuring.verdict import worst_layers
from pytflite.commands.compare.records import Comparison, Coverage
from pytflite.commands.compare.sides.open_sides import Sides
from pytflite.commands.compare.sides.side import Side
from pytflite.errors import BadValueError, OperatorError
from pytflite.inputs.front_end import FrontEndRequest
from pytflite.inputs.request import Inputs

# Compares one entry point: the reference, the subject, and their samples.
Job = Callable[[Side, Side, Feeder], Comparison]


def compare_signatures(
    sides: Sides,
    given: Sequence[Inputs],
    samples: int | None,
    job: Job,
    front_end: FrontEndRequest | None,
) -> Comparison:
    """Inputs serve each signature that they fit. Any other gets made-up values, if those tell."""
    results: dict[str | None, Comparison] = {}
    left: dict[str | None, Coverage] = {}
    misfits: dict[str | None, BadValueError] = {}
    for key in sides.signatures:
        if results and sides.has_recording:
            left[key] = Coverage(key, None, "a recording holds one signature")
            continue
        try:
            with sides.opened(key) as (reference, subject):
                feeder = Feeder(reference, subject, given, samples, front_end)
                results[key] = job(reference, subject, feeder)
        except BadValueError as error:
            misfits[key] = error
    if not results:
        raise next(iter(misfits.values()))
    for key, misfit in misfits.items():
        try:
            if sides.has_recording:
                raise misfit
            results[key] = _on_made_up_values(sides, key, given[0].seed, job)
        except (BadValueError, OperatorError) as error:
            left[key] = Coverage(key, None, str(error))
    for key, role in sides.lone_signatures.items():
        # As with an output, a program that calls it would fail on the converted model.
        left[key] = Coverage(key, False if role == "reference" else None, f"only the {role} has it")
    return _joined([results[key] for key in sides.signatures if key in results], [*left.values()])


def _on_made_up_values(sides: Sides, key: str | None, seed: int, job: Job) -> Comparison:
    with sides.opened(key) as (reference, subject):
        if is_lossy(reference, subject) and subject.precision[0]:
            raise BadValueError("the inputs do not fit it, and made-up ones would saturate it")
        feeder = Feeder(reference, subject, [Inputs(random=True, seed=seed)], None)
        return job(reference, subject, feeder)


def _joined(results: list[Comparison], left: list[Coverage]) -> Comparison:
    """The first that failed speaks for all."""
    failed = [result for result in results if not result.passed]
    layers = [layer for result in results for layer in result.layers]
    gates = dict.fromkeys(part for result in results for part in result.gate.split("; "))
    has_all = all(item.passed is None for item in left)
    main = (failed or results)[0]
    named = [result.reproduced_by for result in results if result.reproduced_by is not None]
    under_xnnpack = main.passes_under_xnnpack and all(r.passes_under_xnnpack for r in failed)
    return replace(
        main,
        gate="; ".join(filter(None, gates)),
        passed=has_all and not failed,
        first_divergence=next(filter(None, (result.first_divergence for result in failed)), None),
        native_fault=next((r.native_fault for r in failed if r.first_divergence), None),
        failure=next(filter(None, (result.failure for result in failed)), None),
        layers=layers,
        worst=worst_layers(layers),
        unpaired=[item for result in results for item in result.unpaired],
        coverage=[*(item for result in results for item in result.coverage), *left],
        collapse=next(filter(None, (result.collapse for result in (main, *results))), None),
        reproduced_by=[n for n in named[0] if all(n in ns for ns in named)] if named else None,
        passes_under_xnnpack=under_xnnpack and has_all,
    )

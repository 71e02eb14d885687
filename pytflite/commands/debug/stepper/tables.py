"""The stepper's tables of options, histograms and arithmetic, laid out for 80 columns."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from pytflite.arrays import Array
from pytflite.commands.debug.explain import Explanation
from pytflite.format.enums import Activation, Padding
from pytflite.render.report import Line, Report, Table

_BINS = 12
_LONGEST_BAR = 36
_CODES: dict[str, dict[object, str]] = {
    "padding": {code: code.name for code in Padding},
    "fused_activation_function": {code: code.name for code in Activation},
}


def options_table(options: Mapping[str, object]) -> Table:
    rows = [
        (name, _CODES.get(name, {}).get(value, value) if type(value) is int else value)
        for name, value in options.items()
    ]
    return Table(("option", "value"), rows)


def histogram_table(values: Array) -> Table:
    real = (np.abs(values) if values.dtype.kind == "c" else values).astype(np.float64)
    finite = real[np.isfinite(real)]
    levels, counts = np.unique(finite, return_counts=True)
    labels = [f"{level:.6g}" for level in levels[:_BINS]]
    if levels.size > _BINS:
        # Halved, so that the width of the range cannot overflow.
        edges = np.linspace(levels[0] / 2, levels[-1] / 2, _BINS + 1) * 2
        counts = np.histogram(finite, edges)[0]
        labels = [f"{low:.4g} to {high:.4g}" for low, high in pairwise(edges)]
    bars = zip(labels, counts.tolist(), strict=True)
    others = ("NaN", np.isnan(real).sum()), ("Inf", np.isinf(real).sum())
    rows = [*bars, *((label, int(count)) for label, count in others if count)]
    most = max((count for _, count in rows), default=1)
    drawn = [(label, f"{n:,}", "#" * -(-n * _LONGEST_BAR // most)) for label, n in rows]
    return Table((">value", ">count", ""), drawn)


def explanation_report(explanation: Explanation) -> Report:
    yield Line(f"element {list(explanation.element)}", "bold")
    rows = [
        (
            stage.name,
            *map(_stage_text, stage.values.values()),
            "<- they part here" if stage.name == explanation.parts_at else "",
        )
        for stage in explanation.stages
    ]
    yield Table(("stage", *(f">{name}" for name in explanation.results), ""), rows)
    yield f"elements of this output on which the profiles differ: {explanation.differing_count:,}"


def _stage_text(value: object) -> str:
    return "-" if value is None else f"{value:.12g}" if isinstance(value, float) else str(value)

"""The stepper's tables of options, histograms and arithmetic, laid out for 80 columns."""

import string
import textwrap
from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from pytflite.arrays import Array
from pytflite.commands.debug.explain import Explanation
from pytflite.format.enums import Activation, Padding
from pytflite.render.report import Line, Report, Table

_WIDTH, _GAP = 80, 2  # of a terminal, and between columns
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
    """Profiles that take the same steps share a column, which has a letter for its heading."""
    yield Line(f"element {list(explanation.element)}", "bold")
    groups = dict(zip(string.ascii_uppercase, explanation.groups, strict=False))
    legend = [f"{letter}: {', '.join(names)}" for letter, names in groups.items()]
    legend += [f"{name} refuses it: {reason}" for name, reason in explanation.refusals.items()]
    for line in legend:
        yield from textwrap.wrap(line, _WIDTH, subsequent_indent="   ", break_on_hyphens=False)
    stages = explanation.stages
    columns = {
        letter: [_stage_text(stage.name, stage.values[names[0]]) for stage in stages]
        for letter, names in groups.items()
    }
    names = [stage.name + (" *" if stage.name == explanation.parts_at else "") for stage in stages]
    for letters in _abreast(columns, _WIDTH - max(map(len, names))):
        rows = zip(names, *(columns[letter] for letter in letters), strict=True)
        shown = [row for row in rows if set(row[1:]) != {"-"}]
        yield Table(("stage", *(f">{letter}" for letter in letters)), shown)
    if explanation.parting:
        yield "* {} and {} part here".format(*explanation.parting)
    yield f"elements of this output on which the profiles differ: {explanation.differing_count:,}"


def _abreast(columns: Mapping[str, list[str]], room: int) -> list[list[str]]:
    """The columns' headings, shared among as few tables as fit."""
    tables: list[list[str]] = []
    left = 0
    for heading, cells in columns.items():
        width = _GAP + max(map(len, cells))
        if width > left:
            tables.append([])
            left = room
        tables[-1].append(heading)
        left -= width
    return tables


def _stage_text(name: str, value: object) -> str:
    """A product needs more digits than a ratio, to show on which side of a tie it falls."""
    if isinstance(value, float):
        return f"{value:.9g}" if name.endswith("ratio of scales") else f"{value:.12g}"
    return "-" if value is None else str(value)

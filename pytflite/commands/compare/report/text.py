"""A comparison as text and as cells, for the terminal, a failed test and the page alike."""

import math
from collections.abc import Sequence

from pytflite.commands.compare.records import Comparison, Layer, Metrics
from pytflite.commands.compare.report.verdict import place, reasons, verdict
from pytflite.format.tensor_names import short_name
from pytflite.render.report import Line, Report, Table
from pytflite.render.text import counted, number_text, share_text, shortened

_FIGURES = ("differ", "max diff", "steps", "SQNR", "own", "cosine", "rmse/s", "sat")
HEADERS = (">node", "operator", *(f">{name}" for name in _FIGURES))
_MOST_ROWS = 40  # of a report that lists every layer
_OF_EACH_KIND = 4  # rows in any other
_UNPAIRED_SHOWN = 10
_LONGEST_NAME, _LONGEST_OPERATOR = 48, 17


def text_report(result: Comparison, full: bool = False) -> Report:
    """A short report ends with the verdict. A long one leads with it, and shows a few layers."""
    is_long = len(result.layers) > _MOST_ROWS
    if is_long:
        yield from (*verdict(result), "")
    yield from (f"{name:<9}  {value}" for name, value in facts(result).items())
    layers = _telling_layers(result) if is_long and not full else result.layers
    if layers:
        yield ""
        yield _table(layers)
    if hidden := len(result.layers) - len(layers):
        yield Line(f"and {hidden:,} more, which --full, --json and --html list", "dim")
    if len(layers) > 1:
        worst = [
            (place(w), w.op, f"{sqnr_text(w.own_error or w.error)} dB", _fitted(w.short_name))
            for w in result.worst
        ]
        yield Table((">", "", ">", ""), worst, ranking_title(result), is_dense=True)
    if lines := reasons(result):
        yield ""
        yield Line("Why", "bold")
        yield from lines
    # Of the model's tensors, a recording is expected to lack most.
    unpaired = [item for item in result.unpaired if item.reason] or result.unpaired
    yield Table(
        ("", ">", "", "", ""),
        [(u.side, place(u), u.op, _fitted(short_name(u.name)), u.reason or "") for u in unpaired],
        f"Not paired: {counted(len(unpaired), 'tensor')}",
        most_rows=None if full else _UNPAIRED_SHOWN,
        rest="--full, --json and --html list",
        is_dense=True,
    )
    if not is_long:
        yield from ("", *verdict(result))


def _table(layers: Sequence[Layer]) -> Table:
    """A module's name is worth its width. A name from Keras is mostly those of fused layers."""
    names = [_fitted(x.short_name) * (x.short_name != x.name) for x in layers]
    rows = [(*cells(layer), name) for layer, name in zip(layers, names, strict=True)]
    faults = [layer.problem for layer in layers]
    return Table((*HEADERS, "layer"), rows, faults=faults, is_dense=True)


def _telling_layers(result: Comparison) -> list[Layer]:
    """The first to fail, the worst, where accuracy collapses, and the least accurate outputs."""
    failing = [layer for layer in result.layers if layer.problem]
    outputs = [layer for layer in result.layers if layer.output is not None]
    outputs.sort(key=lambda layer: (layer.error.sqnr or 0) if layer.error else -math.inf)
    chosen = [result.first_divergence, *result.worst]
    chosen += [*failing[:_OF_EACH_KIND], *outputs[:_OF_EACH_KIND]]
    places = {(item.subgraph, item.node) for item in (*chosen, result.collapse) if item}
    return [layer for layer in result.layers if (layer.subgraph, layer.node) in places][:_MOST_ROWS]


def cells(layer: Layer) -> list[str]:
    """A row under `HEADERS`."""
    op = shortened(layer.name, _LONGEST_OPERATOR) if layer.op == "array" else layer.op
    if (error := layer.error) is None:
        return [place(layer), op, "shape", *[""] * (len(_FIGURES) - 1)]
    return [
        place(layer),
        op,
        _share(error.differing / max(error.values, 1)),
        number_text(error.max_difference),
        number_text(error.max_steps),
        sqnr_text(error),
        sqnr_text(layer.own_error),
        "" if error.cosine is None else f"{error.cosine:.4f}",
        number_text(error.rmse_over_scale),
        "" if error.saturated_share is None else _share(error.saturated_share),
    ]


def sqnr_text(metrics: Metrics | None) -> str:
    return "" if metrics is None or metrics.sqnr is None else f"{metrics.sqnr:.1f}"


def ranking_title(result: Comparison) -> str:
    has_own = any(layer.own_error for layer in result.worst)
    return "Worst by own error" if has_own else "Worst by accumulated error"


def facts(result: Comparison) -> dict[str, str]:
    sides = {"reference": result.reference, "subject": result.subject}
    return sides | {"samples": f"{result.samples:,}", "gate": result.gate or "-"}


def _share(share: float) -> str:
    """A bare 0 makes the exact layers stand out, as it does in the columns beside."""
    return share_text(share, decimals=1) if share else "0"


def _fitted(name: str) -> str:
    """A module's path tells most at its end, and a fused layer's name at its start."""
    if len(name) > _LONGEST_NAME and "/" not in name:
        return f"...{name[3 - _LONGEST_NAME :]}"
    return shortened(name, _LONGEST_NAME)

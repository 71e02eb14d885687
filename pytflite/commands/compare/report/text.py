"""A comparison in words and cells, for the terminal, a failed test and the page alike."""

from pytflite.commands.compare.records import Comparison, Layer, Metrics, Unpaired
from pytflite.render.report import Report, Table
from pytflite.render.text import counted, number_text, place_text, share_text, shortened

_FIGURES = ("differ", "max diff", "steps", "SQNR", "own", "cosine", "rmse/s", "sat")
HEADERS = (">node", "operator", *(f">{name}" for name in _FIGURES))
_UNPAIRED_SHOWN = 10
_LONGEST_NAME, _LONGEST_OPERATOR = 48, 17


def text_report(result: Comparison) -> Report:
    yield from (f"{name:<9}  {value}" for name, value in facts(result).items())
    if layers := result.layers:
        faults = [layer.problem for layer in layers]
        yield ""
        yield Table(HEADERS, list(map(cells, layers)), faults=faults, is_dense=True)
    if len(layers) > 1:
        worst = [
            (place(w), w.op, f"{sqnr_text(w.own_error or w.error)} dB", _short_name(w))
            for w in result.worst
        ]
        yield Table((">", "", ">", ""), worst, ranking_title(result), is_dense=True)
    yield Table(
        ("", ">", "", ""),
        [(item.side, place(item), item.op, _short_name(item)) for item in result.unpaired],
        f"Not paired: {counted(len(result.unpaired), 'tensor')}",
        most_rows=_UNPAIRED_SHOWN,
        rest="--json and --html list",
        is_dense=True,
    )
    yield ""
    yield from verdict(result)


def place(item: Layer | Unpaired) -> str:
    return "" if item.node is None else place_text(item.subgraph, item.node)


def title(item: Layer | Unpaired) -> str:
    if item.node is None:
        return f"{item.op} {item.name!r}"
    return f"node {place(item)} ({item.op})"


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


def verdict(result: Comparison) -> list[str]:
    """The first line says whether it passed."""
    lines = []
    if failure := result.failure:
        lines += f"On sample {failure.sample}, {failure.message}".splitlines()
    if first := result.first_divergence:
        lines.append(f"First divergence: {title(first)}: {first.problem}.")
        lines += [f"Its tensor is {first.tensor}, {first.name!r}."] * (first.node is not None)
    lines += [
        f"Only the {item.side} has the output {item.name!r}."
        for item in result.unpaired
        if item.is_missing_output
    ]
    lines = lines or [f"No divergence in {counted(len(result.layers), 'tensor')}."]
    for layer in result.layers:
        is_said = layer is first and (layer.problem or "").endswith(str(layer.rearranged))
        if layer.output is not None and layer.rearranged and not is_said:
            lines.append(f"The output {layer.output!r} is {layer.rearranged}.")
    return lines


def ranking_title(result: Comparison) -> str:
    has_own = any(layer.own_error for layer in result.worst)
    return "Worst by own error" if has_own else "Worst by accumulated error"


def facts(result: Comparison) -> dict[str, str]:
    sides = {"reference": result.reference, "subject": result.subject}
    return sides | {"samples": f"{result.samples:,}", "gate": result.gate or "-"}


def _share(share: float) -> str:
    """A bare 0 makes the exact layers stand out, as it does in the columns beside."""
    return share_text(share, decimals=1) if share else "0"


def _short_name(item: Layer | Unpaired) -> str:
    return shortened(item.name, _LONGEST_NAME)

"""A comparison in words and cells, for the terminal, a failed test and the page alike."""

from collections.abc import Iterator, Sequence

from pytflite.commands.compare.records import Comparison, Layer, Metrics, Unpaired

HEADERS = (
    "node",
    "operator",
    "differ",
    "max diff",
    "steps",
    "SQNR",
    "own",
    "cosine",
    "rmse/s",
    "sat",
)
_UNPAIRED_SHOWN = 10
_LONGEST_NAME = 48


def place(item: Layer | Unpaired) -> str:
    if item.node is None:
        return ""
    return f"{item.subgraph}/{item.node}" if item.subgraph else str(item.node)


def title(item: Layer | Unpaired) -> str:
    if item.node is None:
        return f"{item.op} {item.name!r}"
    return f"node {place(item)} ({item.op})"


def cells(layer: Layer) -> list[str]:
    """A row under `HEADERS`."""
    start = [place(layer), _short(layer.name, 17) if layer.op == "array" else layer.op]
    if (error := layer.error) is None:
        return [*start, "shape", *[""] * (len(HEADERS) - 3)]
    return [
        *start,
        _share(error.differing / max(error.values, 1)),
        _number(error.max_difference, ".3g"),
        _number(error.max_steps, ".3g"),
        sqnr_text(error),
        sqnr_text(layer.own_error),
        _number(error.cosine, ".4f"),
        _number(error.rmse_over_scale, ".3g"),
        "" if error.saturated_share is None else _share(error.saturated_share),
    ]


def sqnr_text(metrics: Metrics | None) -> str:
    return _number(metrics.sqnr if metrics else None, ".1f")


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
    lines = lines or [f"No divergence in {_counted(len(result.layers), 'tensor')}."]
    for layer in result.layers:
        is_said = layer is first and (layer.problem or "").endswith(str(layer.rearranged))
        if layer.output is not None and layer.rearranged and not is_said:
            lines.append(f"The output {layer.output!r} is {layer.rearranged}.")
    return lines


def ranking_title(result: Comparison) -> str:
    has_own = any(layer.own_error for layer in result.worst)
    return "Worst by own error" if has_own else "Worst by accumulated error"


def facts(result: Comparison) -> list[tuple[str, str]]:
    listed = [("reference", result.reference), ("subject", result.subject)]
    return [*listed, ("samples", f"{result.samples:,}"), ("gate", result.gate or "-")]


def text_report(result: Comparison) -> Iterator[str]:
    """Lines in which a model's control characters are spelt out."""
    lines = [f"{name:<9}  {value}" for name, value in facts(result)]
    if result.layers:
        rows = [[*cells(layer), "!" * bool(layer.problem)] for layer in result.layers]
        lines += ["", *_aligned([[*HEADERS, ""], *rows], left=(1,))]
    if len(result.layers) > 1 and result.worst:
        rows = [
            [
                place(layer),
                layer.op,
                f"{sqnr_text(layer.own_error or layer.error)} dB",
                _short(layer.name),
            ]
            for layer in result.worst
        ]
        lines += ["", ranking_title(result), *_aligned(rows, left=(1, 3))]
    if result.unpaired:
        rows = [[u.side, place(u), u.op, _short(u.name)] for u in result.unpaired]
        lines += ["", f"Not paired: {_counted(len(rows), 'tensor')}"]
        lines += _aligned(rows[:_UNPAIRED_SHOWN], left=(0, 2, 3))
        if (hidden := len(rows) - _UNPAIRED_SHOWN) > 0:
            lines.append(f"and {hidden:,} more, which --json and --html list")
    return map(visible, (*lines, "", *verdict(result)))


def visible(text: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _aligned(rows: Sequence[Sequence[str]], left: Sequence[int]) -> list[str]:
    """Columns that are empty below the first row are left out."""
    columns = [
        [cell.ljust(width) if at in left else cell.rjust(width) for cell in column]
        for at, column in enumerate(zip(*rows, strict=True))
        if any(column[len(rows) > 1 :]) and (width := max(map(len, column)))
    ]
    return [" ".join(row).rstrip() for row in zip(*columns, strict=True)]


def _number(value: float | None, form: str) -> str:
    if value is None:
        return ""
    return f"{value:.0f}" if form == ".3g" and 999 < value < 1e6 else format(value, form)


def _share(share: float) -> str:
    """0 means none, and 100% all."""
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "<0.1%" if share < 0.5 else ">99%"
    return f"{share:.1%}" if 0 < share < 1 else "100%" if share else "0"


def _short(name: str, width: int = _LONGEST_NAME) -> str:
    return name if len(name) <= width else f"{name[: width - 3]}..."


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"

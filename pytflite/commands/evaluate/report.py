"""What `pytflite eval` prints."""

from collections import Counter
from collections.abc import Mapping
from functools import partial

from pytflite.commands.evaluate.records import Accuracy, Against, EvalResult
from pytflite.render.report import Line, Name, Report, Table

_WIDEST_MATRIX = 12
_SHARES = ("top1", "top_k", "agreement")
_short_table = partial(Table, most_rows=20)


def evaluation_report(result: EvalResult) -> Report:
    tokens = f", with {result.tokens:,} tokens predicted" if result.tokens else ""
    left_out = f", and {len(result.unreadable):,} unreadable" if result.unreadable else ""
    samples = "1 sample" if result.samples == 1 else f"{result.samples:,} samples"
    yield Line(f"{samples}{tokens}{left_out}", "bold")
    if cut := result.cut_sounds:
        yield f"Longer sounds, judged by their first {cut.seconds:g} s: {cut.samples:,}"
    yield _metrics(result)
    if result.accuracy:
        yield from _confusion(result, result.accuracy)
    if result.against and result.task == "classify":
        yield from _changes(result, result.against)
    if result.against and result.task == "language":
        yield ""
        if first := result.against.first_difference:
            yield f"The best tokens first differ at position {first.position} of {first.sample}."
        else:
            yield "The best tokens never differ."
    rows = [(sample.sample, sample.reason) for sample in result.unreadable]
    yield _short_table(["sample", "reason"], rows, f"Unreadable, and not counted: {len(rows):,}")


def _metrics(result: EvalResult) -> Table:
    def row(whose: str, metrics: Mapping[str, float | None]) -> list[str]:
        cells = ((metrics.get(n), ".2%" if n in _SHARES else ".6g") for n in result.metrics)
        return [whose, *("" if value is None else format(value, form) for value, form in cells)]

    rows, other = [row("model", result.metrics)], result.against
    if other and other.metrics:
        rows.append(row("other", other.metrics))
    if other and other.accuracy:
        rows.append(row("drop", {"top1": other.top1_drop, "top_k": other.top_k_drop}))
    headers = {"top1": "top-1", "top_k": f"top-{result.k}", "min_cosine": "least cosine"}
    return Table(["", *(f">{headers.get(name, name)}" for name in result.metrics)], rows)


def _confusion(result: EvalResult, accuracy: Accuracy) -> Report:
    counts = Counter({(c.actual, c.predicted): c.count for c in accuracy.confusion})
    columns = sorted({index for cell in counts for index in cell}, key=lambda i: (i is None, i))
    if len(columns) <= _WIDEST_MATRIX:
        headers = ["actual", *(">NaN" if index is None else f">{index}" for index in columns)]
        matrix = [
            (_class(result, actual), *(counts[actual, index] or "." for index in columns))
            for actual in sorted({actual for actual, _ in counts})
        ]
        yield Table(headers, matrix, "Confusion, with a column for each predicted class")
        return
    mistakes = [
        (count, _class(result, actual), _class(result, predicted))
        for (actual, predicted), count in counts.most_common()
        if actual != predicted
    ]
    yield _short_table([">samples", "actual", "predicted"], mistakes, "Commonest confusions")


def _changes(result: EvalResult, against: Against) -> Report:
    headers = ["actual", "model", "other"][not result.accuracy :]
    rows = []
    for change in against.changed:
        classes = (change.actual, change.predicted, change.other_predicted)[-len(headers) :]
        rows.append((Name(change.sample), *(_class(result, index) for index in classes)))
    yield _short_table(["sample", *headers], rows, f"Changed class: {len(rows):,}")
    if not rows:
        yield ""
        yield "No sample changes class."


def _class(result: EvalResult, index: int | None) -> Name:
    if index is None:
        return Name("NaN")
    name = result.classes[index]
    return Name(str(index) if name in (None, str(index)) else f"{index} {name}")

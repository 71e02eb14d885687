"""What `pytflite eval` prints."""

from collections import Counter
from functools import partial

from pytflite.commands.evaluate.evaluate import Against, EvalResult
from pytflite.render.report import Line, Name, Report, Table

_WIDEST_MATRIX = 12
_short_table = partial(Table, most_rows=20)


def evaluation_report(result: EvalResult) -> Report:
    yield from _accuracy(result)
    yield from _confusion(result)
    if result.against:
        yield from _changes(result, result.against)
    rows = [(sample.sample, sample.reason) for sample in result.unreadable]
    yield _short_table(["sample", "reason"], rows, f"Unreadable, and not counted: {len(rows):,}")


def _accuracy(result: EvalResult) -> Report:
    left_out = f", and {len(result.unreadable):,} unreadable" if result.unreadable else ""
    yield Line(f"{result.samples:,} samples{left_out}", "bold")
    rows = [("model", f"{result.accuracy.top1:.2%}", f"{result.accuracy.top_k:.2%}")]
    if other := result.against:
        rows.append(("other", f"{other.accuracy.top1:.2%}", f"{other.accuracy.top_k:.2%}"))
        rows.append(("drop", f"{other.top1_drop:.2%}", f"{other.top_k_drop:.2%}"))
    yield Table(["", ">top-1", f">top-{result.k}"], rows)


def _confusion(result: EvalResult) -> Report:
    counts = Counter({(c.actual, c.predicted): c.count for c in result.accuracy.confusion})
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
    rows = [
        (Name(c.sample), *(_class(result, i) for i in (c.actual, c.predicted, c.other_predicted)))
        for c in against.changed
    ]
    yield _short_table(
        ["sample", "actual", "model", "other"], rows, f"Changed class: {len(rows):,}"
    )
    if not rows:
        yield ""
        yield "No sample changes class."


def _class(result: EvalResult, index: int | None) -> Name:
    if index is None:
        return Name("NaN")
    name = result.classes[index]
    return Name(str(index) if name in (None, str(index)) else f"{index} {name}")

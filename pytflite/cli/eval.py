"""`pytflite eval`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from typer import Argument, Option

from pytflite.cli import options
from pytflite.commands.evaluate.evaluate import Against, EvalResult, evaluate
from pytflite.render.strict_json import print_json
from pytflite.render.terminal import Name, print_table, say

_WIDEST_MATRIX = 12
_ROWS_SHOWN = 20


def command(
    model: options.Model,
    dataset: Annotated[
        Path, Argument(metavar="DATASET", help="A folder with a folder for each class, or a .npz.")
    ],
    labels: options.Labels = None,
    top: Annotated[int, Option(metavar="K", help="The k of top-k accuracy.")] = 5,
    against: Annotated[
        Path | None, Option(metavar="OTHER", help="A model to measure the drop from.")
    ] = None,
    scores: Annotated[
        str | None, Option(metavar="NAME", help="The output of class scores, if several could be.")
    ] = None,
    mean: options.Mean = None,
    std: options.Std = None,
    raw: options.Raw = False,
    sample_rate: options.SampleRate = None,
    jobs: Annotated[int, Option(metavar="N", help="Use N local processes.")] = 1,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Use the workers of this Dask scheduler.")
    ] = None,
    numerics: options.Numerics = None,
    backend: options.Backend = "auto",
    threads: options.Threads = 1,
    signature: options.Signature = None,
    ops: options.Ops = None,
    json: options.Json = False,
) -> None:
    """Measure a classifier's accuracy over a data set."""
    reading = options.parse_inputs(None, False, 0, mean, std, raw, sample_rate)
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("classifying", total=None)
        result = evaluate(
            model,
            dataset,
            labels=labels,
            top=top,
            against=against,
            scores=scores,
            mean=reading.mean,
            std=reading.std,
            raw=raw,
            sample_rate=sample_rate,
            jobs=jobs,
            scheduler=scheduler,
            progress=lambda done, total: bar.update(task, completed=done, total=total),
            numerics=numerics,
            backend=backend,
            threads=threads,
            signature=signature,
            custom_ops=ops,
        )
    if json:
        print_json(result)
        return
    _show_accuracy(result)
    _show_confusion(result)
    if result.against:
        _show_changes(result, result.against)
    rows = [(sample.sample, sample.reason) for sample in result.unreadable]
    _print_some(f"Unreadable, and not counted: {len(rows):,}", ["sample", "reason"], rows)


def _show_accuracy(result: EvalResult) -> None:
    left_out = f", and {len(result.unreadable):,} unreadable" if result.unreadable else ""
    say(f"{result.samples:,} samples{left_out}", "bold")
    rows = [("model", f"{result.accuracy.top1:.2%}", f"{result.accuracy.top_k:.2%}")]
    if other := result.against:
        rows.append(("other", f"{other.accuracy.top1:.2%}", f"{other.accuracy.top_k:.2%}"))
        rows.append(("drop", f"{other.top1_drop:.2%}", f"{other.top_k_drop:.2%}"))
    print_table("", ["", ">top-1", f">top-{result.k}"], rows)


def _show_confusion(result: EvalResult) -> None:
    counts = Counter({(c.actual, c.predicted): c.count for c in result.accuracy.confusion})
    columns = sorted({index for cell in counts for index in cell}, key=lambda i: (i is None, i))
    if len(columns) <= _WIDEST_MATRIX:
        headers = ["actual", *(">NaN" if index is None else f">{index}" for index in columns)]
        matrix = [
            (_class(result, actual), *(counts[actual, index] or "." for index in columns))
            for actual in sorted({actual for actual, _ in counts})
        ]
        print_table("Confusion, with a column for each predicted class", headers, matrix)
        return
    mistakes = [
        (count, _class(result, actual), _class(result, predicted))
        for (actual, predicted), count in counts.most_common()
        if actual != predicted
    ]
    _print_some("Commonest confusions", [">samples", "actual", "predicted"], mistakes)


def _show_changes(result: EvalResult, against: Against) -> None:
    rows = [
        (Name(c.sample), *(_class(result, i) for i in (c.actual, c.predicted, c.other_predicted)))
        for c in against.changed
    ]
    _print_some(f"Changed class: {len(rows):,}", ["sample", "actual", "model", "other"], rows)
    if not rows:
        say()
        say("No sample changes class.")


def _class(result: EvalResult, index: int | None) -> Name:
    if index is None:
        return Name("NaN")
    name = result.classes[index]
    return Name(str(index) if name in (None, str(index)) else f"{index} {name}")


def _print_some(title: str, headers: list[str], rows: Sequence[Sequence[object]]) -> None:
    print_table(title, headers, rows[:_ROWS_SHOWN])
    if len(rows) > _ROWS_SHOWN:
        say(f"and {len(rows) - _ROWS_SHOWN:,} more, which --json lists", "dim")

"""`pytflite eval`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pytflite.cli import options
from pytflite.commands.evaluate.evaluate import evaluate
from pytflite.commands.evaluate.report import evaluation_report
from pytflite.render.progress import progress_bar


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
    *,
    conversion: options.Conversion,
    jobs: Annotated[int, Option(metavar="N", help="Use N local processes.")] = 1,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Use the workers of this Dask scheduler.")
    ] = None,
    running: options.Running,
    json: options.Json = False,
) -> None:
    """Measure a classifier's accuracy over a data set."""
    with progress_bar("classifying") as progress:
        result = evaluate(
            model,
            dataset,
            labels=labels,
            top=top,
            against=against,
            scores=scores,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
            **conversion,
            **running,
        )
    options.print_result(result, evaluation_report(result), json)

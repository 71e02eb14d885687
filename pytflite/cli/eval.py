"""`pytflite eval`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from pytflite.cli import options
from pytflite.commands.evaluate.evaluate import evaluate
from pytflite.commands.evaluate.report import evaluation_report
from pytflite.commands.evaluate.tasks import TASKS
from pytflite.render.progress import progress_bar


def command(
    model: options.Model,
    dataset: Annotated[
        Path, Argument(metavar="DATASET", help="A folder of samples or of classes, or a .npz.")
    ],
    task: Annotated[
        str | None, Option(metavar="|".join(TASKS), help="What to measure, if that is not plain.")
    ] = None,
    labels: options.Labels = None,
    top: Annotated[int, Option(metavar="K", help="The k of top-k accuracy.")] = 5,
    against: Annotated[
        Path | None, Option(metavar="OTHER", help="A model to compare with.")
    ] = None,
    scores: Annotated[
        str | None, Option(metavar="NAME", help="The output to measure, if several could be.")
    ] = None,
    *,
    conversion: options.Conversion,
    front_end: options.FrontEnd = None,
    hop: options.Hop = None,
    stream: options.Stream = False,
    jobs: Annotated[int, Option(metavar="N", help="Use N local processes.")] = 1,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Use the workers of this Dask scheduler.")
    ] = None,
    running: options.Running,
    json: options.Json = False,
) -> None:
    """Measure a model over a data set, alone or against another."""
    with progress_bar("evaluating") as progress:
        result = evaluate(
            model,
            dataset,
            task=task,
            labels=labels,
            top=top,
            against=against,
            scores=scores,
            front_end=front_end,
            hop=hop,
            stream=stream,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
            **conversion,
            **running,
        )
    options.print_result(result, evaluation_report(result), json)
    raise Exit(1 if result.unreadable else 0)

"""`pytflite compare`."""

from pathlib import Path
from typing import Annotated

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from typer import Argument, Exit, Option

import pytflite
from pytflite.cli import options
from pytflite.commands.compare.text_report import text_report
from pytflite.render.strict_json import print_json
from pytflite.render.terminal import say

_SIDE = (
    "MODEL, or MODEL@RUNTIME with litert, micro, native-litert, native-xnnpack or native-micro; "
    "a trace; a .npz of expected tensors; or an .onnx file."
)


def command(
    a: Annotated[str, Argument(metavar="A", help=_SIDE)],
    b: Annotated[str, Argument(metavar="B", help="The other side, of any of those kinds.")],
    files: Annotated[
        list[str] | None,
        Argument(metavar="INPUT", help="A file or name=file. For many: a folder, or a stack."),
    ] = None,
    samples: Annotated[
        int | None, Option(metavar="N", help="Make up N samples, or take the first N.")
    ] = None,
    atol: Annotated[
        float | None, Option(metavar="X", help="Allow this difference, in real units.")
    ] = None,
    rtol: Annotated[
        float | None, Option(metavar="X", help="Allow this share of the reference's value.")
    ] = None,
    min_sqnr: Annotated[
        float | None, Option(metavar="DB", help="Ask this SQNR of every layer.")
    ] = None,
    allow_rearranged: Annotated[
        bool, Option("--allow-rearranged", help="Pass outputs that are permuted or transposed.")
    ] = False,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write a report with charts.")] = None,
    model_explorer: Annotated[
        Path | None, Option(metavar="FILE", help="Write node data for Model Explorer.")
    ] = None,
    random: options.Random = False,
    seed: options.Seed = 0,
    mean: options.Mean = None,
    std: options.Std = None,
    raw: options.Raw = False,
    sample_rate: options.SampleRate = None,
    numerics: options.Numerics = None,
    backend: options.Backend = "auto",
    threads: options.Threads = 1,
    signature: options.Signature = None,
    ops: options.Ops = None,
    json: options.Json = False,
) -> None:
    """Compare two models, runtimes or recordings, layer by layer."""
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("comparing", total=None)
        result = pytflite.compare(
            a,
            b,
            options.parse_inputs(files, random, seed, mean, std, raw, sample_rate),
            samples=samples,
            atol=atol,
            rtol=rtol,
            min_sqnr=min_sqnr,
            allow_rearranged=allow_rearranged,
            html=html,
            model_explorer=model_explorer,
            progress=lambda done, total: bar.update(task, completed=done, total=total),
            numerics=numerics,
            backend=backend,
            threads=threads,
            signature=signature,
            custom_ops=ops,
        )
    if json:
        print_json(result)
    else:
        for line in text_report(result):
            say(line)
    raise Exit(0 if result.passed else 1)

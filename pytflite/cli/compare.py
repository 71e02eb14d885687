"""`pytflite compare`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from pytflite.cli import options
from pytflite.commands.compare.compare import compare
from pytflite.commands.compare.report.text import text_report
from pytflite.commands.compare.sides.open_sides import RUNTIMES
from pytflite.render.progress import progress_bar

_SIDE = (
    f"MODEL, or MODEL@RUNTIME with {', '.join(RUNTIMES[:-1])} or {RUNTIMES[-1]}; "
    "a trace; a serial log; a .npz of expected tensors; or an .onnx file."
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
    stream: Annotated[
        bool | None,
        Option("--stream/--no-stream", help="Carry state from sample to sample, as for a log."),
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
    outputs_only: Annotated[
        bool, Option("--outputs-only", help="Let only the model's outputs fail.")
    ] = False,
    ignore: Annotated[
        list[str] | None,
        Option(metavar="NODE", help="Never fail this node, operator, layer or array. Repeatable."),
    ] = None,
    full: Annotated[bool, Option("--full", help="List every layer of a long report.")] = False,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write a report with charts.")] = None,
    model_explorer: Annotated[
        Path | None, Option(metavar="FILE", help="Write node data for Model Explorer.")
    ] = None,
    random: options.Random = False,
    seed: options.Seed = 0,
    *,
    conversion: options.Conversion,
    front_end: options.FrontEnd = None,
    hop: options.Hop = None,
    running: options.Running,
    json: options.Json = False,
) -> None:
    """Compare two models, runtimes or recordings, layer by layer."""
    with progress_bar("comparing") as progress:
        result = compare(
            a,
            b,
            options.parse_inputs(files, random, seed, conversion=conversion),
            samples=samples,
            stream=stream,
            front_end=front_end,
            hop=hop,
            atol=atol,
            rtol=rtol,
            min_sqnr=min_sqnr,
            allow_rearranged=allow_rearranged,
            outputs_only=outputs_only,
            ignore=ignore or (),
            html=html,
            model_explorer=model_explorer,
            progress=progress,
            **running,
        )
    options.print_result(result, text_report(result, full), json)
    raise Exit(0 if result.passed else 1)

"""`pytflite repair`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from pytflite.cli import options
from pytflite.commands.repair.repair import USUAL_SAMPLES, repair
from pytflite.commands.repair.report import text_report
from pytflite.interpreter.options import BACKENDS
from pytflite.numerics.profile import describe_profiles
from pytflite.render.progress import progress_bar


def command(
    float_model: Annotated[Path, Argument(metavar="FLOAT", help="The float .tflite file.")],
    quantized_model: Annotated[
        Path, Argument(metavar="QUANTISED", help="Its conversion, which has lost accuracy.")
    ],
    files: Annotated[
        list[str],
        Argument(metavar="SAMPLES...", help="Real inputs: files, folders, stacks or name=file."),
    ],
    output: Annotated[Path, options.output_option("The .tflite file to write.")],
    target: Annotated[
        str | None,
        Option(metavar="NAME", help=f"The runtime that must run it: {describe_profiles()}."),
    ] = None,
    min_sqnr: Annotated[
        float | None, Option(metavar="DB", help="Reach this SQNR, with as many layers as it takes.")
    ] = None,
    no_float: Annotated[bool, Option("--no-float", help="Put no layer in float.")] = False,
    samples: Annotated[int, Option(metavar="N", help="Use at most N samples.")] = USUAL_SAMPLES,
    chart: Annotated[
        Path | None, Option(metavar="FILE.svg", help="Draw error by layer, before and after.")
    ] = None,
    backend: Annotated[
        str, Option(metavar="|".join(BACKENDS), help="auto is jit where compiling pays.")
    ] = "auto",
    threads: Annotated[int, Option(min=1, metavar="N", help="Threads for the jit back end.")] = 1,
    signature: Annotated[
        str | None, Option(metavar="KEY", help="Repair only this entry point.")
    ] = None,
    ops: options.Ops = None,
    *,
    conversion: options.Conversion,
    json: options.Json = False,
) -> None:
    """Write a conversion that has its accuracy back."""
    with progress_bar("repairing") as progress:
        result = repair(
            float_model,
            quantized_model,
            options.parse_inputs(files, conversion=conversion),
            output,
            target=target,
            min_sqnr=min_sqnr,
            allow_float=not no_float,
            samples=samples,
            chart=chart,
            progress=progress,
            backend=backend,
            threads=threads,
            signature=signature,
            custom_ops=ops,
        )
    options.print_result(result, text_report(result), json)
    raise Exit(0 if result.passed else 1)

"""`pytflite run`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from pytflite.cli import options
from pytflite.commands.run.report import run_report, save_outputs
from pytflite.commands.run.run import run
from pytflite.files import write_whole
from pytflite.inputs.request import files_of


def command(
    model: options.Model,
    labels: options.Labels = None,
    top: Annotated[
        int | None, Option(metavar="N", help="Show the N best classes: 5, with --labels.")
    ] = None,
    output: Annotated[
        Path | None, options.output_option("Save the outputs, as .npz or .npy.")
    ] = None,
    *,
    inputs: options.GivenInputs,
    hop: Annotated[
        int | None,
        Option(metavar="N", help="Run the model, or its front end, on a window every N samples."),
    ] = None,
    front_end: options.FrontEnd = None,
    stream: options.Stream = False,
    running: options.Running,
    json: options.Json = False,
) -> None:
    """Run a model, and show its outputs or its best classes."""
    read = [model, front_end, labels, running["custom_ops"], *files_of(inputs)]
    with write_whole(output, ".npz", ".npy", inputs=read) as file:
        result = run(
            model,
            inputs,
            labels=labels,
            top=top,
            hop=hop,
            front_end=front_end,
            stream=stream,
            **running,
        )
        if file and output:
            save_outputs(file, result, is_npz=output.suffix.lower() == ".npz")
    options.print_result(result, run_report(result), json)

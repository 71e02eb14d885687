"""`pytflite run`."""

from contextlib import nullcontext
from pathlib import Path
from typing import IO, Annotated

import numpy as np
from typer import Option

from pytflite.arrays import Array
from pytflite.cli import options
from pytflite.commands.run import Output, RunResult, run
from pytflite.errors import BadValueError
from pytflite.files import write_npy, write_npz, write_whole
from pytflite.inputs.request import files_of
from pytflite.render.strict_json import print_json
from pytflite.render.terminal import print_table, say, shape_text

_MOST_VALUES = 64


def command(
    model: options.Model,
    files: options.Files = None,
    labels: options.Labels = None,
    top: Annotated[
        int | None, Option(metavar="N", help="Show the N best classes: 5, with --labels.")
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="Save the outputs, as .npz or .npy."),
    ] = None,
    random: options.Random = False,
    seed: options.Seed = 0,
    mean: options.Mean = None,
    std: options.Std = None,
    raw: options.Raw = False,
    sample_rate: options.SampleRate = None,
    hop: Annotated[
        int | None,
        Option(
            metavar="N", help="Run on a window of the sound every N samples, and not just once."
        ),
    ] = None,
    numerics: options.Numerics = None,
    backend: options.Backend = "auto",
    threads: options.Threads = 1,
    signature: options.Signature = None,
    ops: options.Ops = None,
    json: options.Json = False,
) -> None:
    """Run a model, and show its outputs or its best classes."""
    inputs = options.parse_inputs(files, random, seed, mean, std, raw, sample_rate)
    suffix = output.suffix.lower() if output else None
    if suffix not in (None, ".npz", ".npy"):
        raise BadValueError(f"-o writes a .npz or .npy file, not {str(output)!r}")
    read = [model, labels, ops, *files_of(inputs)]
    with write_whole(output, inputs=read) if output else nullcontext() as file:
        result = run(
            model,
            inputs,
            labels=labels,
            top=top,
            hop=hop,
            numerics=numerics,
            backend=backend,
            threads=threads,
            signature=signature,
            custom_ops=ops,
        )
        if file:
            _save(file, result, is_npz=suffix == ".npz")
    if json:
        print_json(result)
        return
    for position, shown in enumerate(result.outputs):
        if position:
            say()
        _show(shown)


def _save(file: IO[bytes], result: RunResult, is_npz: bool) -> None:
    if is_npz:
        write_npz(file, {output.name: output.values for output in result.outputs})
    elif len(result.outputs) == 1:
        write_npy(file, result.outputs[0].values)
    else:
        raise BadValueError(f"the model has {len(result.outputs)} outputs: give -o a .npz file")


def _show(output: Output) -> None:
    say(f"{output.name}: {output.type} {shape_text(output.shape)}", "bold")
    if output.top is None:
        _show_values(output.values)
        if output.real_values is not None:
            say("dequantised:", "dim")
            _show_values(output.real_values)
        if output.labels is not None:
            say("labels:", "dim")
            shown = [label or "?" for label in output.labels[:_MOST_VALUES]]
            say(", ".join(shown) + (", ..." if len(output.labels) > _MOST_VALUES else ""))
        return
    for item, best in enumerate(output.top):
        headers = [">class", ">score", "label"][: 3 if any(p.label for p in best) else 2]
        rows = [(p.index, f"{p.score:.4g}", p.label or "")[: len(headers)] for p in best]
        print_table(f"item {item}" if len(output.top) > 1 else "", headers, rows)


def _show_values(values: Array) -> None:
    for line in np.array2string(values, 80, precision=5, threshold=_MOST_VALUES).split("\n"):
        say(line)

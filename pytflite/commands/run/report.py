"""What `pytflite run` prints and saves."""

from typing import IO

from pytflite.commands.run.run import Output, RunResult
from pytflite.errors import BadValueError
from pytflite.files import write_npy, write_npz
from pytflite.render.report import Line, Report, Table
from pytflite.render.text import array_lines, shape_text

_MOST_VALUES = 64


def run_report(result: RunResult) -> Report:
    for position, shown in enumerate(result.outputs):
        if position:
            yield ""
        yield from _output(shown)


def save_outputs(file: IO[bytes], result: RunResult, is_npz: bool) -> None:
    if is_npz:
        write_npz(file, {output.name: output.values for output in result.outputs})
    elif len(result.outputs) == 1:
        write_npy(file, result.outputs[0].values)
    else:
        raise BadValueError(f"the model has {len(result.outputs)} outputs: give -o a .npz file")


def _output(output: Output) -> Report:
    yield Line(f"{output.name}: {output.type} {shape_text(output.shape)}", "bold")
    if output.top is None:
        yield from array_lines(output.values, _MOST_VALUES)
        if output.real_values is not None:
            yield Line("dequantised:", "dim")
            yield from array_lines(output.real_values, _MOST_VALUES)
        if output.labels is not None:
            yield Line("labels:", "dim")
            shown = [label or "?" for label in output.labels[:_MOST_VALUES]]
            yield ", ".join(shown) + (", ..." if len(output.labels) > _MOST_VALUES else "")
        return
    for item, best in enumerate(output.top):
        headers = [">class", ">score", "label"][: 3 if any(p.label for p in best) else 2]
        rows = [(p.index, f"{p.score:.4g}", p.label or "")[: len(headers)] for p in best]
        yield Table(headers, rows, f"item {item}" if len(output.top) > 1 else "")

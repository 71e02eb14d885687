"""What `pytflite run` prints and saves."""

from collections.abc import Sequence
from typing import IO

from pytflite.commands.run.run import Output, RunResult, SoundPart
from pytflite.errors import BadValueError
from pytflite.render.report import Line, Report, Table
from pytflite.render.text import array_lines, shape_text
from pytflite.saved_arrays import write_npy, write_npz

_MOST_VALUES = 64


def run_report(result: RunResult) -> Report:
    parts = result.sound_parts
    for name in dict.fromkeys(part.input for part in parts):
        own = [part for part in parts if part.input == name]
        windows = f", in {len(own):,} windows" if len(own) > 1 else ""
        span = f"{own[0].start:g} to {own[-1].end:g} s"
        yield f"{name}: the result is for {span} of {own[0].duration:g} s of sound{windows}"
    for position, shown in enumerate(result.outputs):
        if position or parts:
            yield ""
        yield from _output(shown, parts)


def save_outputs(file: IO[bytes], result: RunResult, is_npz: bool) -> None:
    if is_npz:
        write_npz(file, {output.name: output.values for output in result.outputs})
    elif len(result.outputs) == 1:
        write_npy(file, result.outputs[0].values)
    else:
        raise BadValueError(f"the model has {len(result.outputs)} outputs: give -o a .npz file")


def _output(output: Output, parts: Sequence[SoundPart]) -> Report:
    yield Line(f"{output.name}: {output.type} {shape_text(output.shape)}", "bold")
    if output.top is None:
        yield from array_lines(output.values, _MOST_VALUES)
        if output.real_values is not None:
            yield Line("dequantised:", "dim")
            yield from array_lines(output.real_values, _MOST_VALUES)
        if output.calibrated_values is not None:
            yield Line("calibrated:", "dim")
            yield from array_lines(output.calibrated_values, _MOST_VALUES)
        if output.labels is not None:
            yield Line("labels:", "dim")
            shown = [label or "?" for label in output.labels[:_MOST_VALUES]]
            yield ", ".join(shown) + (", ..." if len(output.labels) > _MOST_VALUES else "")
        return
    if sum(size > 1 for size in output.shape[1:]) > 1 and not parts:
        yield Line("each class's best box:", "dim")
    for item, best in enumerate(output.top):
        headers = [">class", ">score", "label"][: 3 if any(p.label for p in best) else 2]
        rows = [(p.index, f"{p.score:.4g}", p.label or "")[: len(headers)] for p in best]
        title = f"item {item}" if len(output.top) > 1 else ""
        if title and len(parts) == len(output.top):
            title += f": {parts[item].start:g} to {parts[item].end:g} s"
        yield Table(headers, rows, title)

"""The head of an arena as an SVG chart: offset against time."""

from pytflite.commands.memory.memory import MemoryPlan, PlacedBuffer
from pytflite.commands.memory.report import moment_text
from pytflite.format.tensor_names import short_name
from pytflite.render.chart import INK, Axis, Chart, round_ticks
from pytflite.render.text import place_text, printable

_WIDTH, _HEIGHT = 1000, 600
_LEFT, _RIGHT, _TOP, _BOTTOM = 95, 975, 95, 545
_MARK = "#c2410c"
_DASHED = {"stroke": _MARK, "stroke_dasharray": "6 4"}
_FILLS = {"tensor": "#9cc3e6", "scratch": "#f5c26b", "variable": "#b5d99c"}
_CHARACTER_WIDTH = 7.5


def memory_chart(plan: MemoryPlan, model_name: str) -> Chart:
    whose = "TFLite Micro" if plan.target == "micro" else plan.target
    time = Axis(0, len(plan.timeline), _LEFT, _RIGHT)
    offset = Axis(0, max(plan.head_bytes, plan.lower_bound_bytes, 1), _BOTTOM, _TOP)
    chart = Chart(f"{model_name}: the arena's head in {whose}", _WIDTH, _HEIGHT, time, offset)
    _draw_heading(chart, plan)
    _draw_axes(chart, plan)
    for buffer in plan.head:
        if buffer.last >= 0:
            _draw_buffer(chart, buffer)
    chart.level(plan.lower_bound_bytes, **_DASHED)
    chart.add("path", d=f"M{time(plan.peak.time + 0.5):.6g} {_TOP - 1} l-6 -10 h12 z", fill=_MARK)
    return chart


def _draw_heading(chart: Chart, plan: MemoryPlan) -> None:
    chart.text(chart.label, _LEFT, 28, font_size=17)
    peak = f"{plan.head_bytes:,} bytes, with the peak at {moment_text(plan.peak)}"
    chart.text(f"{peak}. Boxes show tensor indices. No tail is drawn.", _LEFT, 50)
    x = _LEFT
    for kind, fill in _FILLS.items():
        if any(buffer.kind == kind for buffer in plan.head):
            chart.add("rect", x=x, y=64, width=12, height=12, fill=fill)
            chart.text(kind, x + 17, 74)
            x += 85
    chart.add("line", x1=x, x2=x + 22, y1=70, y2=70, **_DASHED)
    chart.text(f"lower bound, {plan.lower_bound_bytes:,} bytes", x + 28, 74)


def _draw_axes(chart: Chart, plan: MemoryPlan) -> None:
    chart.grid({offset: f"{offset:,}" for offset in round_ticks(plan.head_bytes + 1, 8)})
    for position in round_ticks(len(plan.timeline) - 1, 20):
        moment = plan.timeline[position + 1]
        node = "in" if moment.node is None else moment.node
        chart.tick(moment.time + 0.5, place_text(moment.subgraph, node))
    chart.text("node, in running order", (_LEFT + _RIGHT) / 2, _HEIGHT - 14, "middle")
    turn = f"translate(16 {(_TOP + _BOTTOM) / 2}) rotate(-90)"
    chart.text("offset in bytes", 0, 0, "middle", transform=turn)


def _draw_buffer(chart: Chart, buffer: PlacedBuffer) -> None:
    x, y = chart.x(max(buffer.first, 0)), chart.y(buffer.offset + buffer.size)
    width, height = chart.x(buffer.last + 1) - x, chart.y(buffer.offset) - y
    tooltip = f"{buffer.kind} {buffer.name}: {buffer.size:,} bytes at {buffer.offset:,}"
    box = {"x": x, "y": y, "width": width, "height": height, "stroke_width": min(0.6, width / 8)}
    chart.add("rect", tooltip, fill=_FILLS[buffer.kind], stroke=INK, **box)
    room = (width - 4) / _CHARACTER_WIDTH
    labels = (f"{buffer.tensor} {printable(short_name(buffer.name))}", str(buffer.tensor))
    fitting = [label for label in labels if len(label) <= room]
    if buffer.tensor is not None and fitting and height >= 14:
        chart.text(fitting[0], x + 3, y + 11, font_size=11, pointer_events="none")

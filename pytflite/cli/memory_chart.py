"""The head of an arena as an SVG chart: offset against time."""

import math
from xml.etree.ElementTree import Element, SubElement, tostring

from pytflite.commands.memory import MemoryPlan, Moment, PlacedBuffer
from pytflite.render.terminal import printable

WIDTH, HEIGHT = 1000, 600
LEFT, RIGHT, TOP, BOTTOM = 95, 975, 95, 545
INK, GRID, MARK = "#1f2933", "#e4e7eb", "#c2410c"
FILLS = {"tensor": "#9cc3e6", "scratch": "#f5c26b", "variable": "#b5d99c"}
CHARACTER_WIDTH = 7.5


def moment_text(moment: Moment) -> str:
    what = "the inputs" if moment.node is None else f"node {moment.node} ({moment.op})"
    return f"{what} of subgraph {moment.subgraph}" if moment.subgraph else what


def chart(plan: MemoryPlan, model_name: str) -> bytes:
    return bytes(tostring(_Chart(plan, model_name).svg, "utf-8"))


class _Chart:
    def __init__(self, plan: MemoryPlan, model_name: str) -> None:
        self.plan = plan
        self.svg = Element("svg", xmlns="http://www.w3.org/2000/svg")
        self.svg.attrib |= {
            "viewBox": f"0 0 {WIDTH} {HEIGHT}",
            "font-family": "sans-serif",
            "font-size": "12",
            "fill": INK,
        }
        self._add("rect", width=WIDTH, height=HEIGHT, fill="white")
        self._heading(model_name)
        self._axes()
        for buffer in plan.head:
            if buffer.last >= 0:
                self._buffer(buffer)
        self._marks()

    def _x(self, time: float) -> float:
        return LEFT + (RIGHT - LEFT) * time / len(self.plan.timeline)

    def _y(self, offset: int) -> float:
        highest = max(self.plan.head_bytes, self.plan.lower_bound_bytes, 1)
        return BOTTOM - (BOTTOM - TOP) * offset / highest

    def _add(self, tag: str, text: str | None = None, **attributes: float | str) -> Element:
        element = SubElement(self.svg, tag)
        for name, value in attributes.items():
            element.set(name.replace("_", "-"), value if isinstance(value, str) else f"{value:.6g}")
        # XML has no way to write most control characters.
        element.text = text and printable(text)
        return element

    def _heading(self, model_name: str) -> None:
        plan = self.plan
        whose = "TFLite Micro" if plan.target == "micro" else plan.target
        self._add("text", f"{model_name}: the arena's head in {whose}", x=LEFT, y=28, font_size=17)
        peak = f"{plan.head_bytes:,} bytes, with the peak at {moment_text(plan.peak)}"
        self._add("text", f"{peak}. Boxes show tensor indices. No tail is drawn.", x=LEFT, y=50)
        x = LEFT
        for kind, fill in FILLS.items():
            if any(buffer.kind == kind for buffer in plan.head):
                self._add("rect", x=x, y=64, width=12, height=12, fill=fill)
                self._add("text", kind, x=x + 17, y=74)
                x += 85
        self._add("line", x1=x, x2=x + 22, y1=70, y2=70, stroke=MARK, stroke_dasharray="6 4")
        self._add("text", f"lower bound, {plan.lower_bound_bytes:,} bytes", x=x + 28, y=74)

    def _axes(self) -> None:
        for offset in _ticks(self.plan.head_bytes + 1, 8):
            y = self._y(offset)
            self._add("line", x1=LEFT, x2=RIGHT, y1=y, y2=y, stroke=GRID)
            self._add("text", f"{offset:,}", x=LEFT - 8, y=y + 4, text_anchor="end")
        timeline = self.plan.timeline
        for position in _ticks(len(timeline) - 1, 20):
            moment = timeline[position + 1]
            label = "in" if moment.node is None else str(moment.node)
            label = f"{moment.subgraph}/{label}" if moment.subgraph else label
            x = self._x(moment.time + 0.5)
            self._add("line", x1=x, x2=x, y1=BOTTOM, y2=BOTTOM + 5, stroke=INK)
            self._add("text", label, x=x, y=BOTTOM + 19, text_anchor="middle")
        middle = (LEFT + RIGHT) / 2
        self._add("text", "node, in running order", x=middle, y=HEIGHT - 14, text_anchor="middle")
        turn = f"translate(16 {(TOP + BOTTOM) / 2}) rotate(-90)"
        self._add("text", "offset in bytes", transform=turn, text_anchor="middle")

    def _buffer(self, buffer: PlacedBuffer) -> None:
        x, y = self._x(max(buffer.first, 0)), self._y(buffer.offset + buffer.size)
        width, height = self._x(buffer.last + 1) - x, self._y(buffer.offset) - y
        box = self._add("rect", x=x, y=y, width=width, height=height, fill=FILLS[buffer.kind])
        box.attrib |= {"stroke": INK, "stroke-width": f"{min(0.6, width / 8):.3g}"}
        sizes = f"{buffer.size:,} bytes at {buffer.offset:,}"
        SubElement(box, "title").text = printable(f"{buffer.kind} {buffer.name}: {sizes}")
        room = (width - 4) / CHARACTER_WIDTH
        labels = (f"{buffer.tensor} {printable(buffer.name)}", str(buffer.tensor))
        fitting = [label for label in labels if len(label) <= room]
        if buffer.tensor is not None and fitting and height >= 14:
            self._add("text", fitting[0], x=x + 3, y=y + 11, font_size=11, pointer_events="none")

    def _marks(self) -> None:
        y = self._y(self.plan.lower_bound_bytes)
        self._add("line", x1=LEFT, x2=RIGHT, y1=y, y2=y, stroke=MARK, stroke_dasharray="6 4")
        x = self._x(self.plan.peak.time + 0.5)
        self._add("path", d=f"M{x:.6g} {TOP - 1} l-6 -10 h12 z", fill=MARK)


def _ticks(end: int, most: int) -> range:
    """Round numbers from 0, short of `end`."""
    decade = 10 ** math.floor(math.log10(max(end / most, 1)))
    return range(0, end, next(decade * k for k in (1, 2, 5, 10) if end <= most * decade * k))

"""Charts as SVG, to stand in a page or in a file of their own."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from pytflite.render.markup import Markup, tag

INK = "currentColor"  # a page's text colour, which is light on a dark page
_FILE_INK, _GRID = "#1f2933", "#888888"

Attribute = str | float | None


@dataclass(frozen=True)
class Axis:
    """Maps values to pixels: `low` lies at `start`, and `high` at `end`. Pixels count downwards."""

    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: float) -> float:
        return self.start + (self.end - self.start) * (value - self.low) / (self.high - self.low)


class Chart:
    """A drawing with two axes. Shapes are placed in pixels, which `x` and `y` give for values.

    Later shapes cover earlier ones. Keywords are SVG's attributes, as `markup.tag` takes them.
    """

    def __init__(self, label: str, width: int, height: int, x: Axis, y: Axis) -> None:
        self.label, self.width, self.height, self.x, self.y = label, width, height, x, y
        self._shapes: list[Markup] = []

    def add(self, shape: str, tooltip: str = "", **attributes: Attribute) -> None:
        self._shapes.append(tag(shape, tag("title", tooltip) if tooltip else "", **attributes))

    def text(self, text: str, x: float, y: float, anchor: str = "start", **more: Attribute) -> None:
        self._shapes.append(tag("text", text, x=x, y=y, text_anchor=anchor, **more))

    def level(self, value: float, **attributes: Attribute) -> None:
        """A line across the chart."""
        y = self.y(value)
        self.add("line", "", x1=self.x.start, x2=self.x.end, y1=y, y2=y, **attributes)

    def grid(self, labels: Mapping[int, str]) -> None:
        """A faint line at each of these values of y, with its label on the left."""
        for value, label in labels.items():
            self.level(value, stroke=_GRID, stroke_opacity=0.25)
            self.text(label, self.x.start - 7, self.y(value) + 4, "end")

    def tick(self, value: float, label: str) -> None:
        """A labelled mark below this value of x."""
        x, y = self.x(value), self.y.start
        self.add("line", x1=x, x2=x, y1=y, y2=y + 4, stroke=INK)
        self.text(label, x, y + 17, "middle")

    def inline(self) -> Markup:
        """For a page, whose colours it follows."""
        return self._svg(font_size=11, fill=INK)

    def file(self) -> bytes:
        """The content of an .svg file: dark on white, in any viewer."""
        paper = tag("rect", width=self.width, height=self.height, fill="white")
        look = {"font_family": "sans-serif", "color": _FILE_INK, "fill": _FILE_INK}
        return self._svg(paper, xmlns="http://www.w3.org/2000/svg", font_size=12, **look).encode()

    def _svg(self, *background: Markup, **attributes: Attribute) -> Markup:
        attributes |= {"viewBox": f"0 0 {self.width} {self.height}", "aria_label": self.label}
        return tag("svg", *background, *self._shapes, role="img", **attributes)


def round_ticks(end: int, most: int) -> range:
    """At most `most` round numbers from 0, short of `end`."""
    decade = 10 ** math.floor(math.log10(max(end / most, 1)))
    return range(0, end, next(decade * k for k in (1, 2, 5, 10) if end <= most * decade * k))

"""The charts of a comparison."""

import math
from collections.abc import Sequence

import numpy as np

from pytflite.commands.compare.measuring.histogram import Histogram
from pytflite.commands.compare.records import Layer
from pytflite.commands.compare.report.text import sqnr_text
from pytflite.commands.compare.report.verdict import place, title
from pytflite.render.chart import INK, Axis, Chart

ACCUMULATED, OWN = "#7da7d0", "#d9622b"

_WIDTH, _HEIGHT = 960, 190
_LEFT, _TOP, _BASE = 48, 12, 166
_SMALL_WIDTH, _SMALL_HEIGHT = 300, 72
_MOST_LABELS = 32
_TICK, _WIDEST_RANGE = 10, 70  # dB
_FILLED = {"fill": ACCUMULATED}
_OUTLINED = {"fill": "none", "stroke": INK, "stroke_width": "0.8"}


def error_chart(layers: Sequence[Layer]) -> Chart:
    """SQNR falls upwards, so that the worst layers stand out. An exact layer has no bar."""
    figures = [sqnr for layer in layers for sqnr in _sqnrs(layer).values()]
    finite = list(filter(math.isfinite, figures)) or [0, 40]
    worst = _TICK * math.floor(min(finite) / _TICK)
    best = min(_TICK * math.ceil((max(finite) + 3) / _TICK), worst + _WIDEST_RANGE)
    x, y = Axis(0, len(layers), _LEFT, _WIDTH), Axis(best, worst, _BASE, _TOP)
    chart = Chart("SQNR by layer", _WIDTH, _HEIGHT, x, y)
    chart.grid({level: f"{level} dB" for level in range(worst, best + 1, _TICK)})
    bars = 2 if any(layer.own_error for layer in layers) else 1
    width = min((x(1) - x(0)) * 0.8 / bars, 28)
    for at, layer in enumerate(layers):
        tip = f"{title(layer)}: SQNR {sqnr_text(layer.error) or '-'} dB"
        tip += f", own {sqnr_text(layer.own_error)} dB" if layer.own_error else ""
        for fill, sqnr in _sqnrs(layer).items():
            left = x(at + 0.5) + width * ((fill == OWN) - bars / 2)
            height = max(_BASE - y(min(max(sqnr, worst), best)), float(sqnr < math.inf))
            chart.add("rect", tip, x=left, y=_BASE - height, width=width, height=height, fill=fill)
        if at % math.ceil(len(layers) / _MOST_LABELS) == 0:
            chart.tick(at + 0.5, place(layer) or ("in" if layer.op == "input" else str(at)))
    return chart


def histogram_chart(histogram: Histogram, label: str) -> Chart:
    """The first series is filled, and any other outlined.

    Counts are on a logarithmic axis, or a ReLU's zeros would flatten the rest.
    """
    centres, counts = histogram.occupied()
    x = Axis(0, len(centres), 0, _SMALL_WIDTH)
    y = Axis(0, max(math.log1p(counts.max()), 1), _SMALL_HEIGHT, 0)
    chart, below = Chart(label, _SMALL_WIDTH, _SMALL_HEIGHT + 18, x, y), _SMALL_HEIGHT + 14
    for at, series in enumerate(np.log1p(counts)):
        steps = "".join(f"V{y(count):.1f}H{x(k + 1):.1f}" for k, count in enumerate(series))
        chart.add("path", d=f"M0 {y.start}{steps}V{y.start}", **(_OUTLINED if at else _FILLED))
    chart.text(f"{centres[0]:.3g}", 0, below)
    chart.text(label, _SMALL_WIDTH / 2, below, "middle")
    chart.text(f"{centres[-1]:.3g}", _SMALL_WIDTH, below, "end")
    return chart


def _sqnrs(layer: Layer) -> dict[str, float]:
    """Those that the layer has, by the colour of their bars."""
    errors = {ACCUMULATED: layer.error, OWN: layer.own_error}
    return {fill: error.sqnr for fill, error in errors.items() if error and error.sqnr is not None}

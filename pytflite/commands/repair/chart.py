"""The chart of error by layer, before and after."""

import math

from pytflite.commands.repair.records import BeforeAfter, LayerError
from pytflite.render.chart import Axis, Chart

_WIDTH, _HEIGHT = 760, 250
_LEFT, _TOP, _BASE = 52, 36, 210
_TICK, _WIDEST_RANGE = 10, 60  # dB
_MOST_LABELS = 24
_COLOURS = {"before": "#d9622b", "after": "#4f8fcb"}


def error_chart(layers: BeforeAfter[list[LayerError]]) -> Chart:
    """SQNR falls upwards, so the layers that cost the most have the tallest bars."""
    series = {"before": layers.before, "after": layers.after}
    sqnrs = [layer.sqnr for layer in (*layers.before, *layers.after)] or [0]
    worst = _TICK * math.floor(min(sqnrs) / _TICK)
    best = min(_TICK * math.ceil((max(sqnrs) + 3) / _TICK), worst + _WIDEST_RANGE)
    nodes = [node for layer in layers.before for node in layer.nodes]
    places = {node: place for place, node in enumerate(nodes)}
    x, y = Axis(0, max(len(nodes), 1), _LEFT, _WIDTH - 8), Axis(best, worst, _BASE, _TOP)
    title = "The outputs' SQNR if only this layer were quantised"
    chart = Chart(title, _WIDTH, _HEIGHT, x, y)
    chart.text(title, _LEFT, 18)
    chart.grid({level: f"{level} dB" for level in range(worst, best + 1, _TICK)})
    for side, (name, errors) in enumerate(series.items()):
        fill, key = _COLOURS[name], _WIDTH - 150 + 76 * side
        chart.add("rect", x=key, y=8, width=12, height=12, fill=fill)
        chart.text(name, key + 17, 18)
        for layer in errors:
            start, count = places[layer.nodes[0]], len(layer.nodes)
            width, top = 0.4 * (x(count) - x(0)), y(min(layer.sqnr, best))
            left = x(start + count / 2) + width * (side - 1)
            tip = f"node {layer.nodes[0]} {layer.op}, {name}: {layer.sqnr:.1f} dB"
            chart.add("rect", tip, x=left, y=top, width=width, height=_BASE - top, fill=fill)
    for node in nodes[:: math.ceil(len(nodes) / _MOST_LABELS) or 1]:
        chart.tick(places[node] + 0.5, str(node))
    chart.text("node", (_LEFT + _WIDTH) / 2, _HEIGHT - 6, "middle")
    return chart

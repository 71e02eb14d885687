"""The report's charts, as inline SVG."""

import math
from collections.abc import Sequence
from html import escape

import numpy as np

from pytflite.commands.compare.histogram import Histogram
from pytflite.commands.compare.records import Layer, Metrics
from pytflite.commands.compare.text_report import place, sqnr_text, title, visible

_WIDTH, _HEIGHT = 960, 190
_LEFT, _TOP, _BOTTOM = 48, 12, 24
_SMALL_WIDTH, _SMALL_HEIGHT = 300, 72
_MOST_LABELS = 32
_TICK, _WIDEST_RANGE = 10, 70  # dB


def error_chart(layers: Sequence[Layer]) -> str:
    """SQNR falls upwards, so that the worst layers stand out. An exact layer has no bar."""
    figures = [_sqnr(m) for layer in layers for m in (layer.error, layer.own_error)]
    finite = [x for x in figures if x is not None and math.isfinite(x)] or [0, 40]
    top = _TICK * math.floor(min(finite) / _TICK)
    floor = min(_TICK * math.ceil((max(finite) + 3) / _TICK), top + _WIDEST_RANGE)
    base, pitch = _HEIGHT - _BOTTOM, (_WIDTH - _LEFT) / len(layers)

    def height(sqnr: float) -> float:
        share = (floor - min(max(sqnr, top), floor)) / (floor - top)
        return max((base - _TOP) * share, float(sqnr < math.inf))

    parts = []
    for level in range(top, floor + 1, _TICK):
        y = base - height(level)
        parts.append(f'<path class="grid" d="M{_LEFT} {y:.1f}H{_WIDTH}"/>')
        parts.append(_text(_LEFT - 6, y + 4, f"{level} dB", "end"))
    has_own = any(layer.own_error for layer in layers)
    width = min(pitch * (0.4 if has_own else 0.8), 28)
    for at, layer in enumerate(layers):
        middle = _LEFT + (at + 0.5) * pitch
        tip = f"{title(layer)}: SQNR {sqnr_text(layer.error) or '-'} dB"
        tip += f", own {sqnr_text(layer.own_error)} dB" if layer.own_error else ""
        left = middle - (width if has_own else width / 2)
        bars = [
            _bar(kind, left + k * width, base, width, height(sqnr))
            for k, (kind, metrics) in enumerate((("total", layer.error), ("own", layer.own_error)))
            if (sqnr := _sqnr(metrics)) is not None
        ]
        parts.append(f"<g><title>{escape(visible(tip))}</title>{''.join(bars)}</g>")
        if at % math.ceil(len(layers) / _MOST_LABELS) == 0:
            label = place(layer) or ("in" if layer.op == "input" else str(at))
            parts.append(_text(middle, base + 16, label, "middle"))
    return _svg(_WIDTH, _HEIGHT, "SQNR by layer", parts)


def histogram_chart(histogram: Histogram, kinds: Sequence[str], label: str) -> str:
    """Counts are on a logarithmic axis, or a ReLU's zeros would flatten the rest."""
    centres, counts = histogram.occupied()
    heights = np.log1p(counts) / max(np.log1p(counts.max()), 1) * _SMALL_HEIGHT
    pitch = _SMALL_WIDTH / len(centres)
    parts = []
    for kind, series in zip(kinds, heights, strict=True):
        steps = "".join(
            f"V{_SMALL_HEIGHT - h:.1f}H{(k + 1) * pitch:.1f}" for k, h in enumerate(series)
        )
        parts.append(f'<path class="{kind}" d="M0 {_SMALL_HEIGHT}{steps}V{_SMALL_HEIGHT}"/>')
    below = _SMALL_HEIGHT + 14
    parts.append(_text(0, below, f"{centres[0]:.3g}", "start"))
    parts.append(_text(_SMALL_WIDTH / 2, below, label, "middle"))
    parts.append(_text(_SMALL_WIDTH, below, f"{centres[-1]:.3g}", "end"))
    return _svg(_SMALL_WIDTH, below + 4, label, parts)


def _sqnr(metrics: Metrics | None) -> float | None:
    return metrics.sqnr if metrics else None


def _bar(kind: str, x: float, base: float, width: float, height: float) -> str:
    size = f'width="{width:.2f}" height="{height:.1f}"'
    return f'<rect class="{kind}" x="{x:.2f}" y="{base - height:.1f}" {size}/>'


def _text(x: float, y: float, text: str, anchor: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>'


def _svg(width: int, height: int, label: str, parts: Sequence[str]) -> str:
    attributes = f'viewBox="0 0 {width} {height}" role="img" aria-label="{escape(label)}"'
    return f"<svg {attributes}>{''.join(parts)}</svg>"

"""A comparison as one page, which has no script and loads nothing."""

import html
from collections.abc import Iterable, Sequence

from pytflite.commands.compare import text_report as wording
from pytflite.commands.compare.charts import error_chart, histogram_chart
from pytflite.commands.compare.pair_measurement import Gauge
from pytflite.commands.compare.records import Comparison, Layer

_HISTOGRAMS = 3
_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>pytflite compare</title>
<style>
:root { color-scheme: light dark; --total: #7da7d0; --own: #d9622b; --dim: #8889 }
body { font: 14px/1.45 system-ui, sans-serif; max-width: 1000px; margin: auto; padding: 16px }
h1 { font-size: 20px; margin: 0 0 8px } h2 { font-size: 16px; margin: 20px 0 4px }
h3 { font-size: 14px; margin: 0 } p { margin: 2px 0; overflow-wrap: anywhere }
.verdict { border-left: 4px solid #2e9e5b; background: #2e9e5b1c; padding: 6px 12px; margin: 8px 0 }
.verdict.failed { border-color: #d33; background: #dd33331c } tr.failed { background: #dd33331c }
.note { opacity: .75; font-size: 13px } .wide { overflow-x: auto }
.cards { display: grid; gap: 24px; grid-template-columns: repeat(auto-fill, minmax(260px, 1fr)) }
.cards > div { min-width: 0 }
.cards p { white-space: nowrap; overflow: hidden; text-overflow: ellipsis }
table { border-collapse: collapse; width: 100%; font-size: 13px }
td { font-variant-numeric: tabular-nums }
th, td { padding: 2px 7px; text-align: right; white-space: nowrap; border-bottom: 1px solid #8883 }
.text { text-align: left; max-width: 14em; overflow: hidden; text-overflow: ellipsis }
.text:last-child { width: 100%; min-width: 8em; max-width: 0 }
svg { display: block; width: 100%; margin-top: 6px }
svg text { font-size: 11px; fill: currentColor }
.grid { stroke: var(--dim); stroke-width: .5 }
.total { fill: var(--total); color: var(--total) } .own { fill: var(--own); color: var(--own) }
.outline { fill: none; stroke: currentColor; stroke-width: .8 }
</style>
<h1>pytflite compare</h1>
"""
_LEGEND = (
    "SQNR, own: dB, accumulated and of the node alone. steps: the largest difference in "
    "quantisation steps. rmse/s: RMSE over the scale, which rounding alone puts near 0.29. "
    "sat: values at the type's limits."
)


def html_report(result: Comparison, gauges: Iterable[Gauge]) -> str:
    parts = [f"<p><b>{name}</b> {_text(value)}</p>" for name, value in wording.facts(result)]
    verdict = "".join(f"<p>{_text(line)}</p>" for line in wording.verdict(result))
    parts.append(f'<div class="verdict{"" if result.passed else " failed"}">{verdict}</div>')
    if result.worst:
        parts += _charts(result, gauges)
    if result.layers:
        headers = (*wording.HEADERS, "paired by", "tensor")
        rows = [[*wording.cells(layer), layer.paired_by, layer.name] for layer in result.layers]
        problems = [layer.problem for layer in result.layers]
        parts += ["<h2>Layers</h2>", f'<p class="note">{_LEGEND}</p>']
        parts.append(_table(headers, rows, ("operator", "paired by", "tensor"), problems))
    if result.unpaired:
        columns = ("side", "node", "operator", "tensor")
        rows = [[u.side, wording.place(u), u.op, u.name] for u in result.unpaired]
        parts += ["<h2>Not paired</h2>", _table(columns, rows, columns, [None] * len(rows))]
    return _HEAD + "\n".join(parts) + "\n</html>\n"


def _charts(result: Comparison, gauges: Iterable[Gauge]) -> list[str]:
    by_place = {(g.pair.subject.subgraph, g.pair.subject.index): g for g in gauges}
    cards = [_card(w, by_place[w.subgraph, w.tensor]) for w in result.worst[:_HISTOGRAMS]]
    key = '<span class="total">&#9632;</span> accumulated'
    if any(layer.own_error for layer in result.layers):
        key += ' <span class="own">&#9632;</span> own'
    return [
        "<h2>Error by layer</h2>",
        f'<p class="note">{key}. Taller is worse, and an exact layer has no bar.</p>',
        error_chart(result.layers),
        f"<h2>{wording.ranking_title(result)}</h2>",
        "<p class=\"note\">The reference's values in outline, over the subject's. "
        "Counts are on a logarithmic axis.</p>",
        f'<div class="cards">{"".join(cards)}</div>',
    ]


def _card(layer: Layer, gauge: Gauge) -> str:
    sqnr = wording.sqnr_text(layer.own_error or layer.error)
    return (
        f"<div><h3>{_text(wording.title(layer))}</h3>"
        f'<p class="note" title="{_text(layer.name)}">{sqnr} dB, {_text(layer.name)}</p>'
        f"{histogram_chart(gauge.value_histogram, ('total', 'outline'), 'values')}"
        f"{histogram_chart(gauge.error_histogram, ('total',), 'accumulated difference')}</div>"
    )


def _table(
    headers: Sequence[str],
    rows: Sequence[Sequence[str]],
    texts: Sequence[str],
    problems: Sequence[str | None],
) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        return "".join(
            f'<{tag} class="text" title="{_text(cell)}">{_text(cell)}</{tag}>'
            if header in texts
            else f"<{tag}>{_text(cell)}</{tag}>"
            for header, cell in zip(headers, cells, strict=True)
        )

    body = "\n".join(
        (f'<tr class="failed" title="{_text(problem)}">' if problem else "<tr>")
        + f"{line('td', row)}</tr>"
        for row, problem in zip(rows, problems, strict=True)
    )
    return f'<div class="wide"><table><tr>{line("th", headers)}</tr>\n{body}</table></div>'


def _text(text: str) -> str:
    return html.escape(wording.visible(text))

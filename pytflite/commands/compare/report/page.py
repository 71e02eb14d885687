"""A comparison as the page that --html writes."""

from collections.abc import Iterable, Iterator

from pytflite.commands.compare.measuring.pair_measurement import PairMeasurement
from pytflite.commands.compare.records import Comparison, Layer
from pytflite.commands.compare.report import text
from pytflite.commands.compare.report.charts import ACCUMULATED, OWN, error_chart, histogram_chart
from pytflite.commands.compare.report.verdict import place, reasons, title, verdict
from pytflite.format.tensor_names import short_name
from pytflite.render.markup import Markup, joined, tag
from pytflite.render.page import cards, note, page, table_section, verdict_box
from pytflite.render.report import Table

_HISTOGRAMS = 3
_LEGEND = (
    "SQNR, own: dB, accumulated and of the node alone. steps: the largest difference in "
    "quantisation steps. rmse/s: RMSE over the scale, which rounding alone puts near 0.29. "
    "sat: values at the type's limits."
)


def html_report(result: Comparison, measured_pairs: Iterable[PairMeasurement]) -> bytes:
    layers = Table(
        (*text.HEADERS, "paired by", "tensor"),
        [(*text.cells(layer), layer.paired_by, layer.short_name) for layer in result.layers],
        "Layers",
        faults=[layer.problem for layer in result.layers],
    )
    rows = [
        (item.side, place(item), item.op, short_name(item.name), item.reason or "")
        for item in result.unpaired
    ]
    parts = [
        *(tag("p", tag("b", name), " ", value) for name, value in text.facts(result).items()),
        verdict_box(verdict(result), result.passed),
        *(tag("p", line) for line in reasons(result, most=None)),
        *(_charts(result, measured_pairs) if result.worst else ()),
        table_section(layers, _LEGEND),
        table_section(Table(("side", "node", "operator", "tensor", "why"), rows, "Not paired")),
    ]
    return page("pytflite compare", parts)


def _charts(result: Comparison, measured_pairs: Iterable[PairMeasurement]) -> Iterator[Markup]:
    key = [_swatch(ACCUMULATED), " accumulated"]
    if any(layer.own_error for layer in result.layers):
        key += [" ", _swatch(OWN), " own"]
    yield tag("h2", "Error by layer")
    yield note(*key, ". Taller is worse, and an exact layer has no bar.")
    yield error_chart(result.layers).inline()
    yield tag("h2", text.ranking_title(result))
    yield note(
        "The reference's values in outline, over the subject's. Counts are on a logarithmic axis."
    )
    by_place = {(m.pair.subject.subgraph, m.pair.subject.index): m for m in measured_pairs}
    yield cards(_card(w, by_place[w.subgraph, w.tensor]) for w in result.worst[:_HISTOGRAMS])


def _swatch(colour: str) -> Markup:
    return tag("span", "\N{BLACK SQUARE}", style=f"color: {colour}")


def _card(layer: Layer, measured: PairMeasurement) -> Markup:
    sqnr = text.sqnr_text(layer.own_error or layer.error)
    return joined(
        tag("h3", title(layer)),
        note(f"{sqnr} dB, {layer.short_name}", tooltip=layer.name),
        histogram_chart(measured.value_histogram, "values").inline(),
        histogram_chart(measured.error_histogram, "accumulated difference").inline(),
    )

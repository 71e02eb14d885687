"""Tables as HTML, and a whole page, which has no script and loads nothing."""

from collections.abc import Iterable, Sequence

from pytflite.render.markup import Markup, joined, tag
from pytflite.render.report import Table

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark }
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
</style>"""


def page(title: str, parts: Iterable[Markup]) -> bytes:
    """The content of an .html file."""
    return "\n".join([_HEAD, tag("title", title), tag("h1", title), *parts, "</html>\n"]).encode()


def note(*text: str, tooltip: str | None = None) -> Markup:
    return tag("p", *text, class_="note", title=tooltip)


def verdict_box(lines: Iterable[str], passed: bool) -> Markup:
    class_ = "verdict" if passed else "verdict failed"
    return tag("div", *(tag("p", line) for line in lines), class_=class_)


def cards(contents: Iterable[Markup]) -> Markup:
    """Blocks that stand side by side, as many as fit."""
    return tag("div", *(tag("div", content) for content in contents), class_="cards")


def table_section(table: Table, legend: str = "") -> Markup:
    if not table.rows:
        return Markup()
    wide = tag("div", table_html(table), class_="wide")
    return joined(tag("h2", table.title), note(legend) if legend else "", wide)


def table_html(table: Table, caption: str = "", class_: str | None = None) -> Markup:
    """A cell that aligns left has the class "text", and a tooltip in case it is cut short."""

    def row(name: str, cells: Sequence[str], fault: str | None) -> Markup:
        tags = (
            tag(name, cell) if is_right else tag(name, cell, class_="text", title=cell or None)
            for cell, is_right in zip(cells, table.aligns_right, strict=True)
        )
        return tag("tr", *tags, class_="failed" if fault else None, title=fault)

    footer = tag("td", table.footer, class_="text", colspan=len(table.headers))
    return tag(
        "table",
        tag("caption", caption) if caption else "",
        tag("thead", row("th", table.labels, None)),
        tag("tbody", *(row("td", cells, fault) for cells, fault in table.shown_rows())),
        tag("tfoot", tag("tr", footer)) if table.footer else "",
        class_=class_,
    )

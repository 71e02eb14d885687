"""Builds HTML and SVG in such a way that text cannot become markup."""

import html

from pytflite.render.text import printable


class Markup(str):
    """HTML or SVG that is safe as it stands. Any other string is text, and gets escaped."""


def tag(name: str, /, *children: str, **attributes: str | float | None) -> Markup:
    """An element. `font_size` stands for "font-size", `class_` for "class", and None for none."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{_escaped(value)}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Markup(f"<{name}{written}>{joined(*children)}</{name}>")


def joined(*parts: str) -> Markup:
    return Markup("".join(part if isinstance(part, Markup) else _escaped(part) for part in parts))


def _escaped(value: str | float) -> str:
    # XML has no way to write most control characters, so they are spelt out.
    return html.escape(printable(value)) if isinstance(value, str) else f"{value:.6g}"

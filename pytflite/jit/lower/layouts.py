"""Puts an input where a routine wants it: converted, and with its padding in memory."""

from dataclasses import replace

from pytflite.jit.codegen.ir import DType
from pytflite.jit.codegen.routines.border import border
from pytflite.jit.lower.dispatch import only_if
from pytflite.jit.plan.builder import Item, Program
from pytflite.jit.plan.views import View
from pytflite.kernels.base.window import Window

_MOST_PADDED_ELEMENTS = 2**28


def stage(program: Program, item: Item, dtype: DType, *, private: bool = False) -> View:
    """The item, dense. A `private` view is followed by a few bytes that are safe to read."""
    if dtype == item.dtype and not private:
        return program.dense(item)
    view = View.empty(item.shape, dtype)
    program.store(item, view)
    return view


def stage_padded(
    program: Program,
    item: Item,
    window: Window,
    dtype: DType,
    fill: float,
    *,
    private: bool = False,
) -> View:
    """Images inside a border of `fill`, as wide as the window needs."""
    if not any(span.before or span.after for span in window):
        return stage(program, item, dtype, private=private)
    (images, *_, channels), (down, across) = item.shape, window
    padded = View.empty((images, down.padded_size, across.padded_size, channels), dtype)
    only_if(padded.size < _MOST_PADDED_ELEMENTS)
    inside = padded.slice(1, down.before, down.size).slice(2, across.before, across.size)
    program.store(item, inside)
    program.launch(border(program.target, padded, inside, fill), padded)
    return padded


def absorb_pad(item: Item, window: Window, fill: float) -> tuple[Item, Window]:
    """If a PAD made the item, and with the same value, let the window's own padding do its work."""
    if item.padding is None:
        return item, window
    source, (images, *spatial, channels), value = item.padding
    if value != fill or any(images) or any(channels):
        return item, window
    return source, tuple(
        replace(span, size=span.size - before - after, before=span.before + before)
        for span, (before, after) in zip(window, spatial, strict=True)
    )

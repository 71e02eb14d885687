"""Puts an input where a routine wants it: converted, and with its padding in memory."""

import math
from dataclasses import replace

from pytflite.jit.codegen.ir import DType
from pytflite.jit.lower.dispatch import only_if
from pytflite.jit.plan.builder import Builder
from pytflite.jit.plan.lazy_array import LazyArray
from pytflite.jit.plan.operations import FillBorder
from pytflite.jit.plan.views import View
from pytflite.kernels.base.window import Window

_MOST_PADDED_ELEMENTS = 2**28


def materialize(builder: Builder, array: LazyArray, dtype: DType, *, slack: bool = False) -> View:
    """The array in dense memory. With `slack`, a few bytes past its end are safe to read."""
    if dtype == array.dtype and not slack:
        return builder.dense(array)
    view = View.empty(array.shape, dtype)
    builder.store(array, view)
    return view


def materialize_padded(
    builder: Builder,
    array: LazyArray,
    window: Window,
    dtype: DType,
    fill: float,
    *,
    slack: bool = False,
) -> View:
    """Images inside a border of `fill`, as wide as the window needs. A negative border crops."""
    for axis, span in enumerate(window, 1):
        if span.before < 0:
            array = LazyArray.at(
                builder.view(array).slice(axis, -span.before, span.size + span.before)
            )
    window = tuple(
        replace(s, size=s.size + min(s.before, 0), before=max(s.before, 0)) for s in window
    )
    if not any(span.before or span.after for span in window):
        return materialize(builder, array, dtype, slack=slack)
    (images, *_, channels), (down, across) = array.shape, window
    padded = View.empty((images, down.padded_size, across.padded_size, channels), dtype)
    only_if(padded.size < _MOST_PADDED_ELEMENTS, "its padded input is too large")
    inside = padded.slice(1, down.before, down.size).slice(2, across.before, across.size)
    builder.store(array, inside)
    builder.perform(FillBorder(padded, inside, fill), padded)
    return padded


def absorb_pad(array: LazyArray, window: Window, fill: float) -> tuple[LazyArray, Window]:
    """If the array is another one padded with `fill`, let the window's own padding do that."""
    if array.padding is None:
        return array, window
    source, (images, *spatial, channels), value = array.padding
    if value != fill or any(images) or any(channels):
        return array, window
    return source, tuple(
        replace(span, size=span.size - before - after, before=span.before + before)
        for span, (before, after) in zip(window, spatial, strict=True)
    )


def patches_of(padded: View, window: Window, groups: int) -> View:
    """[*pixels, group, tap row, tap column, run]. Neighbouring taps make one run."""
    (down, across), (image, row, pixel, _) = window, padded.strides
    columns, run = across.taps, padded.shape[3] // groups
    if groups == 1 and across.dilation == 1:
        columns, run = 1, columns * run
    return padded.restride(
        (padded.shape[0], down.outputs, across.outputs, groups, down.taps, columns, run),
        (
            image,
            row * down.stride,
            pixel * across.stride,
            run,
            row * down.dilation,
            pixel * across.dilation,
            1,
        ),
    )


def patches_of_volumes(builder: Builder, array: LazyArray, window: Window) -> View:
    """As `patches_of` for three axes of floats. The taps along the last of them make one run."""
    widths = [(0, 0), *((span.before, span.after) for span in window), (0, 0)]
    if any(map(any, widths)):
        array = builder.pad(array, widths, 0)
    only_if(math.prod(array.shape) < _MOST_PADDED_ELEMENTS, "its padded input is too large")
    padded = builder.dense(array)
    (deep, down, across), (image, plane, row, pixel, _) = window, padded.strides
    pixels = padded.shape[0], deep.outputs, down.outputs, across.outputs
    strides = image, plane * deep.stride, row * down.stride, pixel * across.stride
    return padded.restride(
        (*pixels, 1, deep.taps, down.taps, across.taps * pixel),
        (*strides, 0, plane * deep.dilation, row * down.dilation, 1),
    )

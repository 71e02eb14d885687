"""A window sliding over the spatial axes of a [batch, ..., channels] tensor."""

import functools
import math
from collections.abc import Iterable, Sequence

import numpy as np

from pytflite.arrays import Array, Shape
from pytflite.format.enums import Padding
from pytflite.kernels.base.checks import require
from pytflite.plain_data import plain_data
from pytflite.runtime.budget import zeros
from pytflite.runtime.node import Node


@plain_data()
class Span:
    """The window's travel along one axis."""

    size: int  # of the input
    taps: int  # the filter's length
    stride: int
    dilation: int
    before: int  # cells of padding ahead of the input
    outputs: int  # places at which the window stops

    @property
    def reach(self) -> int:
        """The cells from the first tap to the last, which upstream calls the effective size."""
        return (self.taps - 1) * self.dilation + 1

    @property
    def after(self) -> int:
        return max((self.outputs - 1) * self.stride + self.reach - self.before - self.size, 0)

    @property
    def padded_size(self) -> int:
        return self.before + self.size + self.after


Window = tuple[Span, ...]


def slide(
    sizes: Shape, taps: Shape, strides: Sequence[int], dilations: Sequence[int], padding: int
) -> Window:
    """The output's size and the padding, as in ComputePaddingHeightWidth."""
    require(padding in list(Padding), f"the padding code {padding} is neither SAME nor VALID")
    for name, values in ("window", taps), ("strides", strides), ("dilations", dilations):
        require(min(values) > 0, f"the {name} must be positive, not {list(values)}")
    spans = []
    for size, count, stride, dilation in zip(sizes, taps, strides, dilations, strict=True):
        reach = (count - 1) * dilation + 1
        starts = size if padding == Padding.SAME else max(size - reach + 1, 0)
        outputs = -(-starts // stride)
        overhang = max((outputs - 1) * stride + reach - size, 0)
        spans.append(Span(size, count, stride, dilation, overhang // 2, outputs))
    return tuple(spans)


def output_shape(window: Window, batch: int, channels: int) -> Shape:
    return (batch, *(span.outputs for span in window), channels)


def cell_counts(window: Window) -> tuple[int, int, int]:
    """For one channel of one image: its cells, those with the padding, and the window's places."""
    return (
        math.prod(span.size for span in window),
        math.prod(span.padded_size for span in window),
        math.prod(span.outputs for span in window),
    )


def require_possible_windows(node: Node, axes: Iterable[tuple[int, int]]) -> None:
    """Refuse a huge window that comes from options alone, so that the file's size sets no bound.

    Each of `axes` is the window's number of places along an axis, and its number of taps.
    """
    cells = math.prod(places * taps for places, taps in axes if taps > 1)
    node.context.budget.require_possible(cells, "unrolling the windows over one channel")


def patches(x: Array, window: Window, fill: float = 0) -> Array:
    """A view, [batch, *outputs, *taps, channels], of `x` padded with `fill`."""
    padded_shape, inside, shape, strides = _layout(window, x.shape, x.itemsize)
    if padded_shape == x.shape:
        padded = np.ascontiguousarray(x)
    else:
        padded = zeros(padded_shape, x.dtype)
        if fill:
            padded.fill(fill)
        padded[inside] = x
    return np.ndarray(shape, x.dtype, padded, 0, strides)


def add_patches(values: Array, window: Window) -> Array:
    """The transpose of `patches`: an image in which each patch is added where it would be read."""
    image_shape = (len(values), *(span.size for span in window), values.shape[-1])
    padded_shape, inside, shape, strides = _layout(window, image_shape, values.itemsize)
    padded = zeros(padded_shape, values.dtype)
    view: Array = np.ndarray(shape, values.dtype, padded, 0, strides)
    for tap in np.ndindex(*(span.taps for span in window)):  # patches overlap, and one tap's do not
        view[..., *tap, :] += values[..., *tap, :]
    return padded[inside]


@functools.lru_cache(maxsize=1024)
def _layout(
    window: Window, shape: Shape, itemsize: int
) -> tuple[Shape, tuple[slice, ...], Shape, Shape]:
    """The padded shape, where the input lies in it, and the shape and strides of its patches."""
    padded = (shape[0], *(span.padded_size for span in window), shape[-1])
    image, *steps, channel = (itemsize * math.prod(padded[i + 1 :]) for i in range(len(padded)))
    spans = list(zip(window, steps, strict=True))
    return (
        padded,
        (slice(None), *(slice(span.before, span.before + span.size) for span in window)),
        (shape[0], *(s.outputs for s in window), *(s.taps for s in window), shape[-1]),
        (
            image,
            *(step * span.stride for span, step in spans),
            *(step * span.dilation for span, step in spans),
            channel,
        ),
    )

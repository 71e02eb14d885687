"""Resizing images. Stored values are interpolated as they are, whatever their scales."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from pytflite.arrays import Array
from pytflite.errors import LimitError
from pytflite.format.enums import TensorType as T
from pytflite.format.options import Options
from pytflite.kernels.base.checks import require, require_rank, require_same_type
from pytflite.kernels.base.integer_inputs import vector
from pytflite.kernels.base.tensor_types import QUANTIZED
from pytflite.numerics.fixed_point import round_half_away
from pytflite.numerics.floats import multiply_add
from pytflite.numerics.rescale import Rounding, round_product
from pytflite.runtime.node import Kernel, Node
from pytflite.runtime.registry import register

_FRACTION_BITS = 10  # of the weights for int8 and int16
_ONE = 1 << _FRACTION_BITS
_FINE_FRACTION_BITS = 11  # of XNNPACK's weights
_MAX_SIDE = 2**24  # beyond it, float32 cannot tell one position from the next
_HALF = np.float32(0.5)


class Taps(NamedTuple):
    """For each output position along an axis, the two inputs that it lies between."""

    low: Array
    high: Array
    weight: Array  # of `high`: float32, or int32 with the kernel's `fraction_bits`


def _spans(length: int, count: int, options: Options) -> tuple[int, int]:
    """The distances, in the input and in the output, that are mapped to each other."""
    return (length - 1, count - 1) if options.align_corners and count > 1 else (length, count)


def _centres(length: int, count: int, options: Options) -> Array:
    """Where each output position falls in the input, in float32 as in the native runtimes."""
    source, target = _spans(length, count, options)
    positions = np.arange(count, dtype=np.float32) + _HALF * bool(options.half_pixel_centers)
    return np.asarray(positions * (np.float32(source) / np.float32(target)), np.float32)


def _float_taps(length: int, count: int, options: Options, fused: bool) -> Taps:
    (source, target), half = (
        _spans(length, count, options),
        _HALF * bool(options.half_pixel_centers),
    )
    centres, step = (
        np.arange(count, dtype=np.float32) + half,
        np.float32(source) / np.float32(target),
    )
    positions = multiply_add(centres, step, -half, fused)
    low, high = (f(positions).astype(np.intp).clip(0, length - 1) for f in (np.floor, np.ceil))
    return Taps(low, high, positions - low.astype(np.float32))


def _fixed_point_taps(length: int, count: int, options: Options) -> Taps:
    source, target = _spans(length, count, options)
    step = (_ONE * source + target // 2) // target
    first = step // 2 - _ONE // 2 if options.half_pixel_centers else 0
    # A step that was rounded up can carry the last positions past the edge.
    positions = (first + step * np.arange(count, dtype=np.int64)).clip(0, _ONE * (length - 1))
    low, weight = (part.astype(np.intp) for part in np.divmod(positions, _ONE))
    return Taps(low, low + (weight > 0), weight.astype(np.int32))


def _fine_taps(length: int, count: int, options: Options) -> Taps:
    """XNNPACK's: the positions are float32, and only each weight is cut to fixed point."""
    source, target = _spans(length, count, options)
    step = np.float32(source) / np.float32(target)
    first = _HALF * step - _HALF if options.half_pixel_centers else 0
    positions = (np.arange(count, dtype=np.float32) * step + first).clip(0, length - 1)
    low = positions.astype(np.intp)
    weight = np.rint((positions - low) * 2**_FINE_FRACTION_BITS)
    return Taps(low, np.minimum(low + 1, length - 1), weight.astype(np.int32))


def _nearest(length: int, count: int, options: Options) -> Array:
    rounded = round_half_away if options.align_corners else np.floor
    return np.asarray(rounded(_centres(length, count, options)), np.intp).clip(0, length - 1)


class Resize(Kernel):
    inputs = 2
    shape_inputs = (1,)
    same_scale_inputs = (0,)

    def lay_out(self, node: Node) -> list[tuple[int, int]]:
        """Size the output, and give the old and new length of each of the two axes."""
        x, (output,) = node.inputs[0], node.outputs
        require_same_type(x, output)
        require_rank(x, "the input", 4)
        size = vector(node.inputs[1], "the size", 2)
        require(min(size) > 0, f"the size {size} must be positive")
        if max(size) > _MAX_SIDE:
            raise LimitError(f"the size {size} has a side longer than {_MAX_SIDE:,}")
        require(min(x.shape[1:3]) > 0, "the input has no pixels")
        output.resize((x.shape[0], *size, x.shape[3]))
        halfway = max(size[0] * x.shape[2], x.shape[1] * size[1]) * x.shape[0] * x.shape[3]
        node.context.budget.require_possible(halfway * x.dtype.itemsize, "resizing one axis")
        return list(zip(x.shape[1:3], size, strict=True))


@register("RESIZE_BILINEAR", max_version=4)
class ResizeBilinear(Resize):
    types = (T.FLOAT32, *QUANTIZED)
    options = "ResizeBilinearOptions"

    def prepare(self, node: Node) -> None:
        options = node.options
        require(
            not (options.align_corners and options.half_pixel_centers),
            "align_corners and half_pixel_centers exclude each other",
        )
        type_, profile = node.inputs[0].type, node.profile
        # There is no multiplier here, but a single-rounding build sends ties up all the same.
        self.fraction_bits, self.rounding = 0, profile.rounding
        self.is_fused = profile.optimized_for_arm64 and type_ is T.UINT8
        taps: Callable[[int, int, Options], Taps] = partial(_float_taps, fused=self.is_fused)
        if profile.resize_with_11_bits and type_ in QUANTIZED:
            self.fraction_bits, self.rounding = _FINE_FRACTION_BITS, Rounding.SINGLE
            taps = _fine_taps
        elif type_ in (T.INT8, T.INT16):
            self.fraction_bits, taps = _FRACTION_BITS, _fixed_point_taps
        self.weights_first = profile.optimized and type_ is T.UINT8
        self.rows, self.columns = (taps(*lengths, options) for lengths in self.lay_out(node))

    def eval(self, node: Node) -> None:
        x, output = node.inputs[0].data, node.outputs[0].data
        if bits := self.fraction_bits:
            rows = sum(_weighted(x, self.rows, 1, 1 << bits))
            wide = np.asarray(rows, np.int32 if x.itemsize == 1 else np.int64)
            left, right = _weighted(wide, self.columns, 2, 1 << bits)
            output[...] = round_product(left + right, 0, 2 * bits, self.rounding)
            return
        if self.weights_first:
            output[...] = self._by_corner(x) + _HALF
            return
        top, bottom = _weighted(x, self.rows, 1, 1)
        top_left, top_right = _weighted(top, self.columns, 2, 1)
        bottom_left, bottom_right = _weighted(bottom, self.columns, 2, 1)
        total = top_left + bottom_left + top_right + bottom_right  # the order decides uint8's ties
        output[...] = total + _HALF if x.dtype == np.uint8 else total

    def _by_corner(self, x: Array) -> Array:
        """LiteRT's optimised uint8 kernel multiplies each corner's two weights together first."""
        (top, bottom, down), (left, right, across) = self.rows, self.columns
        total = np.zeros((), np.float32)
        corners = (top, right), (top, left), (bottom, left), (bottom, right)
        weights = (1 - down, across), (1 - down, 1 - across), (down, 1 - across), (down, across)
        for (rows, columns), pair in zip(corners, weights, strict=True):
            weight = np.outer(*pair)[..., None]
            total = multiply_add(x[:, rows][:, :, columns], weight, total, self.is_fused)
        return total


def _weighted(x: Array, taps: Taps, axis: int, one: int) -> tuple[Array, Array]:
    """The shares of the low and of the high neighbours along an axis."""
    weight = taps.weight.reshape(-1, *[1] * (x.ndim - 1 - axis))
    return x.take(taps.low, axis) * (one - weight), x.take(taps.high, axis) * weight


@register("RESIZE_NEAREST_NEIGHBOR", max_version=4)
class ResizeNearest(Resize):
    options = "ResizeNearestNeighborOptions"

    def prepare(self, node: Node) -> None:
        self.rows, self.columns = (
            _nearest(*lengths, node.options) for lengths in self.lay_out(node)
        )

    def eval(self, node: Node) -> None:
        widened = node.inputs[0].data.take(self.columns, axis=2)
        # NumPy's default mode writes through a temporary array.
        widened.take(self.rows, axis=1, out=node.outputs[0].data, mode="clip")

"""How large constants derive from a model's tensors.

A program holds a recipe in place of such a constant. It is plain data, so the program stays small,
and programs with equal recipes for the same bytes of the file share one array.
"""

import math
from collections.abc import Iterator

import numpy as np

from pytflite.arrays import Array, Shape
from pytflite.numerics.floats import round_to_bfloat16
from pytflite.plain_data import plain_data
from pytflite.runtime.arena import aligned_bytes
from pytflite.runtime.tensor import Tensor

Mixes = tuple[tuple[float, ...], ...]

_ELEMENTS_AT_ONCE = 2**17  # so that temporaries stay in the cache


class Recipe:
    """A subclass is a `plain_data` class."""

    def make(self, *tensors: Tensor) -> Array:
        raise NotImplementedError


@plain_data()
class StoredBytes(Recipe):
    """A constant as the file holds it, which for a packed type is several elements to a byte."""

    def make(self, *tensors: Tensor) -> Array:
        (tensor,) = tensors
        assert tensor.stored is not None
        return np.frombuffer(tensor.stored, np.uint8)


@plain_data()
class PackedWeights(Recipe):
    """`pack_weights` of a strided view of `plain_weights`."""

    zero_point: int | None
    shape: Shape
    strides: Shape  # in elements
    by_tap: Shape  # the view's shape once it is [groups, channels, taps, run]
    dtype: str
    depth: int
    width: int
    mixes: Mixes = ()  # if any, each makes a group as a weighted sum of the rows of taps

    def make(self, *tensors: Tensor) -> Array:
        plain = plain_weights(tensors[0].data, self.zero_point)
        strides = [stride * plain.itemsize for stride in self.strides]
        arranged = np.ndarray(self.shape, plain.dtype, plain, 0, strides)
        if self.mixes:
            rows = arranged.swapaxes(0, 1).astype(np.float32, order="C")  # exact for 9 bits
            with np.errstate(all="ignore"):
                arranged = np.einsum("gr,r...->g...", np.array(self.mixes, np.float32), rows)
        by_tap = arranged.astype(self.dtype, copy=False).reshape(self.by_tap)
        return pack_weights(by_tap, self.depth, self.width)


@plain_data()
class PackedNibbles(Recipe):
    """A matrix of 4 bits or fewer as [blocks, pairs of steps, width * depth] bytes.

    It is `pack_weights`' layout, with each two steps in the low and the high halves of the same
    bytes. A half holds its weight plus 8.
    """

    depth: int
    width: int

    def make(self, *tensors: Tensor) -> Array:
        (weights,), lane = tensors, np.dtype(f"u{self.depth}")
        channels, run = weights.shape
        shape = math.ceil(channels / self.width), run // (2 * self.depth), self.width
        packed = aligned_bytes(math.prod(shape) * self.depth).view(lane).reshape(shape)
        for rows, values in _some_rows(weights, self.width):
            steps = (values + 8).view(lane)
            pairs = _pad_rows(steps[:, ::2] | steps[:, 1::2] << 4, self.width)
            blocks = pairs.reshape(-1, self.width, shape[1]).swapaxes(1, 2)
            packed[rows.start // self.width :][: len(blocks)] = blocks
        return packed.view(np.uint8)


@plain_data()
class PackedScales(Recipe):
    """Blockwise weights' scales, in 16 bits: [blocks of channels, blocks of a row, width]."""

    channels: int
    width: int
    in_bfloat16: bool  # or else in float16, as the file has them

    def make(self, *tensors: Tensor) -> Array:
        scales = _pad_rows(tensors[0].data.reshape(self.channels, -1), self.width)
        if self.in_bfloat16:
            scales = (round_to_bfloat16(scales).view(np.uint32) >> 16).astype(np.uint16)
        return np.ascontiguousarray(scales.reshape(-1, self.width, scales.shape[1]).swapaxes(1, 2))


@plain_data()
class RowSums(Recipe):
    """The sum of each row of weights in int32. With their blocks' scales, it is in float32."""

    in_bfloat16: bool  # the scales are first rounded to that type

    def make(self, *tensors: Tensor) -> Array:
        weights, *scales = tensors
        sums = np.empty(weights.shape[0], np.float32 if scales else np.int32)
        for rows, values in _some_rows(weights, 1):
            if scales:
                of_rows = scales[0].data.reshape(len(sums), -1)[rows]
                of_rows = round_to_bfloat16(of_rows) if self.in_bfloat16 else of_rows
                blocks = values.astype(np.float32).reshape(of_rows.size, -1)
                totals = (blocks @ np.ones(blocks.shape[1], np.float32)).reshape(of_rows.shape)
                sums[rows] = (totals * of_rows).sum(axis=1, dtype=np.float64)
            else:
                sums[rows] = values.sum(axis=1, dtype=np.int32)
        return sums


def plain_weights(stored: Array, zero_point: int | None) -> Array:
    """Weights as the numbers that are multiplied. Those of a float layer have no `zero_point`."""
    if zero_point is None:  # the oldest converters stored signed weights in a uint8 tensor
        return stored.view(np.int8) if stored.dtype == np.uint8 else stored
    if zero_point or stored.dtype != np.int8:
        return np.subtract(stored, zero_point, dtype=np.int16)
    return stored


def packed_shape(by_tap: Shape, depth: int, width: int) -> Shape:
    groups, channels, taps, run = by_tap
    return groups, math.ceil(channels / width), taps, math.ceil(run / depth), width * depth


def pack_weights(weights: Array, depth: int, width: int) -> Array:
    """[groups, channels, taps, run] to [groups, blocks, taps, steps, width * depth]."""
    groups, blocks, taps, steps, _ = packed_shape(weights.shape, depth, width)
    ends = 0, blocks * width - weights.shape[1], 0, steps * depth - weights.shape[3]
    if any(ends):
        weights = np.pad(weights, [(0, end) for end in ends])
    lane = np.dtype(f"u{depth * weights.itemsize}")  # moving whole lanes is much faster
    lanes = np.ascontiguousarray(weights).view(lane).reshape(groups, blocks, width, taps, steps)
    packed = aligned_bytes(weights.nbytes).view(lane).reshape(groups, blocks, taps, steps, width)
    packed[...] = lanes.transpose(0, 1, 3, 4, 2)
    return packed.view(weights.dtype)


def _some_rows(matrix: Tensor, multiple: int) -> Iterator[tuple[slice, Array]]:
    """All the rows, a `multiple` at a time, so that the whole matrix is never unpacked."""
    count = multiple * math.ceil(_ELEMENTS_AT_ONCE / (multiple * matrix.shape[1]))
    for start in range(0, matrix.shape[0], count):
        yield slice(start, start + count), matrix.rows(start, count)


def _pad_rows(matrix: Array, multiple: int) -> Array:
    missing = -len(matrix) % multiple
    return np.pad(matrix, [(0, missing), (0, 0)]) if missing else matrix

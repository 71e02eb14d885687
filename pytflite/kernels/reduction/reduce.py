"""Operators that combine the elements along some axes into one."""

import math
from collections.abc import Collection
from typing import Any, ClassVar

import numpy as np

from pytflite.arrays import Array, Shape
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import require, require_same_quantization, require_same_type
from pytflite.kernels.base.fused_activation import requantize_to
from pytflite.kernels.base.integer_inputs import integers
from pytflite.kernels.base.shapes import resolve_axis
from pytflite.kernels.base.tensor_types import FLOATS, INDICES, QUANTIZED, largest_centred
from pytflite.numerics.affine import quantize
from pytflite.numerics.fixed_point import round_half_away
from pytflite.numerics.floats import multiply_add
from pytflite.numerics.rescale import (
    ANY_INT32,
    FloatRequantize,
    Requantize,
    Rescale,
    in_whole_vectors,
    saturating,
)
from pytflite.runtime.node import Kernel, Node
from pytflite.runtime.registry import register
from pytflite.runtime.tensor import Tensor

_MEAN_LANES = 16  # the channels that LiteRT's optimised MEAN takes at a time
_NUMBERS = (*FLOATS, *QUANTIZED, *INDICES)


def resolve_axes(axes: list[int], rank: int) -> list[int]:
    """Ascending and without repeats. A scalar is its own reduction, whichever axes are named."""
    return sorted({resolve_axis(axis, rank) for axis in axes}) if rank else []


def _is_quantized(tensor: Tensor) -> bool:
    return tensor.type in QUANTIZED and tensor.quantization is not None


def _divided(rescale: Rescale, count: int) -> Rescale:
    """Folds a division by `count` into the mantissa, as upstream's QuantizedMeanOrSum does."""
    mantissa, exponent = int(rescale.mantissa), int(rescale.exponent)
    shift = min(count.bit_length() - 1, 32, 31 + exponent)
    return Rescale.from_parts((mantissa << shift) // count, exponent - shift, rescale.rounding)


class Reduce(Kernel):
    """Applies `combine` to input 0, along the axes that input 1 lists."""

    inputs = 2
    options = "ReducerOptions"
    shape_inputs = (1,)

    combine: np.ufunc

    def prepare(self, node: Node) -> None:
        (x, axes_tensor), (output,) = node.inputs, node.outputs
        require_same_type(x, output)
        axes = resolve_axes(integers(axes_tensor, "the axes"), x.ndim)
        self.axes = node.persistent(np.array(axes, np.int32))
        self.count = math.prod(x.shape[axis] for axis in axes)  # of elements behind each result
        self.kept_shape: Shape = tuple(1 if i in axes else size for i, size in enumerate(x.shape))
        remaining = (size for i, size in enumerate(x.shape) if i not in axes)
        output.resize(self.kept_shape if node.options.keep_dims else remaining)

    def eval(self, node: Node) -> None:
        self.reduce(node.inputs[0].data, node.outputs[0].data)

    def reduce(self, x: Array, into: Array, **keywords: Any) -> Array:
        """Combine in the type of `into`, where integers wrap."""
        axes, kept = tuple(self.axes.data.tolist()), into.reshape(self.kept_shape)
        self.combine.reduce(x, axes, into.dtype, kept, keepdims=True, **keywords)
        return into


@register("REDUCE_ANY")
class ReduceAny(Reduce):
    types = (T.BOOL,)
    combine = np.logical_or


@register("REDUCE_ALL")
class ReduceAll(Reduce):
    types = (T.BOOL,)
    combine = np.logical_and


class Extreme(Reduce):
    """REDUCE_MAX and REDUCE_MIN. The native runtimes pass over NaN, as `fmax` and `fmin` do."""

    types = (*_NUMBERS, T.BOOL)
    same_scale_inputs = (0,)

    def prepare(self, node: Node) -> None:
        super().prepare(node)
        x, output = node.inputs[0], node.outputs[0]
        require_same_quantization(x, output)
        lowest, highest = _finite_range(x.dtype)
        is_max = type(self).combine is np.fmax
        if not node.profile.max_drops_nan:
            self.combine = np.maximum if is_max else np.minimum
            if x.dtype.kind == "f" and self.count:
                lowest, highest = -math.inf, math.inf
        self.initial = lowest if is_max else highest
        is_whole = self.axes.shape == (x.ndim,) and x.size > 0
        self.starts_from_first = is_whole and node.profile.reduce_max_starts_from_first

    def eval(self, node: Node) -> None:
        x, output = node.inputs[0].data, node.outputs[0].data
        initial = x.flat[0] if self.starts_from_first else self.initial
        if np.isnan(initial):  # no comparison ever displaces it
            output[...] = initial
        else:
            self.reduce(x, output, initial=initial)


def _finite_range(dtype: np.dtype[Any]) -> tuple[Any, Any]:
    if dtype.kind == "b":
        return False, True
    limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    return limits.min, limits.max


@register("REDUCE_MAX", max_version=3)
class ReduceMax(Extreme):
    combine = np.fmax


@register("REDUCE_MIN", max_version=3)
class ReduceMin(Extreme):
    combine = np.fmin


@register("SUM", max_version=2)
class Sum(Reduce):
    """Narrow integers with no scale add up as integers, where the native runtimes give zeros."""

    types: ClassVar[Collection[T]] = (*_NUMBERS, T.BOOL)
    combine = np.add

    requantize: Requantize | FloatRequantize | None  # for a quantised sum, less `zero_points_sum`

    def prepare(self, node: Node) -> None:
        super().prepare(node)
        x, output = node.inputs[0], node.outputs[0]
        self.requantize = None
        if _is_quantized(x):
            self.largest_sum = largest_centred(x) * self.count
            dtype = np.int32 if node.profile.wraps or self.largest_sum < 2**31 else np.int64
            self.sums = node.scratch(output.shape, dtype)
            self.zero_points_sum = np.int64(x.zero_point * self.count).astype(dtype)
            if not self.count and not node.profile.sum_in_float32:
                empty = 0 if node.profile.empty_sum_is_stored_zero else output.zero_point
                nothing = Rescale.of(0, node.profile.rounding)
                self.requantize = Requantize(nothing, empty, empty, empty)
            elif of_stored := self.requantize_stored(node):
                self.requantize, self.zero_points_sum = of_stored, dtype(0)
            else:
                self.requantize = requantize_to(output, self.rescale(node))
        elif x.type is T.FLOAT16:  # it has too few digits for a running sum
            self.sums = node.scratch(output.shape, np.float32)

    def rescale(self, node: Node) -> Rescale:
        x, output = node.inputs[0], node.outputs[0]
        return node.profile.rescale(node.op, x.scale, over=output.scale, largest=self.largest_sum)

    def requantize_stored(self, node: Node) -> Requantize | FloatRequantize | None:
        """For the sum of the stored values, where a kernel takes the zero points off afterwards."""
        (x, _), (output,), profile = node.inputs, node.outputs, node.profile
        factor = np.float32(x.scale) / np.float32(output.scale)
        if profile.sum_in_float32:
            return self.in_float32(node, factor)
        if not profile.optimized:
            return None
        offset, fused = -x.zero_point * factor * self.count, profile.optimized_for_arm64
        return FloatRequantize(factor, offset, output.zero_point, *output.type.limits, False, fused)

    def in_float32(self, node: Node, factor: np.float32) -> FloatRequantize:
        """XNNPACK's form."""
        output, fused = node.outputs[0], node.profile.optimized_for_arm64
        offset = multiply_add(-np.float32(self.zero_points_sum), factor, output.zero_point, fused)
        return FloatRequantize(factor, np.float32(offset), 0, *output.type.limits, True, fused)

    def eval(self, node: Node) -> None:
        x, output = node.inputs[0].data, node.outputs[0].data
        if self.requantize:
            sums = self.reduce(x, self.sums.data)
            sums -= self.zero_points_sum
            output[...] = self.requantize(sums)
        elif x.dtype == np.float16:
            output[...] = self.reduce(x, self.sums.data)
        else:
            self.reduce(x, output)


@register("MEAN", max_version=3)
class Mean(Sum):
    types = _NUMBERS

    def prepare(self, node: Node) -> None:
        super().prepare(node)
        output = node.outputs[0]
        if not self.requantize and output.type not in FLOATS:
            self.sums = node.scratch(output.shape, np.int64)

    def rescale(self, node: Node) -> Rescale:
        rescale = _divided(super().rescale(node), self.count)
        return rescale if node.profile.wraps else saturating(rescale, self.largest_sum)

    def requantize_stored(self, node: Node) -> Requantize | FloatRequantize | None:
        (x, axes), (output,), profile = node.inputs, node.outputs, node.profile
        scale, unit, count = np.float32(x.scale), np.float32(output.scale), np.float32(self.count)
        if profile.sum_in_float32:
            return self.in_float32(node, scale / unit * (1 / count))
        is_of_pixels = x.ndim == 4 and sorted(integers(axes, "the axes")) == [1, 2]
        is_of_bytes = x.type is not T.INT16
        if not (profile.optimized and is_of_pixels and is_of_bytes and node.options.keep_dims):
            return None
        rescale = Rescale.of(scale / (count * unit), profile.rounding)
        rescale = rescale.with_ties_up(in_whole_vectors(x.shape[3:], _MEAN_LANES))
        offset = output.zero_point - int(round_half_away(x.zero_point * scale / unit))
        return Requantize(rescale, offset, *output.type.limits)

    def eval(self, node: Node) -> None:
        x, output = node.inputs[0].data, node.outputs[0].data
        if self.requantize:
            super().eval(node)
        elif not self.count:
            output[...] = np.nan if x.dtype.kind == "f" else 0
        elif x.dtype.kind == "f":
            sums = self.sums.data if x.dtype == np.float16 else output
            np.divide(self.reduce(x, sums), self.count, out=output)
        else:
            sums = self.reduce(x, self.sums.data)
            output[...] = (sums - np.fmod(sums, self.count)) // self.count  # towards zero


@register("REDUCE_PROD", max_version=2)
class ReduceProd(Reduce):
    types = (T.FLOAT32, *QUANTIZED, *INDICES, T.BOOL)
    combine = np.multiply

    def prepare(self, node: Node) -> None:
        super().prepare(node)
        x, output = node.inputs[0], node.outputs[0]
        if _is_quantized(x) and self.count:
            require(x.type is not T.UINT8, "a quantised input must be int8 or int16, not uint8")
            self.products = node.scratch((output.size,), np.int32)
            # Each factor takes an equal share of the rescaling, so that the product stays small.
            share = output.scale ** (1 / self.count)
            largest = ANY_INT32 * largest_centred(x)
            rescale = node.profile.rescale(node.op, x.scale, over=share, wide=True, largest=largest)
            self.requantize = requantize_to(output, rescale)

    def eval(self, node: Node) -> None:
        x, output = node.inputs[0], node.outputs[0]
        if not _is_quantized(x):
            self.reduce(x.data, output.data)
        elif self.count:
            output.data[...] = self._quantized_product(node).reshape(output.shape)
        else:
            output.data[...] = quantize(1, output.scale, output.zero_point, output.dtype)

    def _quantized_product(self, node: Node) -> Array:
        """Upstream's QuantizedReduceProd."""
        x, output = node.inputs[0], node.outputs[0]
        axes, products = self.axes.data.tolist(), self.products.data
        leading = np.moveaxis(x.data, axes, range(len(axes))).reshape(self.count, products.size)
        factors = leading.astype(np.int64) - x.zero_point
        products[...] = factors[0]
        is_lost = np.zeros(products.shape, bool)
        for factor in factors[1:]:  # every step rounds, so they cannot be taken together
            products[...] = self.requantize.rescale(products * factor)
            is_lost |= (products == 0) | (products >= ANY_INT32) | (products <= -ANY_INT32)
        results = self.requantize(products)
        if not node.profile.wraps and is_lost.any():
            # No later factor can bring back a partial product that saturated or vanished.
            real = factors[:, is_lost] * x.scale
            true = np.sign(real).prod(axis=0) * np.exp(np.log(np.abs(real)).sum(axis=0))
            results[is_lost] = quantize(true, output.scale, output.zero_point, output.dtype)
        return results

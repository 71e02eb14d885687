"""The shapes of weighted sums: how each linear operator maps onto the general routines."""

import math
from functools import cached_property, partial

import numpy as np

from pytflite.arrays import Array, Shape
from pytflite.jit.codegen.formula import formula
from pytflite.jit.codegen.ir import F32, I8, I32, DType
from pytflite.jit.codegen.reducer import Reducer
from pytflite.jit.codegen.target import Dot
from pytflite.jit.codegen.vector import basic
from pytflite.jit.lower.layouts import (
    absorb_pad,
    materialize,
    materialize_padded,
    patches_of,
    patches_of_volumes,
)
from pytflite.jit.lower.requantize import IN_FLOAT32
from pytflite.jit.lower.winograd import fits_winograd, winograd_sums
from pytflite.jit.plan.builder import Builder
from pytflite.jit.plan.lazy_array import LazyArray
from pytflite.jit.plan.operations import ReduceRows, ReduceWindows
from pytflite.jit.plan.product import (
    Multiply,
    MultiplySparse,
    choose_shared_tile,
    choose_tile,
    row_of,
    skipping_pays,
)
from pytflite.jit.plan.recipes import Mixes, PackedWeights, pack_weights, packed_shape
from pytflite.jit.plan.views import View
from pytflite.jit.plan.winograd import winograd_pays
from pytflite.kernels.base.window import Window, output_shape
from pytflite.plain_data import plain_data
from pytflite.runtime.tensor import Tensor

_EXACT_IN_FLOAT32 = 2**24
_CACHED_INPUT_BYTES = 400 * 2**10
_FEW_CHANNELS, _LONG_RUN = 4, 64
_FEW_PIXELS = 16  # with so few, int8 weights are best kept narrow and widened in registers


@plain_data()
class BoundedInput:
    """An input with no quantisation left in it, and what is known of its values."""

    array: LazyArray
    fill: float  # what padding holds
    largest: float  # magnitude; infinite for floats
    is_rectified: bool = False  # many of its floats are likely to be zero


@plain_data()
class Origin:
    """The tensor whose `plain_weights` a map's weights are a view of."""

    tensor: Tensor
    zero_point: int | None


@plain_data()
class LinearMap:
    """Constant weights and how they meet the input, for a convolution or a dense layer.

    Weights are [channels, tap rows, tap columns, inputs per group], less any zero point. In three
    dimensions they are [channels, tap planes, tap rows, tap columns * inputs].
    """

    weights: Array
    groups: int = 1
    window: Window = ()  # none for a dense layer
    origin: Origin | None = None  # without one, the program itself holds the packed weights
    is_shared: bool = False  # other signatures may have the same weights, and other pixels

    @cached_property
    def is_depthwise(self) -> bool:
        return bool(self.window) and self.groups == len(self.weights) > 1 == self.weights.shape[3]

    @property
    def run(self) -> int:
        """How many neighbouring channels are computed together."""
        if len(self.weights) <= _FEW_CHANNELS:
            return 1
        return len(self.weights) // (1 if self.is_depthwise else self.groups)

    def sums(self, builder: Builder, x: BoundedInput, dot: Dot) -> LazyArray:
        """The weighted sums: in float32 for floats, and otherwise in int32."""
        if not self.window:
            staged = materialize(
                builder, x.array, dot.input, slack=self.weights.shape[3] % dot.depth > 0
            )
            depth, outer = self.weights.shape[3], x.array.shape[:-1]
            patches = staged.restride((*outer, 1, 1, 1, depth), (*staged.strides[:-1], 0, 0, 0, 1))
            return self._multiply(builder, patches, dot, x.is_rectified)
        if len(self.window) == 3:
            patches = patches_of_volumes(builder, x.array, self.window)
            return self._multiply(builder, patches, dot, x.is_rectified)
        array, window = absorb_pad(x.array, self.window, x.fill)
        if self.is_depthwise:
            return self._depthwise_sums(builder, BoundedInput(array, x.fill, x.largest), window)
        if (
            self.groups == 1
            and self.origin
            and winograd_pays(builder.target, dot, window, array.shape, len(self.weights))
            and fits_winograd(self.weights, x.largest, dot)
        ):
            tensor, channels, pack = (
                self.origin.tensor,
                len(self.weights),
                partial(self._pack, builder),
            )
            return winograd_sums(builder, array, window, x.fill, dot, tensor, channels, pack)
        padded = materialize_padded(builder, array, window, dot.input, x.fill, slack=dot.depth > 1)
        return self._multiply(builder, patches_of(padded, window, self.groups), dot, x.is_rectified)

    def _multiply(self, builder: Builder, patches: View, dot: Dot, is_rectified: bool) -> LazyArray:
        """[*pixels, channels] sums of patches times the weights."""
        *outer, groups, height, width, run = patches.shape
        pixels, channels = math.prod(outer), len(self.weights) // groups
        if (
            groups * height * width == 1
            and channels <= _FEW_CHANNELS
            and run >= _LONG_RUN * channels
        ):
            return _multiply_along_rows(builder, patches, self.weights, dot)
        target = builder.target.fitted(channels, dot)
        if self.is_shared:
            tile = choose_shared_tile(target, pixels)
        else:
            tile = choose_tile(target, dot, pixels, channels, row_of(patches))
        stays_narrow = self.weights.dtype == I8 and (self.is_shared or pixels <= _FEW_PIXELS)
        by_tap, dtype = (groups, channels, height * width, run), I8 if stays_narrow else dot.weight
        packed = self._pack(builder, by_tap, dtype, dot.depth, tile.vectors * target.lanes)
        skips = is_rectified and skipping_pays(target, patches, channels) and self._is_finite()
        operation = (MultiplySparse if skips else Multiply)(
            dot, target.lanes, tile, patches, packed
        )
        return builder.produce((*outer, len(self.weights)), dot.total, operation)

    def _is_finite(self) -> bool:
        """Or else even a product with zero counts, as it is NaN."""
        return bool(np.isfinite([self.weights.min(), self.weights.max()]).all())

    def _pack(
        self,
        builder: Builder,
        by_tap: Shape,
        dtype: DType,
        depth: int,
        width: int,
        mixes: Mixes = (),
    ) -> View:
        weights, origin = self.weights, self.origin
        if origin is None:
            return View.constant(pack_weights(weights.astype(dtype).reshape(by_tap), depth, width))
        strides = tuple(stride // weights.itemsize for stride in weights.strides)
        recipe = PackedWeights(
            origin.zero_point, weights.shape, strides, by_tap, dtype.str, depth, width, mixes
        )
        return builder.derived(recipe, [origin.tensor], packed_shape(by_tap, depth, width), dtype)

    def _depthwise_sums(self, builder: Builder, x: BoundedInput, window: Window) -> LazyArray:
        """Integers are multiplied as floats where that is exact, to use a fused multiply-add."""
        weights, is_float = self.weights[..., 0].transpose(1, 2, 0), x.largest == math.inf
        largest_sum = x.largest * np.abs(weights, dtype=np.float64).sum((0, 1)).max()
        dtype = F32 if is_float or largest_sum <= _EXACT_IN_FLOAT32 else I32
        # Widening beforehand pays if each input is read many times, and from the cache.
        is_reused = window[1].stride == 1 and 4 * math.prod(x.array.shape) < _CACHED_INPUT_BYTES
        padded = materialize_padded(
            builder, x.array, window, dtype if is_reused else x.array.dtype, x.fill
        )
        reducer, taps = Reducer(formula(basic.add), 0, dtype), View.constant(weights.astype(dtype))
        sums = builder.produce(
            output_shape(window, x.array.shape[0], len(self.weights)),
            dtype,
            ReduceWindows(reducer, window, padded, taps),
        )
        if is_float or dtype == I32:
            return sums
        whole = builder.apply(formula(basic.convert, I32), sums, dtype=I32)
        whole.forms[IN_FLOAT32] = sums
        return whole


def _multiply_along_rows(builder: Builder, patches: View, weights: Array, dot: Dot) -> LazyArray:
    """For very few channels, which would leave lanes idle: a vector holds inputs instead."""
    pixels, channels, run = patches.shape[:-4], len(weights), patches.shape[-1]
    shape, reducer = (*pixels, channels, run), Reducer(formula(basic.add), 0, dot.total)
    operands = (
        patches.restride(shape, (*patches.strides[:-4], 0, 1)),
        View.constant(weights.reshape(channels, run)).broadcast_to(shape),
    )
    operation = ReduceRows(reducer, operands, keep_dims=False)
    return builder.produce((*pixels, channels), dot.total, operation)

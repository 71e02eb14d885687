"""From a frame of samples to its spectrum, and back."""

import math

import numpy as np

from pytflite.arrays import Array
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import require, require_rank, require_same_type, require_type
from pytflite.kernels.signal.checks import (
    LENGTH,
    NATURAL,
    SHIFT,
    last_axis,
    positional_options,
    require_declared_type,
    vector_size,
)
from pytflite.numerics.fixed_point import saturate
from pytflite.numerics.real_fft import RealFft, radices
from pytflite.runtime.node import Kernel, Node
from pytflite.runtime.registry import register


@register("SignalWindow")
class Window(Kernel):
    inputs = 2
    types = (T.INT16,)

    def prepare(self, node: Node) -> None:
        (x, weights), [output] = node.inputs, node.outputs
        [self.shift] = positional_options(node, shift=SHIFT)
        require_same_type(x, weights, output)
        require_rank(weights, "the weights", 1)
        fits = weights.size and x.size % weights.size == 0
        require(fits, f"the input must be whole windows of {weights.size} samples")
        output.resize(x.shape)

    def eval(self, node: Node) -> None:
        x, weights = node.inputs
        products = x.data.reshape(-1, weights.size).astype(np.int32) * weights.data
        node.outputs[0].data[...] = saturate(products >> self.shift, 16).reshape(x.shape)


def _headroom(samples: Array) -> int:
    """How far the samples can be shifted left, by Micro's reckoning of their peak.

    Its running peak overflows at -32768 and becomes that negative number. So it forgets what came
    before, and follows the samples for as long as they are negative and rising.
    """
    lowest = np.flatnonzero(samples == -(2**15))
    if lowest.size:
        rest = samples[lowest[-1] :]
        ends_rise = (rest[1:] >= 0) | (rest[1:] <= rest[:-1])
        samples = rest[1:][np.logical_or.accumulate(ends_rise)]
    peak = int(np.abs(samples).max(initial=0))
    return 15 - peak.bit_length() if peak else 0


@register("SignalFftAutoScale")
class FftAutoScale(Kernel):
    outputs = 2
    types = (T.INT16,)

    def prepare(self, node: Node) -> None:
        scaled, bits = node.outputs
        require_same_type(node.inputs[0], scaled)
        require_type(bits, "the output of scale bits", T.INT32)
        scaled.resize([vector_size(node)])
        bits.resize(())

    def eval(self, node: Node) -> None:
        samples, (scaled, bits) = node.inputs[0].data, node.outputs
        bits.data[...] = shift = _headroom(samples)
        scaled.data[...] = samples << shift


class _Transform(Kernel):
    types = (T.FLOAT32, T.INT16, T.INT32)

    def plan(self, node: Node, inverse: bool) -> int:
        _, length = positional_options(node, T=NATURAL, fft_length=LENGTH)
        require_declared_type(node)
        require(
            radices(length),
            f"fft_length must be even, 4 or more, and made of factors 2, 3 and 5, not {length}",
        )
        self.transform = RealFft(length, node.inputs[0].dtype, inverse)
        self.width, result = (length + 2, length) if inverse else (length, length + 2)
        node.outputs[0].resize((*node.inputs[0].shape[:-1], result))
        return length

    def eval(self, node: Node) -> None:
        [x], [output] = node.inputs, node.outputs
        rows = np.zeros((math.prod(x.shape[:-1]), self.width), x.dtype)
        rows[:, : x.shape[-1]] = x.data.reshape(len(rows), x.shape[-1])
        output.data[...] = self.transform(rows).reshape(output.shape)


@register("SignalRfft")
class Rfft(_Transform):
    def prepare(self, node: Node) -> None:
        given, length = last_axis(node), self.plan(node, inverse=False)
        require(given <= length, f"the last axis, {given}, must not exceed fft_length, {length}")


@register("SignalIrfft")
class Irfft(_Transform):
    def prepare(self, node: Node) -> None:
        given, length = last_axis(node), self.plan(node, inverse=True)
        require(given == length + 2, f"the last axis, {given}, must be fft_length + 2")


@register("SignalEnergy")
class Energy(Kernel):
    """The squared magnitude of each bin from `start_index` to `end_index`. The others are 0."""

    types = (T.INT16,)

    def prepare(self, node: Node) -> None:
        bins = vector_size(node) // 2
        self.end, self.start = positional_options(node, end_index=(0, bins), start_index=NATURAL)
        self.written_values = slice(self.start, self.end)
        require_type(node.outputs[0], "the output", T.UINT32)
        node.outputs[0].resize([bins])

    def eval(self, node: Node) -> None:
        squares = node.inputs[0].data[2 * self.start : 2 * self.end].astype(np.int64) ** 2
        energy = node.outputs[0].data
        energy[...] = 0
        energy[self.start : self.end] = squares[0::2] + squares[1::2]

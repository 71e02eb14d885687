"""Layer normalisation of an integer LSTM's gates, from 16-bit sums to steps of 2^-12."""

import numpy as np

from pytflite.arrays import Array
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.activation_functions import GATE_EXPONENT
from pytflite.kernels.recurrent.lstm_tensors import LstmTensors
from pytflite.kernels.recurrent.products import gate_scales, integer_stack
from pytflite.numerics.fixed_point import round_half_away, rounding_shift, saturate
from pytflite.numerics.floats import exact_sqrt
from pytflite.numerics.inverse_sqrt import inverse_sqrt
from pytflite.numerics.rescale import ANY_INT32, Rescale, SaturatingRescale, saturating
from pytflite.runtime.node import Node

EXTRA_BITS = 10  # of a normalised value, and so of the bias, beyond the weights' scale


class LayerNorm:
    """Called with sums [batch, gates, units], and the slice that says which gates they are."""

    def __init__(self, tensors: LstmTensors) -> None:
        self.weights = integer_stack(tensors.norms, "the layer norm weights", T.INT16)
        self.biases = integer_stack(tensors.biases, "the biases", T.INT32)
        self.scales = gate_scales(tensors.norms)


class FixedPointLayerNorm(LayerNorm):
    """LiteRT's ApplyLayerNorm."""

    def __init__(self, node: Node, tensors: LstmTensors) -> None:
        super().__init__(tensors)
        self.rounding, self.wraps = node.profile.rounding, node.profile.wraps
        self.to_gate = node.profile.rescale(node.op, self.scales, over=2.0**GATE_EXPONENT)
        self.fallback_variance = np.maximum((10000 * self.scales).astype(np.int64), 1)

    def __call__(self, sums: Array, gates: slice) -> Array:
        count, unit = sums.shape[-1], 1 << EXTRA_BITS
        total = sums.sum(axis=-1, keepdims=True)
        mean = np.sign(total) * (np.abs(total) * unit // count)
        squares = (sums * sums).sum(axis=-1, keepdims=True) * (unit**2 // count)
        variance = (squares - mean * mean) // unit**2
        variance = np.where(variance < 1, self.fallback_variance[gates], variance)
        normal = inverse_sqrt(variance, self.rounding)(sums * unit - mean)
        weighted = normal * self.weights()[gates] + self.biases()[gates]
        steps = rounding_shift(weighted.astype(np.int32) if self.wraps else weighted, EXTRA_BITS)
        to_gate = Rescale.from_parts(
            self.to_gate.mantissa[gates], self.to_gate.exponent[gates], self.rounding
        )
        if isinstance(self.to_gate, SaturatingRescale):
            to_gate = saturating(to_gate, ANY_INT32)
        return saturate(to_gate(steps), 16)


class FloatLayerNorm(LayerNorm):
    """LiteRT's ApplyLayerNormFloat. Each float32 rounding matters, so sums run left to right."""

    def __call__(self, sums: Array, gates: slice) -> Array:
        x, scales = sums.astype(np.float32), self.scales[gates]
        mean, mean_square = (v.cumsum(axis=-1)[..., -1:] / x.shape[-1] for v in (x, x * x))
        variance = mean_square - mean * mean
        normal = (x - mean) * (1 / exact_sqrt(np.where(variance == 0, 1e-8, variance)))
        weights, biases = (v()[gates].astype(np.float32) for v in (self.weights, self.biases))
        weighted = normal * weights * scales + biases * (scales * 2.0**-EXTRA_BITS)
        return saturate(round_half_away(weighted * 2.0**-GATE_EXPONENT), 16)

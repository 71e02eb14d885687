"""FAKE_QUANT: floats rounded to the levels that a quantised tensor would have."""

import math

import numpy as np

from pytflite.arrays import Array
from pytflite.errors import UnsupportedError
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import require
from pytflite.kernels.base.unary import Unary
from pytflite.numerics.fixed_point import round_half_away
from pytflite.runtime.node import Node
from pytflite.runtime.registry import register


@register("FAKE_QUANT", max_version=2)
class FakeQuant(Unary):
    types = (T.FLOAT32,)
    options = "FakeQuantOptions"

    def prepare(self, node: Node) -> None:
        super().prepare(node)
        low, high, bits = node.options.min, node.options.max, node.options.num_bits
        if node.options.narrow_range:
            raise UnsupportedError("narrow_range is for weights, and must be folded by a converter")
        require(1 <= bits <= 16, f"num_bits must be from 1 to 16, not {bits}")
        require(-math.inf < low < high < math.inf, f"min and max, {low} and {high}, are no range")
        steps = 2**bits - 1
        self.scale = (np.float32(high) - np.float32(low)) / steps
        # The range moves a little, so that zero is one of the levels.
        zero_point = round_half_away(-low / self.scale).clip(0, steps)
        self.low, self.high = -zero_point * self.scale, (steps - zero_point) * self.scale

    def plain(self, x: Array) -> Array:
        above_low = np.fmin(np.fmax(x, self.low), self.high) - self.low
        return np.asarray(round_half_away(above_low * (1 / self.scale)) * self.scale + self.low)

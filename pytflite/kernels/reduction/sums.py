"""ADD_N and CUMSUM: sums of many terms that keep the input's shape."""

import functools

import numpy as np

from pytflite.arrays import Array
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import require, require_same_quantization, require_same_type
from pytflite.kernels.base.integer_inputs import one_integer
from pytflite.kernels.base.shapes import resolve_axis
from pytflite.numerics.fixed_point import saturate
from pytflite.numerics.rescale import round_product
from pytflite.runtime.declarations import MANY
from pytflite.runtime.node import Kernel, Node
from pytflite.runtime.registry import register

_FRACTION_BITS = 19  # TFLite Micro shifts each int8 term left by 20, and halves it


class SumOfTerms(Kernel):
    """A subclass adds up `term`s, and gives the total to `write`, which requantises int8."""

    def prepare(self, node: Node) -> None:
        x, output = node.inputs[0], node.outputs[0]
        require_same_type(x, output)
        output.resize(x.shape)
        if x.type is T.INT8:
            unit = output.scale * 2**_FRACTION_BITS
            self.rescale = node.profile.rescale(node.op, x.scale, over=unit)
            require(self.rescale.exponent <= 0, "the output's scale is too small for the input's")

    def term(self, node: Node, position: int) -> Array:
        x = node.inputs[position]
        return x.data.astype(np.int64) - x.zero_point if x.type is T.INT8 else x.data

    def write(self, node: Node, total: Array) -> None:
        x, output = node.inputs[0], node.outputs[0]
        if x.type is T.INT8:
            if node.profile.add_n_starts_from_stored_zero:
                total = total - x.zero_point
            # This is `rescale(total << _FRACTION_BITS)`, in a form that long sums cannot overflow.
            product, shift = total * self.rescale.mantissa, -self.rescale.exponent
            steps = round_product(product, 31 - _FRACTION_BITS, shift, self.rescale.rounding)
            total = saturate(steps + output.zero_point, 8)
        output.data[...] = total


@register("ADD_N")
class AddN(SumOfTerms):
    inputs = (2, MANY)
    types = (T.FLOAT32, T.INT8, T.INT32)

    def prepare(self, node: Node) -> None:
        require_same_type(*node.inputs)
        require_same_quantization(*node.inputs)
        require(len({x.shape for x in node.inputs}) == 1, "the inputs must have the same shape")
        super().prepare(node)

    def eval(self, node: Node) -> None:
        terms = (self.term(node, position) for position in range(len(node.inputs)))
        self.write(node, functools.reduce(np.add, terms))


@register("CUMSUM")
class Cumsum(SumOfTerms):
    inputs = 2
    types = (T.FLOAT32, T.INT8, T.INT32, T.INT64)
    options = "CumsumOptions"

    def axis(self, node: Node) -> int:
        return resolve_axis(one_integer(node.inputs[1], "the axis"), node.inputs[0].ndim)

    def eval(self, node: Node) -> None:
        x, axis = self.term(node, 0), self.axis(node)
        totals, direction = np.zeros_like(x), -1 if node.options.reverse else 1
        terms, running = (np.moveaxis(array, axis, 0)[::direction] for array in (x, totals))
        if node.options.exclusive:
            terms, running = terms[:-1], running[1:]
        np.cumsum(terms, axis=0, dtype=x.dtype, out=running)
        self.write(node, totals)

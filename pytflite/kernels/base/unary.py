"""The base of operators that map each element on its own."""

from collections.abc import Callable
from functools import partial

import numpy as np

from pytflite.arrays import Array
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import require, require_same_type
from pytflite.kernels.base.tensor_types import QUANTIZED, store
from pytflite.numerics.affine import dequantize
from pytflite.numerics.fixed_point import round_half_away
from pytflite.numerics.floats import multiply_add
from pytflite.numerics.int16_lut import lut_lookup, populate_lut
from pytflite.runtime.buffer import Buffer
from pytflite.runtime.node import Kernel, Node


class Unary(Kernel):
    """An operator whose every output element depends on one input element.

    A subclass gives `plain` for floats and, if it takes quantised types, `quantized`. An input of
    8 or 16 bits has few values, so Prepare calls `quantized` once on them all, and Eval looks up.
    """

    table: Buffer | None  # indexed by the input's bits, read as an unsigned number

    def plain(self, x: Array) -> Array:
        """The result for floats, and for integers too wide to tabulate."""
        raise NotImplementedError

    def quantized(self, node: Node, x: Array) -> Array:
        """The results for stored values `x`, given as int64. The caller saturates them."""
        raise NotImplementedError

    def prepare(self, node: Node) -> None:
        (x,), (output,) = node.inputs, node.outputs
        require_same_type(x, output)
        output.resize(x.shape)
        self.table = None
        if x.type in QUANTIZED:
            patterns = np.arange(256**x.dtype.itemsize).astype(x.dtype)
            results, limits = self.quantized(node, patterns.astype(np.int64)), np.iinfo(x.dtype)
            self.table = node.persistent(results.clip(limits.min, limits.max).astype(x.dtype))

    def eval(self, node: Node) -> None:
        x, output = node.inputs[0].data, node.outputs[0]
        if self.table is None:
            store(output, self.plain(x))
        else:
            output.data[...] = self.table.data.take(x.view(f"u{x.itemsize}"))


class FloatTabulated(Unary):
    """A `Unary` whose table is made by dequantising, applying `as_in_c` and quantising.

    The native runtimes do the same, in LUTPopulate.
    """

    def as_in_c(self, node: Node, x: Array) -> Array:
        """The function of float32, to the last bit. NumPy's own differ from the C library's."""
        raise NotImplementedError

    def quantized(self, node: Node, x: Array) -> Array:
        source = node.inputs[0]
        if source.type is T.INT16:
            return interpolated_steps(node, partial(self.as_in_c, node), x)
        real = self.as_in_c(node, dequantize(x, source.scale, source.zero_point))
        return table_entries(node, real)


def table_entries(node: Node, real: Array) -> Array:
    """The output's stored values for these float32 ones, before they are saturated."""
    (output,), profile = node.outputs, node.profile
    factor = 1 / np.float32(output.scale)
    if profile.quantizes_to_even:
        return np.rint(multiply_add(real, factor, output.zero_point, profile.optimized_for_arm64))
    return np.asarray(round_half_away(real * factor) + output.zero_point)


def interpolated_steps(node: Node, function: Callable[[Array], Array], x: Array) -> Array:
    """The results for int16, which lie on straight lines between samples, as in LUTLookup."""
    (source,), (output,) = node.inputs, node.outputs
    require(output.zero_point == 0, "an int16 output must have the zero point 0")
    scales = source.scale, source.zero_point, output.scale
    samples = populate_lut(function, *scales, np.float32, node.profile.optimized_for_arm64)
    return lut_lookup(samples, x)

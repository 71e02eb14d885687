"""ARG_MAX, ARG_MIN and BUCKETIZE, whose outputs are positions."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from pytflite.arrays import Array
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import require, require_type
from pytflite.kernels.base.integer_inputs import one_integer
from pytflite.kernels.base.shapes import resolve_axis
from pytflite.kernels.base.tensor_types import INDICES
from pytflite.runtime.node import Kernel, Node
from pytflite.runtime.registry import register


class ArgExtreme(Kernel):
    """ARG_MAX and ARG_MIN. Among equal values, the first position wins."""

    inputs = 2
    types = (T.FLOAT32, T.INT8, T.UINT8, T.INT32, T.BOOL)
    shape_inputs = (1,)
    find: Callable[..., Any]
    extreme_of_numbers: ClassVar[np.ufunc]

    def prepare(self, node: Node) -> None:
        (x, axis), (output,) = node.inputs, node.outputs
        require_type(output, "the output", *INDICES)
        self.axis = resolve_axis(one_integer(axis, "the axis"), x.ndim)
        require(x.shape[self.axis], f"axis {self.axis} is empty, so it has no extreme")
        output.resize(x.shape[: self.axis] + x.shape[self.axis + 1 :])

    def eval(self, node: Node) -> None:
        x, output = node.inputs[0].data, node.outputs[0].data
        if x.dtype.kind != "f" or not np.isnan(x).any():
            output[...] = self.find(x, self.axis)
            return
        extremes = self.extreme_of_numbers.reduce(x, self.axis, keepdims=True)
        output[...] = (x == extremes).argmax(self.axis)
        if node.profile.arg_max_takes_leading_nan:
            output[np.isnan(x.take(0, self.axis))] = 0


@register("ARG_MAX", max_version=3)
class ArgMax(ArgExtreme):
    options = "ArgMaxOptions"
    find = staticmethod(np.argmax)
    extreme_of_numbers = np.fmax


@register("ARG_MIN", max_version=3)
class ArgMin(ArgExtreme):
    options = "ArgMinOptions"
    find = staticmethod(np.argmin)
    extreme_of_numbers = np.fmin


@register("BUCKETIZE")
class Bucketize(Kernel):
    types = (T.FLOAT32, T.FLOAT64, *INDICES)
    options = "BucketizeOptions"

    def prepare(self, node: Node) -> None:
        (x,), (output,) = node.inputs, node.outputs
        require_type(output, "the output", T.INT32)
        output.resize(x.shape)
        # As in C, an integer is rounded to the boundaries' type before it is compared.
        precision = np.float64 if x.type is T.FLOAT64 else np.float32
        boundaries: Array = np.array(node.options.boundaries, precision)
        require((boundaries[:-1] <= boundaries[1:]).all(), "the boundaries must be sorted")
        self.boundaries = node.persistent(boundaries)

    def eval(self, node: Node) -> None:
        boundaries = self.boundaries.data
        x = node.inputs[0].data.astype(boundaries.dtype, copy=False)
        node.outputs[0].data[...] = boundaries.searchsorted(x, side="right")

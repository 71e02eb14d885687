"""L2_NORMALIZATION and LOCAL_RESPONSE_NORMALIZATION: divide by a norm along the last axis."""

from typing import ClassVar

import numpy as np

from pytflite.format.enums import Activation
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import (
    require,
    require_fixed_output,
    require_rank,
    require_same_type,
)
from pytflite.kernels.base.window import require_possible_windows
from pytflite.numerics.fixed_point import saturate
from pytflite.numerics.inverse_sqrt import inverse_sqrt
from pytflite.runtime.declarations import Affine
from pytflite.runtime.node import Kernel, Node
from pytflite.runtime.registry import register

SMALLEST_NORM = 1e-6


@register("L2_NORMALIZATION", max_version=2)
class L2Normalization(Kernel):
    types = (T.FLOAT32, T.INT8, T.UINT8)
    options = "L2NormOptions"
    fixed_outputs: ClassVar = {T.INT8: Affine(1 / 128, 0), T.UINT8: Affine(1 / 128, 128)}

    def prepare(self, node: Node) -> None:
        (x,), (output,) = node.inputs, node.outputs
        require_same_type(x, output)
        require(x.ndim >= 1, "the input must have rank 1 or more")
        activation = node.options.fused_activation_function
        require(activation == Activation.NONE, "it cannot have an activation")
        if x.type is not T.FLOAT32:
            require_fixed_output(node)
        output.resize(x.shape)

    def eval(self, node: Node) -> None:
        (x,), (output,) = node.inputs, node.outputs
        if x.type is T.FLOAT32:
            norms = np.sqrt(np.square(x.data).sum(axis=-1, keepdims=True))
            output.data[...] = x.data / np.maximum(norms, SMALLEST_NORM)
            return
        centred = x.data.astype(np.int64) - x.zero_point
        totals = np.square(centred).sum(axis=-1, keepdims=True)
        # The two types multiply by 128 at different points, and so round differently.
        if x.type is T.INT8:
            steps = inverse_sqrt(totals, node.profile.rounding, exponent=7)(centred)
        else:
            steps = inverse_sqrt(totals, node.profile.rounding)(centred << 7)
        output.data[...] = saturate(steps, 8) + output.zero_point


@register("LOCAL_RESPONSE_NORMALIZATION")
class LocalResponseNormalization(Kernel):
    types = (T.FLOAT32,)
    options = "LocalResponseNormalizationOptions"

    def prepare(self, node: Node) -> None:
        (x,), (output,) = node.inputs, node.outputs
        require_same_type(x, output)
        require_rank(x, "the input", 4)
        require(node.options.radius >= 0, "the radius must not be negative")
        require_possible_windows(node, [(x.shape[3], min(node.options.radius, x.shape[3]))])
        output.resize(x.shape)

    def eval(self, node: Node) -> None:
        x, options = node.inputs[0].data, node.options
        squares = np.square(x)
        totals = squares.copy()
        for distance in range(1, min(options.radius + 1, x.shape[-1])):
            totals[..., distance:] += squares[..., :-distance]
            totals[..., :-distance] += squares[..., distance:]
        node.outputs[0].data[...] = x * (options.bias + options.alpha * totals) ** -options.beta

"""The base of operators whose outputs are weighted sums of their inputs."""

import math
from collections.abc import Collection
from functools import partial
from typing import ClassVar

import numpy as np

from pytflite.arrays import Array
from pytflite.format.enums import Activation
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import require, require_type
from pytflite.kernels.base.scratch_limit import ScratchLimited
from pytflite.kernels.base.tensor_types import FLOATS, QUANTIZED
from pytflite.kernels.base.window import Window
from pytflite.kernels.linear.weighted_sums import (
    REAL_WEIGHTS,
    SIGNED_WEIGHTS,
    FloatWeightedSum,
    HybridMethod,
    HybridWeightedSum,
    IntegerWeightedSum,
    Operands,
    WeightedSum,
)
from pytflite.runtime.node import Node


class Linear(ScratchLimited):
    """A layer whose outputs are weighted sums: a convolution, a dense layer or a matrix product.

    A subclass gives the geometry, in `arrange`, `multiply` and `working_bytes`, and never looks at
    types or scales. Those are the job of `weighted_sum`, which calls `multiply` on plain numbers.
    Its Prepare sizes the output, and then calls `prepare_weighted_sum` and `prepare_parts`.
    """

    inputs: ClassVar[int | tuple[int, int]] = (2, 3)
    types: ClassVar[Collection[T]] = (T.FLOAT32, *QUANTIZED)
    weights_input: ClassVar[int] = 1
    bias_input: ClassVar[int | None] = 2
    channel_axis: ClassVar[int | None] = 0
    needs_symmetric_int16 = True

    def arrange(self, weights: Array) -> Array:
        """The weights in the layout that `multiply` takes. Constant ones are arranged once."""
        raise NotImplementedError

    def multiply(self, x: Array, weights: Array, window: Window) -> Array:
        """A new array of sums, with the batch first and the channels last."""
        raise NotImplementedError

    def hybrid_method(self, node: Node) -> HybridMethod:
        return HybridMethod.ASYMMETRIC

    def find_operands(self, node: Node) -> Operands:
        x, weights = node.inputs[self.data_input], node.inputs[self.weights_input]
        axis = self.weights_channel_axis(node.record, weights.ndim)
        assert axis is not None
        return Operands(x, weights, node.optional(self.bias_input), node.outputs[0], axis)

    def activation(self, node: Node) -> int:
        return int(node.options.get("fused_activation_function", Activation.NONE))

    def choose_weighted_sum(self, node: Node) -> WeightedSum:
        operands, activation = self.operands, self.activation(node)
        if operands.x.type not in FLOATS:
            return IntegerWeightedSum(node, operands, activation)
        require_type(operands.weights, "the weights", *REAL_WEIGHTS, *SIGNED_WEIGHTS, T.UINT8)
        if operands.weights.type in REAL_WEIGHTS:
            return FloatWeightedSum(operands, activation)
        is_own = node.profile.hybrid_as_in_xnnpack
        method = HybridMethod.XNNPACK if is_own else self.hybrid_method(node)
        return HybridWeightedSum(operands, activation, method)

    def prepare_weighted_sum(self, node: Node) -> None:
        self.operands = self.find_operands(node)
        if bias := self.operands.bias:
            count = self.operands.channels
            require(bias.size == count, f"the bias has {bias.size} values for {count} channels")
        self.weighted_sum = self.choose_weighted_sum(node)
        self._arranged: Array | None = None

    def prepare_parts(self, node: Node, batch: int) -> None:
        self.plan_parts(node, batch, 4 * self.operands.weights.size)
        if isinstance(self.weighted_sum, IntegerWeightedSum) and not self.is_one_part:
            rows = self.output_rows() if self.window else 1
            row_size = self.operands.output.size // max(batch * rows, 1)
            common = math.gcd(self.entries_in_part, batch) * math.gcd(self.rows_in_part, rows)
            self.weighted_sum.output_multiple = common * row_size

    def arranged_weights(self) -> Array:
        """Made at the first Eval and not in Prepare, so that a compiled node never pays for it."""
        if self._arranged is None or not self.operands.weights.is_constant:
            self._arranged = self.arrange(self.weighted_sum.weights())
        return self._arranged

    def batched_input(self) -> Array:
        """The input, with the entries that can be computed apart along its first axis."""
        return self.operands.x.data

    def eval(self, node: Node) -> None:
        output = node.outputs[0].data
        if self.is_one_part:
            weights = self.arranged_weights()
            self.weighted_sum(
                self.batched_input(), lambda x: self.multiply(x, weights, self.window), output
            )
        elif output.size:
            self._eval_parts(self.batched_input(), output)

    def _eval_parts(self, x: Array, output: Array) -> None:
        weights, extremes = self.arranged_weights(), None
        if not self.window:
            output = output.reshape(len(x), -1)
        if self.cuts_entries and isinstance(self.weighted_sum, HybridWeightedSum):
            entries = x.reshape(len(x), -1)
            extremes = np.stack([entries.min(axis=1), entries.max(axis=1)], axis=1)
        for part in self.parts():
            multiply = partial(self.multiply, weights=weights, window=part.window)
            of_entry = None if extremes is None else extremes[part.source[0]]
            self.weighted_sum(x[part.source], multiply, output[part.target], of_entry)

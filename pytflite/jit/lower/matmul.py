"""BATCH_MATMUL. A constant matrix makes it a dense layer; any other is a product at run time."""

from pytflite.arrays import Array
from pytflite.jit.lower.dispatch import lower
from pytflite.jit.lower.linear import linear
from pytflite.jit.lower.linear_map import LinearMap
from pytflite.jit.lower.run_time_product import run_time_product, swapped
from pytflite.jit.plan.builder import Builder
from pytflite.jit.plan.lazy_array import LazyArray
from pytflite.kernels.linear.batch_matmul import BatchMatmul
from pytflite.runtime.node import Node


@lower.register
def _(kernel: BatchMatmul, node: Node, builder: Builder) -> None:
    (left, right), (output,), weighted_sum = node.inputs, node.outputs, kernel.weighted_sum
    x = swapped(builder, builder[left]) if kernel.adj_x else builder[left]
    if right.is_constant and right.size == right.shape[-2] * right.shape[-1]:

        def arrange(weights: Array) -> LinearMap:
            matrix = weights.reshape(right.shape[-2:])
            return LinearMap((matrix if kernel.adj_y else matrix.T)[:, None, None])

        builder[output] = linear(builder, weighted_sum, x, arrange)
        return
    y, shape = builder[right], output.shape
    if y.regrouped and y.regrouped.shape[-2:] == y.shape[-2:] and x.shape[:-2] == y.shape[:-2]:
        # The stack takes the view's axes, as where heads of attention share their keys.
        stack, y = y.regrouped.shape[:-2], LazyArray.at(y.regrouped)
        x, shape = builder.reshape(x, (*stack, *x.shape[-2:])), (*stack, *shape[-2:])
    builder[output] = run_time_product(
        builder, weighted_sum, x, y, shape, transposes_y=kernel.adj_y
    )

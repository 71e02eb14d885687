"""BATCH_MATMUL. A constant matrix makes it a dense layer; any other is packed on each invoke."""

from pytflite.arrays import Array, Shape
from pytflite.jit.codegen.epilogue import Epilogue, formula
from pytflite.jit.codegen.ir import I16
from pytflite.jit.codegen.routine import Launch, tiles
from pytflite.jit.codegen.routines.product import choose_tile, product
from pytflite.jit.codegen.vector import basic
from pytflite.jit.lower.dispatch import lower, only_if
from pytflite.jit.lower.layouts import stage
from pytflite.jit.lower.linear import linear
from pytflite.jit.lower.linear_map import Geometry
from pytflite.jit.lower.requantize import requantize
from pytflite.jit.native.targets import FLOAT_DOT, Dot
from pytflite.jit.plan.builder import Item, Program
from pytflite.jit.plan.views import View
from pytflite.kernels.linear.batch_matmul import BatchMatmul
from pytflite.kernels.linear.weighted_sums import FloatWeightedSum, IntegerWeightedSum
from pytflite.runtime.node import Node


@lower.register
def _(kernel: BatchMatmul, node: Node, program: Program) -> None:
    (left, right), (output,), weighted_sum = node.inputs, node.outputs, kernel.weighted_sum
    x = _swapped(program, program[left]) if kernel.adj_x else program[left]
    if right.is_constant and right.size == right.shape[-2] * right.shape[-1]:

        def arrange(weights: Array) -> Geometry:
            matrix = weights.reshape(right.shape[-2:])
            return Geometry((matrix if kernel.adj_y else matrix.T)[:, None, None])

        program[output] = linear(program, weighted_sum, x, arrange)
        return
    y = _swapped(program, program[right]) if kernel.adj_y else program[right]
    if type(weighted_sum) is FloatWeightedSum:
        sums = _multiply(program, program.view(x), y, output.shape, FLOAT_DOT)
        program[output] = program.apply(
            formula(basic.clamp, weighted_sum.low, weighted_sum.high), sums
        )
        return
    only_if(isinstance(weighted_sum, IntegerWeightedSum) and weighted_sum.largest_sum < 2**31)
    assert isinstance(weighted_sum, IntegerWeightedSum)
    zero_points = weighted_sum.input_zero_point, weighted_sum.weight_zero_point
    only_if(x.dtype.itemsize == 1 or not any(zero_points))
    x, y = (
        program.apply(formula(basic.offset, I16, -zero_point), item, dtype=I16)
        for item, zero_point in zip((x, y), zero_points, strict=True)
    )
    rows = stage(program, x, I16, private=True)
    sums = _multiply(program, rows, y, output.shape, program.target.word_dot)
    program[output] = requantize(program, sums, weighted_sum.requantize, output.dtype)


def _swapped(program: Program, item: Item) -> Item:
    rank = len(item.shape)
    return Item.at(program.view(item).transpose(*range(rank - 2), rank - 1, rank - 2))


def _multiply(program: Program, x: View, y: Item, shape: Shape, dot: Dot) -> Item:
    """The stack of matrices plays the part of a convolution's groups."""
    target, (*stack, rows, columns), depth = program.target, shape, x.shape[-1]
    tile = choose_tile(target, dot, rows, columns)
    packed = _pack(program, y, dot, tile.vectors * target.lanes)
    weights = packed.broadcast_to((*stack, *packed.shape[-4:]))
    rows_first = len(stack), *range(len(stack)), len(stack) + 1
    x = x.broadcast_to((*stack, rows, depth)).transpose(*rows_first)
    patches = x.restride((*x.shape[:-1], 1, 1, depth), (*x.strides[:-1], 0, 0, x.strides[-1]))

    def finish(epilogue: Epilogue[View]) -> list[Launch]:
        by_row = epilogue.map(lambda view: view.transpose(*rows_first))
        return [product(target, dot, tile, patches, weights, by_row)]

    return program.produce(shape, dot.total, finish)


def _pack(program: Program, y: Item, dot: Dot, width: int) -> View:
    """[..., depth, columns] to what `pack_weights` makes of constants."""
    *stack, depth, columns = y.shape
    steps, blocks, rank = tiles(depth, dot.depth), tiles(columns, width), len(stack)
    widths = [*[(0, 0)] * rank, (0, -depth % dot.depth), (0, -columns % width)]
    padded = program.view(program.pad(y, widths, 0) if any(map(any, widths)) else y)
    source = padded.split(rank + 1, blocks).split(rank, steps)
    packed = View.empty((*stack, blocks, steps, width, dot.depth), dot.weight)
    program.copy(source, packed.transpose(*range(rank), rank + 1, rank + 3, rank, rank + 2))
    return packed.reshape((*stack, blocks, 1, steps, width * dot.depth))

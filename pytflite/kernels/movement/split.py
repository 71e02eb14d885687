"""Operators that cut a tensor into parts along one axis."""

from itertools import accumulate

from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import require, require_rank, require_same_type
from pytflite.kernels.base.integer_inputs import integers, one_integer
from pytflite.kernels.base.move import Copies, Move
from pytflite.kernels.base.shapes import resolve_axis, with_dim
from pytflite.runtime.declarations import MANY
from pytflite.runtime.node import Node
from pytflite.runtime.registry import register
from pytflite.runtime.tensor import Tensor


def resolve_sizes(sizes: list[int], total: int) -> list[int]:
    """The parts' sizes, with a -1 replaced by what the others leave."""
    require(sizes.count(-1) <= 1, f"the sizes {sizes} have more than one -1")
    require(min(sizes) >= -1, f"the sizes {sizes} have a negative number other than -1")
    rest = total - sum(size for size in sizes if size != -1)
    fits = rest >= 0 if -1 in sizes else rest == 0
    require(fits, f"the sizes {sizes} do not add up to the axis's length, {total}")
    return [rest if size == -1 else size for size in sizes]


class Splitting(Move):
    """A subclass works out the axis and the parts' sizes, and gives them to `cut`."""

    outputs = (1, MANY)

    def cut(self, node: Node, x: Tensor, axis: int, sizes: list[int]) -> None:
        require_same_type(x, *node.outputs)
        starts = accumulate(sizes, initial=0)
        leading = (slice(None),) * axis
        self.parts = [
            (*leading, slice(start, start + size))
            for start, size in zip(starts, sizes, strict=False)
        ]
        for output, size in zip(node.outputs, sizes, strict=True):
            output.resize(with_dim(x.shape, axis, size))

    def copies(self, node: Node) -> Copies:
        x = node.inputs[self.data_input].data
        for output, part in zip(node.outputs, self.parts, strict=True):
            yield output.data, x[part]


@register("SPLIT_V", max_version=3)
class SplitV(Splitting):
    inputs = 3
    types = (T.FLOAT32, T.UINT8, T.INT8, T.INT16, T.INT32, T.INT64)
    options = "SplitVOptions"
    shape_inputs = (1, 2)

    def prepare(self, node: Node) -> None:
        x, sizes, axis_tensor = node.inputs
        require_rank(sizes, "the sizes", 1)
        count = len(node.outputs)
        require(sizes.size == count, f"there are {sizes.size} sizes for {count} outputs")
        axis = resolve_axis(one_integer(axis_tensor, "the axis"), x.ndim)
        self.cut(node, x, axis, resolve_sizes(integers(sizes, "the sizes"), x.shape[axis]))


@register("SPLIT", max_version=5)
class Split(Splitting):
    inputs = 2
    data_input = 1
    options = "SplitOptions"
    shape_inputs = (0,)
    same_scale_inputs = (1,)

    def prepare(self, node: Node) -> None:
        axis_tensor, x = node.inputs
        axis = resolve_axis(one_integer(axis_tensor, "the axis"), x.ndim)
        length, count = x.shape[axis], len(node.outputs)
        require(
            length % count == 0, f"a length of {length} does not split into {count} equal parts"
        )
        self.cut(node, x, axis, [length // count] * count)

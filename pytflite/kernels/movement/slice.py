"""Operators whose output is one strided view of their input."""

from collections.abc import Iterator

import numpy as np

from pytflite.arrays import Shape
from pytflite.format.options import Options
from pytflite.kernels.base.checks import require, require_same_type
from pytflite.kernels.base.integer_inputs import require_vector, vector
from pytflite.kernels.base.move import Copies, Move, Subscript, counted_slice, view
from pytflite.kernels.base.shapes import resolve_axis
from pytflite.kernels.base.tensor_types import INDICES
from pytflite.runtime.node import Node
from pytflite.runtime.registry import register
from pytflite.runtime.tensor import Tensor


class Slicing(Move):
    """A subclass gives the subscripts that pick the output from the input."""

    def subscripts(self, node: Node) -> Iterator[Subscript]:
        """One for each position in a NumPy index: a slice, an integer, or None for a new axis."""
        raise NotImplementedError

    def prepare(self, node: Node) -> None:
        x, (output,) = node.inputs[0], node.outputs
        require_same_type(x, output)
        self.index = tuple(self.subscripts(node))
        output.resize(view(np.broadcast_to(False, x.shape), *self.index).shape)

    def copies(self, node: Node) -> Copies:
        yield node.outputs[0].data, view(node.inputs[0].data, *self.index)


def slice_out_of_range(begin: object, size: object, axis: int, length: int) -> str:
    return (
        f"the begin {begin} and size {size} are out of range "
        f"for axis {axis}, whose length is {length}"
    )


@register("SLICE", max_version=8)
class Slice(Slicing):
    """If every size is stated, the begin may come at run time and the node is still static."""

    inputs = 3
    options = "SliceOptions"
    shape_inputs = (1, 2)

    def inputs_that_decide_shapes(self, node: Node) -> list[Tensor]:
        return node.inputs[2:] if self._slides(node) else node.inputs[1:]

    def prepare(self, node: Node) -> None:
        self.is_copy = not self._slides(node)
        if self.is_copy:
            super().prepare(node)
            return
        (x, begins, sizes), (output,) = node.inputs, node.outputs
        require_same_type(x, output)
        require_vector(begins, "the begin", x.ndim)
        output.resize(vector(sizes, "the size", x.ndim))

    def eval(self, node: Node) -> None:
        if not self.is_copy:
            self.index = tuple(self.subscripts(node))
        super().eval(node)

    @staticmethod
    def _slides(node: Node) -> bool:
        _, begins, sizes = node.inputs
        is_known = sizes.is_constant and sizes.type in INDICES
        return not begins.is_constant and is_known and bool((sizes.data >= 0).all())

    def subscripts(self, node: Node) -> Iterator[Subscript]:
        x = node.inputs[0]
        begins = vector(node.inputs[1], "the begin", x.ndim)
        sizes = vector(node.inputs[2], "the size", x.ndim)
        for axis, (begin, size, length) in enumerate(zip(begins, sizes, x.shape, strict=True)):
            end = length if size == -1 else begin + size
            require(0 <= begin <= end <= length, slice_out_of_range(begin, size, axis, length))
            yield slice(begin, end)


def _has(mask: int, position: int) -> bool:
    return bool(mask >> position & 1)


def _axes_taken(options: Options, count: int, shape: Shape) -> list[int]:
    """How many of the input's axes each entry of a strided slice stands for."""
    ellipses = [i for i in range(count) if _has(options.ellipsis_mask, i)]
    require(len(ellipses) <= 1, "the slice has more than one ellipsis")
    taken = [int(i not in ellipses and not _has(options.new_axis_mask, i)) for i in range(count)]
    spare = len(shape) - sum(taken)
    require(spare >= 0, f"the slice names {sum(taken)} axes, and the input has {len(shape)}")
    return [spare if i in ellipses else axes for i, axes in enumerate(taken)]


@register("STRIDED_SLICE", max_version=8)
class StridedSlice(Slicing):
    inputs = 4
    options = "StridedSliceOptions"
    shape_inputs = (1, 2, 3)

    def subscripts(self, node: Node) -> Iterator[Subscript]:
        options, shape = node.options, node.inputs[0].shape
        begins = vector(node.inputs[1], "the begin")
        count = len(begins)
        require(count < 32, f"the slice has {count} entries, and its masks have room for 31")
        ends = vector(node.inputs[2], "the end", count)
        strides = vector(node.inputs[3], "the strides", count)
        axis = 0
        for i, taken in enumerate(_axes_taken(options, count, shape)):
            if _has(options.ellipsis_mask, i):
                yield from [slice(None)] * taken
            elif _has(options.new_axis_mask, i):
                yield None
            else:
                yield self._along_axis(options, i, shape[axis], begins[i], ends[i], strides[i])
            axis += taken

    @staticmethod
    def _along_axis(
        options: Options, i: int, length: int, begin: int, end: int, stride: int
    ) -> Subscript:
        require(stride != 0, "a stride must not be 0")
        first = None if _has(options.begin_mask, i) else begin
        last = None if _has(options.end_mask, i) else end
        start, stop, _ = slice(first, last, stride).indices(length)
        if _has(options.shrink_axis_mask, i):
            require(
                0 <= start < length,
                f"the index {begin} is out of range for an axis whose length is {length}",
            )
            return start
        if options.offset and last is not None:  # the end counts from the start
            stop = min(max(start + end, -1), length)
        return counted_slice(start, len(range(start, stop, stride)), stride)


@register("REVERSE_V2", max_version=4)
class Reverse(Slicing):
    inputs = 2
    options = "ReverseV2Options"
    shape_inputs = (1,)

    def subscripts(self, node: Node) -> Iterator[Subscript]:
        rank, named = node.inputs[0].ndim, vector(node.inputs[1], "the axes")
        axes = {resolve_axis(axis, rank) for axis in named}
        require(len(axes) == len(named), f"the axes {named} name an axis twice")
        return (slice(None, None, -1 if axis in axes else 1) for axis in range(rank))

"""Operators that give the same elements another shape."""

import math

from pytflite.arrays import Shape
from pytflite.errors import OperatorError
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import require, require_same_type
from pytflite.kernels.base.integer_inputs import integers, one_integer
from pytflite.kernels.base.move import Copies, Move
from pytflite.kernels.base.shapes import resolve_axis
from pytflite.runtime.node import Node
from pytflite.runtime.registry import register


def _fitted(shape: list[int], x: Shape) -> Shape | None:
    """`shape` with its -1 worked out, or None if it cannot hold the elements of `x`."""
    if -1 in shape:
        # If both shapes are empty, the sizes other than 0 decide what the -1 stands for.
        ignored = (-1, 0) if 0 in shape else (-1,)
        total, known = (math.prod(d for d in dims if d not in ignored) for dims in (x, shape))
        shape = [total // known if size == -1 else size for size in shape]
    return tuple(shape) if math.prod(shape) == math.prod(x) else None


class Reshaping(Move):
    """A subclass gives the new shape. The elements keep their order."""

    def output_shape(self, node: Node) -> Shape:
        raise NotImplementedError

    def prepare(self, node: Node) -> None:
        require_same_type(node.inputs[0], node.outputs[0])
        node.outputs[0].resize(self.output_shape(node))

    def copies(self, node: Node) -> Copies:
        yield node.outputs[0].data.reshape(-1), node.inputs[0].data.reshape(-1)


@register("RESHAPE")
class Reshape(Reshaping):
    inputs = (1, 2)
    options = "ReshapeOptions"
    shape_inputs = (1,)

    def output_shape(self, node: Node) -> Shape:
        x = node.inputs[0]
        shape, constant = self._requested(node)
        require(shape.count(-1) <= 1, f"the shape {shape} has more than one -1")
        lowest = min(shape, default=0)
        require(lowest >= -1, f"the shape {shape} has a negative number other than -1")
        if (fitted := _fitted(shape, x.shape)) is not None:
            return fitted
        fault = f"the shape {shape} does not fit the {x.size} elements of {list(x.shape)}"
        if constant and _fitted(shape, x.record.shape) is not None:
            fault += (
                f": {constant} pins it to what the input was before it was resized, "
                f"{list(x.record.shape)}. Convert the model with that dimension left dynamic"
            )
        raise OperatorError(fault)

    def _requested(self, node: Node) -> tuple[list[int], str | None]:
        """The shape, and the constant that holds it, if one does."""
        tensor = node.optional(1)
        # Old converters wrote a second input of another rank or type, which is passed over.
        if tensor and tensor.ndim == 1 and tensor.type is T.INT32:
            constant = f"the constant {tensor}" if tensor.is_constant else None
            return integers(tensor, "the shape"), constant
        shape = list(node.options.new_shape)
        # They also wrote a scalar's shape as [0].
        return [] if shape == [0] else shape, "the option new_shape"


@register("SQUEEZE", max_version=2)
class Squeeze(Reshaping):
    options = "SqueezeOptions"

    def output_shape(self, node: Node) -> Shape:
        shape = node.inputs[0].shape
        axes = {resolve_axis(axis, len(shape)) for axis in node.options.squeeze_dims}
        if not axes:
            return tuple(size for size in shape if size != 1)
        for axis in axes:
            require(shape[axis] == 1, f"axis {axis} has the length {shape[axis]}, not 1")
        return tuple(size for axis, size in enumerate(shape) if axis not in axes)


@register("EXPAND_DIMS")
class ExpandDims(Reshaping):
    inputs = 2
    options = "ExpandDimsOptions"
    shape_inputs = (1,)

    def output_shape(self, node: Node) -> Shape:
        x, axis_tensor = node.inputs
        axis = resolve_axis(one_integer(axis_tensor, "the axis"), x.ndim + 1)
        return (*x.shape[:axis], 1, *x.shape[axis:])

"""Writing into a tensor at indices that are data."""

import math

import numpy as np

from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import (
    require,
    require_rank,
    require_same_type,
    require_single,
    require_type,
)
from pytflite.kernels.base.index_checks import flat_positions
from pytflite.kernels.base.integer_inputs import one_integer, vector
from pytflite.kernels.base.move import counted_slice, view
from pytflite.kernels.base.shapes import resolve_axis
from pytflite.kernels.base.tensor_types import INDICES, QUANTIZED
from pytflite.runtime.node import Kernel, Node
from pytflite.runtime.registry import register


@register("SCATTER_ND")
class ScatterNd(Kernel):
    """Updates that fall on the same place are added."""

    inputs = 3
    types = (T.FLOAT32, T.INT8, T.UINT8, *INDICES, T.BOOL)
    data_input = 1
    options = "ScatterNdOptions"
    shape_inputs = (2,)

    def prepare(self, node: Node) -> None:
        (indices, updates, shape_tensor), (output,) = node.inputs, node.outputs
        require_same_type(updates, output)
        require_type(indices, "the indices", *INDICES)
        require(indices.ndim, "the indices must not be a scalar")
        shape, depth = vector(shape_tensor, "the shape"), indices.shape[-1]
        require(depth <= len(shape), f"an index has {depth} coordinates, for the shape {shape}")
        fitting = [*indices.shape[:-1], *shape[depth:]]
        require(
            list(updates.shape) == fitting,
            f"the updates must have the shape {fitting}, not {list(updates.shape)}",
        )
        output.resize(shape)

    def eval(self, node: Node) -> None:
        (indices, updates, _), output = (t.data for t in node.inputs), node.outputs[0].data
        indexed, rest = output.shape[: indices.shape[-1]], output.shape[indices.shape[-1] :]
        positions = flat_positions(indices, indexed).ravel()
        output[...] = 0
        rows = output.reshape(math.prod(indexed), *rest)
        np.add.at(rows, positions, updates.reshape(positions.size, *rest))


@register("SPARSE_TO_DENSE", max_version=3)
class SparseToDense(Kernel):
    """Of values that fall on the same place, the last one stays."""

    inputs = 4
    data_input = 2
    options = "SparseToDenseOptions"
    shape_inputs = (1,)
    same_scale_inputs = (2, 3)

    def prepare(self, node: Node) -> None:
        (indices, shape, values, default), (output,) = node.inputs, node.outputs
        require_same_type(values, default, output)
        require_type(indices, "the indices", *INDICES)
        require_rank(indices, "the indices", 0, 1, 2)
        require_rank(values, "the values", 0, 1)
        require_single(default, "the default")
        self.points = count, depth = indices.shape if indices.ndim == 2 else (indices.size, 1)
        require(
            values.shape in ((), (count,)), f"there are {values.size} values for {count} indices"
        )
        output.resize(vector(shape, "the shape", depth))

    def eval(self, node: Node) -> None:
        (indices, _, values, default), output = (t.data for t in node.inputs), node.outputs[0].data
        positions = flat_positions(indices.reshape(self.points), output.shape)
        output[...] = default.reshape(())
        output.put(positions, values)


@register("DYNAMIC_UPDATE_SLICE", max_version=6)
class DynamicUpdateSlice(Kernel):
    """The start is clamped so that the whole update fits."""

    inputs = 3
    options = "DynamicUpdateSliceOptions"
    same_scale_inputs = (0, 1)

    def prepare(self, node: Node) -> None:
        (x, update, start), (output,) = node.inputs, node.outputs
        require_same_type(x, update, output)
        require_type(start, "the start", *INDICES)
        require(
            start.shape == (x.ndim,),
            f"the start must have the shape [{x.ndim}], not {list(start.shape)}",
        )
        require(
            update.ndim == x.ndim and np.less_equal(update.shape, x.shape).all(),
            f"an update of the shape {list(update.shape)} does not fit in {list(x.shape)}",
        )
        output.resize(x.shape)

    def eval(self, node: Node) -> None:
        (x, update, start), output = (t.data for t in node.inputs), node.outputs[0].data
        first = start.clip(0, np.subtract(x.shape, update.shape))
        output[...] = x
        view(output, *map(counted_slice, first.tolist(), update.shape))[...] = update


@register("ONE_HOT")
class OneHot(Kernel):
    """An index out of range turns nothing on."""

    inputs = 4
    types = (T.FLOAT32, *QUANTIZED, *INDICES, T.BOOL)
    data_input = 2
    options = "OneHotOptions"
    shape_inputs = (1,)
    same_scale_inputs = (2, 3)

    def prepare(self, node: Node) -> None:
        (indices, depth, on, off), (output,) = node.inputs, node.outputs
        require_same_type(on, off, output)
        require_type(indices, "the indices", *INDICES)
        require_single(on, "the on value")
        require_single(off, "the off value")
        self.axis = axis = resolve_axis(node.options.axis, indices.ndim + 1)
        count = one_integer(depth, "the depth")
        require(count >= 0, f"the depth must not be negative, and is {count}")
        output.resize((*indices.shape[:axis], count, *indices.shape[axis:]))

    def eval(self, node: Node) -> None:
        indices, _, on, off = (t.data for t in node.inputs)
        output = np.moveaxis(node.outputs[0].data, self.axis, -1)
        is_on = indices[..., None] == np.arange(output.shape[-1])
        output[...] = np.where(is_on, on.reshape(()), off.reshape(()))

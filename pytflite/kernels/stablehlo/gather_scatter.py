"""StableHLO's gather and scatter, which read or write a window of the operand at each index."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pytflite.arrays import Array, Shape
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import require, require_same_type, require_type
from pytflite.kernels.base.tensor_types import INDICES, QUANTIZED
from pytflite.kernels.movement.dilate import per_axis
from pytflite.kernels.stablehlo.reducer import combining_function, returns_second_input
from pytflite.runtime.node import Kernel, Node
from pytflite.runtime.registry import register
from pytflite.runtime.tensor import MAX_RANK, Tensor

_WIDE_UNSIGNED = (T.UINT16, T.UINT32, T.UINT64)


def _require_axes(role: str, axes: Sequence[int], rank: int) -> None:
    require(
        len(set(axes)) == len(axes) and all(0 <= axis < rank for axis in axes),
        f"{role} {list(axes)} must be distinct, and lie in [0, {rank})",
    )


@dataclass(frozen=True)
class Windows:
    """How a tensor of windows, a gather's result or a scatter's updates, maps to the operand."""

    vector_axis: int  # of the indices; one past their last if each index is a single number
    indexed_axes: Sequence[int]  # of the operand, for each number in an index
    window_axes: dict[int, int]  # from the operand's axes to the windows' tensor's
    batch: Shape  # the other dimensions of the windows' tensor: one window for each index

    @classmethod
    def of(
        cls,
        operand: Tensor,
        indices: Tensor,
        vector_axis: int,
        indexed_axes: Sequence[int],
        dropped_axes: Sequence[int],
        window_axes: Sequence[int],
    ) -> "Windows":
        require_type(indices, "the indices", *INDICES)
        require(
            0 <= vector_axis <= indices.ndim,
            f"index_vector_dim {vector_axis} is out of range for indices of rank {indices.ndim}",
        )
        batch = (*indices.shape[:vector_axis], *indices.shape[vector_axis + 1 :])
        rank = len(batch) + len(window_axes)
        require(rank <= MAX_RANK, f"the windows would have rank {rank}")
        per_axis("the indexed axes", indexed_axes, (*indices.shape, 1)[vector_axis])
        _require_axes("the indexed axes", indexed_axes, operand.ndim)
        _require_axes("the axes that windows lack", dropped_axes, operand.ndim)
        _require_axes("the window axes", window_axes, rank)
        kept = [axis for axis in range(operand.ndim) if axis not in dropped_axes]
        per_axis("the window axes", window_axes, len(kept))
        require(sorted(window_axes) == list(window_axes), "the window axes must be in rising order")
        return cls(vector_axis, indexed_axes, dict(zip(kept, window_axes, strict=True)), batch)

    @property
    def rank(self) -> int:
        return len(self.batch) + len(self.window_axes)

    def shape(self, sizes: Sequence[int]) -> Shape:
        """Of the windows' tensor, given a window's size along each axis of the operand."""
        shape = list(self.batch)
        for axis, position in self.window_axes.items():
            shape.insert(position, sizes[axis])
        return tuple(shape)

    def coordinates(self, indices: Array, sizes: Sequence[int]) -> Iterator[tuple[Array, Array]]:
        """Where windows start along each axis of the operand, and the offsets within them.

        Both broadcast to the windows' tensor.
        """
        vectors = indices[..., None] if self.vector_axis == indices.ndim else indices
        numbers = np.moveaxis(vectors, self.vector_axis, 0).astype(np.int64)
        starts = dict(zip(self.indexed_axes, numbers, strict=True))
        for axis, size in enumerate(sizes):
            start = starts.get(axis, np.zeros(self.batch, np.int64))
            trailing = self.rank - 1 - self.window_axes.get(axis, self.rank - 1)
            offsets = np.arange(size).reshape(-1, *[1] * trailing) if size > 1 else np.array(0)
            yield np.expand_dims(start, tuple(self.window_axes.values())), offsets


@register("STABLEHLO_GATHER")
class StablehloGather(Kernel):
    """An index is clamped so that the whole window fits."""

    inputs = 2
    options = "StablehloGatherOptions"

    def prepare(self, node: Node) -> None:
        (x, indices), (output,), options = node.inputs, node.outputs, node.options
        require_same_type(x, output)
        self.windows = Windows.of(
            x,
            indices,
            options.index_vector_dim,
            options.start_index_map,
            options.collapsed_slice_dims,
            options.offset_dims,
        )
        self.sizes = per_axis("slice_sizes", options.slice_sizes, x.ndim, least=0)
        require(
            np.less_equal(self.sizes, x.shape).all(),
            f"slice_sizes {list(self.sizes)} do not fit in {list(x.shape)}",
        )
        for axis in options.collapsed_slice_dims:
            require(self.sizes[axis] == 1, f"axis {axis} is collapsed, so its slice size must be 1")
        output.resize(self.windows.shape(self.sizes))

    def eval(self, node: Node) -> None:
        (x, indices), output = (t.data for t in node.inputs), node.outputs[0].data
        if not output.size:
            return
        axes = zip(self.windows.coordinates(indices, self.sizes), x.shape, self.sizes, strict=True)
        output[...] = x[
            tuple(start.clip(0, length - size) + within for (start, within), length, size in axes)
        ]


@register("STABLEHLO_SCATTER")
class StablehloScatter(Kernel):
    """An element of an update that falls outside the operand is ignored."""

    inputs = 3
    types = (T.FLOAT16, T.FLOAT32, T.FLOAT64, *QUANTIZED, *INDICES, *_WIDE_UNSIGNED, T.BOOL)
    options = "StablehloScatterOptions"

    def prepare(self, node: Node) -> None:
        (x, indices, updates), (output,), options = node.inputs, node.outputs, node.options
        require_same_type(x, updates, output)
        body = node.context.subgraph(options.update_computation_subgraph_index)
        self.combine = None if returns_second_input(body) else combining_function(body)
        self.windows = windows = Windows.of(
            x,
            indices,
            options.index_vector_dim,
            options.scatter_dims_to_operand_dims,
            options.inserted_window_dims,
            options.update_window_dims,
        )
        fault = f"updates of the shape {list(updates.shape)} do not match the indices"
        require(updates.ndim == windows.rank, fault)
        lengths = {axis: updates.shape[position] for axis, position in windows.window_axes.items()}
        self.sizes = [lengths.get(axis, 1) for axis in range(x.ndim)]
        require(updates.shape == windows.shape(self.sizes), fault)
        output.resize(x.shape)

    def eval(self, node: Node) -> None:
        (x, indices, updates), output = (t.data for t in node.inputs), node.outputs[0].data
        output[...] = x
        positions, is_inside = np.zeros(updates.shape, np.int64), np.ones(updates.shape, bool)
        axes = zip(self.windows.coordinates(indices, self.sizes), x.shape, strict=True)
        for (start, within), length in axes:
            coordinate = start + within
            is_inside &= (coordinate >= 0) & (coordinate < length)
            positions *= length
            positions += coordinate
        if self.combine is None:
            output.reshape(-1)[positions[is_inside]] = updates[is_inside]
        else:
            self.combine.at(output.reshape(-1), positions[is_inside], updates[is_inside])

"""Where a sparse tensor's stored values belong.

Blocks split some axes in two. All the axes, in the traversal order, are the levels of a tree whose
leaves are the values. A dense level has every index under each node, and a compressed one lists
those that it has.
"""

import math

import numpy as np

from pytflite.arrays import Array, Shape
from pytflite.errors import ModelError
from pytflite.format.records import SparseDimension, Sparsity


def stored_count(sparsity: Sparsity, shape: Shape) -> int:
    """How many values the buffer must hold. This checks every index."""
    nodes = 1
    for level, (extent, _) in zip(sparsity.dimensions, _axes(sparsity, shape), strict=True):
        nodes = _count_children(level, nodes, extent)
    return nodes


def positions(sparsity: Sparsity, shape: Shape) -> Array:
    """Each stored value's place in the flattened dense tensor."""
    if stored_count(sparsity, shape) == 0:
        return np.empty(0, np.int64)
    places: Array = np.zeros(1, np.int64)
    for level, (extent, step) in zip(sparsity.dimensions, _axes(sparsity, shape), strict=True):
        if level.segments is None or level.indices is None:
            places = np.add.outer(places, np.arange(extent) * step).ravel()
        else:
            counts = np.diff(level.segments).astype(np.intp)
            places = places.repeat(counts) + level.indices.astype(np.int64) * step
    _require(np.diff(np.sort(places)).all(), "it lists an index twice")
    return places


def _axes(sparsity: Sparsity, shape: Shape) -> list[tuple[int, int]]:
    """For each level, how many indices it has, and how far apart they lie in the dense tensor."""
    order, block_map, rank = sparsity.traversal_order, sparsity.block_map, len(shape)
    count = rank + len(block_map)
    _require(
        len(order) == len(sparsity.dimensions) == count and set(order) == set(range(count)),
        f"its traversal order and its dimensions must each list {count} axes",
    )
    axes = [(shape[axis], math.prod(shape[axis + 1 :])) for axis in range(rank)]
    for block_axis, axis in enumerate(block_map, rank):
        _require(0 <= axis < rank, f"it has blocks along axis {axis}")
        size = sparsity.dimensions[order.index(block_axis)].dense_size
        extent, step = axes[axis]
        _require(size > 0 and extent % size == 0, f"blocks of {size} do not divide {extent}")
        axes[axis] = extent // size, step * size
        axes.append((size, step))
    return [axes[axis] for axis in order]


def _count_children(level: SparseDimension, nodes: int, extent: int) -> int:
    segments, indices = level.segments, level.indices
    if segments is None or indices is None:
        _require(level.dense_size == extent, f"an axis of {extent} has the size {level.dense_size}")
        return nodes * extent
    _require(segments.size == nodes + 1, f"it has {segments.size} segment bounds, not {nodes + 1}")
    _require(
        segments[0] == 0 and segments[-1] == indices.size and (segments[:-1] <= segments[1:]).all(),
        f"its segments must rise from 0 to {indices.size}",
    )
    _require(
        indices.size == 0 or 0 <= int(indices.min()) <= int(indices.max()) < extent,
        f"an index lies outside [0, {extent})",
    )
    return indices.size


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise ModelError(fault)

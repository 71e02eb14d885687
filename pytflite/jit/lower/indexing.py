"""Reads and writes at indices that are data."""

import math

import numpy as np

from pytflite.jit.codegen.formula import formula
from pytflite.jit.codegen.ir import I64, Value
from pytflite.jit.codegen.vector import basic
from pytflite.jit.lower.accumulate import accumulated
from pytflite.jit.lower.checks import checked_coordinates, checked_indices, checked_range
from pytflite.jit.lower.dispatch import lower, only_if
from pytflite.jit.lower.move import lower_move
from pytflite.jit.plan.builder import Builder
from pytflite.jit.plan.indexed import Displacement, ReadAt, WriteAt
from pytflite.jit.plan.lazy_array import LazyArray
from pytflite.jit.plan.program import Fault
from pytflite.jit.plan.views import View
from pytflite.kernels.indexing.gather import Gather, GatherNd
from pytflite.kernels.indexing.scatter import DynamicUpdateSlice, OneHot, ScatterNd
from pytflite.kernels.movement.slice import Slice, slice_out_of_range
from pytflite.runtime.node import Node


def take(builder: Builder, x: View, indices: View, axis: int = 0, batch_dims: int = 0) -> LazyArray:
    """As NumPy's take, for indices that were checked. The first `batch_dims` axes are shared."""
    own, after = indices.shape[batch_dims:], x.shape[axis + 1 :]
    shape = *x.shape[:axis], *own, *after
    source = x.restride(shape, (*x.strides[:axis], *[0] * len(own), *x.strides[axis + 1 :]))
    shared, others = indices.strides[:batch_dims], indices.strides[batch_dims:]
    spread = indices.restride(
        shape, (*shared, *[0] * (axis - batch_dims), *others, *[0] * len(after))
    )
    return builder.produce(shape, x.dtype, ReadAt(source, [Displacement(spread, x.strides[axis])]))


@lower.register
def _(kernel: Gather, node: Node, builder: Builder) -> None:
    x, indices = (builder[tensor] for tensor in node.inputs)
    checked = builder.view(checked_indices(builder, node, indices, x.shape[kernel.axis]))
    builder[node.outputs[0]] = take(
        builder, builder.view(x), checked, kernel.axis, kernel.batch_dims
    )


@lower.register
def _(kernel: GatherNd, node: Node, builder: Builder) -> None:
    (x, points), (output,) = (builder.view(builder[t]) for t in node.inputs), node.outputs
    *outer, depth = points.shape
    displacements = []
    for axis, view in enumerate(checked_coordinates(builder, node, points, x.shape[:depth])):
        spread = view.restride(output.shape, (*view.strides[:-1], *[0] * len(x.shape[depth:])))
        displacements.append(Displacement(spread, x.strides[axis]))
    source = x.restride(output.shape, (*[0] * len(outer), *x.strides[depth:]))
    builder[output] = builder.produce(output.shape, x.dtype, ReadAt(source, displacements))


@lower.register
def _(kernel: Slice, node: Node, builder: Builder) -> None:
    if kernel.is_copy:
        lower_move(kernel, node, builder)
        return
    (x, begins), (output,) = (builder.view(builder[t]) for t in node.inputs[:2]), node.outputs
    only_if(np.less_equal(output.shape, x.shape).all(), "it is larger than its input")
    displacements = []
    for axis, (size, length) in enumerate(zip(output.shape, x.shape, strict=True)):
        begin = LazyArray.at(_element(begins, axis))
        message = slice_out_of_range(Fault.VALUE, size, axis, length)
        checked = checked_range(builder, node, begin, length - size + 1, message)
        if size < length:
            displacements.append(Displacement(builder.view(checked), x.strides[axis]))
    operation = ReadAt(x.restride(output.shape, x.strides), displacements)
    builder[output] = builder.produce(output.shape, x.dtype, operation)


@lower.register
def _(kernel: DynamicUpdateSlice, node: Node, builder: Builder) -> None:
    x, update, start = (builder[tensor] for tensor in node.inputs)
    room = np.subtract(x.shape, update.shape)
    start = builder.apply(formula(_clamp_start), start, LazyArray.constant(room, I64), dtype=I64)
    starts, source, whole = builder.view(start), builder.view(update), View.empty(x.shape, x.dtype)
    builder.store(x, whole)  # planning drops this copy if nothing reads the original later
    displacements = [
        Displacement(_element(starts, axis), whole.strides[axis])
        for axis in np.flatnonzero(room).tolist()
    ]
    corner = whole.restride(update.shape, whole.strides)
    builder.perform(WriteAt(source, corner, displacements), whole)
    builder[node.outputs[0]] = LazyArray.at(whole)


@lower.register
def _(kernel: ScatterNd, node: Node, builder: Builder) -> None:
    points, updates, (output,) = builder[node.inputs[0]], builder[node.inputs[1]], node.outputs
    indexed, rows = output.shape[: points.shape[-1]], LazyArray.constant(0, I64)
    coordinates = checked_coordinates(builder, node, builder.view(points), indexed)
    for length, coordinate in zip(indexed, coordinates, strict=True):
        rows = builder.apply(formula(_next_axis, length), rows, LazyArray.at(coordinate))
    combine = basic.maximum if output.dtype == np.bool else basic.add
    builder[output] = LazyArray.at(
        accumulated(builder, combine, 0, math.prod(indexed), rows, updates)
    )


@lower.register
def _(kernel: OneHot, node: Node, builder: Builder) -> None:
    (output,), axis = node.outputs, kernel.axis
    indices, on, off = (builder[node.inputs[position]] for position in (0, 2, 3))
    indices = builder.reshape(indices, (*indices.shape[:axis], 1, *indices.shape[axis:]))
    places = np.arange(output.shape[axis]).reshape(-1, *[1] * (output.ndim - 1 - axis))
    operands = indices, LazyArray.constant(places, indices.dtype)
    on, off = (LazyArray.at(builder.view(value).restride((), ())) for value in (on, off))
    builder[output] = builder.apply(formula(_one_hot), *operands, on, off, dtype=on.dtype)


def _element(vector: View, position: int) -> View:
    return vector.slice(0, position, 1).restride((), ())


def _next_axis(row: Value, coordinate: Value, length: int) -> Value:
    return row * length + coordinate.astype(I64)


def _clamp_start(start: Value, room: Value) -> Value:
    return start.astype(I64).max(0).min(room)


def _one_hot(index: Value, place: Value, on: Value, off: Value) -> Value:
    return place.compare("eq", index.astype(place.dtype)).where(on, off)

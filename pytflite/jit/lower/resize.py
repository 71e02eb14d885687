"""Resizing: an elementwise step that reads the image, as a table, at offsets that Prepare fixed."""

from collections.abc import Callable

import numpy as np

from pytflite.arrays import Array
from pytflite.jit.codegen.formula import formula
from pytflite.jit.codegen.ir import F32, F64, I32, I64, U8, Index, Pointer, Value
from pytflite.jit.lower.dispatch import lower
from pytflite.jit.plan.builder import Builder
from pytflite.jit.plan.lazy_array import LazyArray
from pytflite.jit.plan.views import View
from pytflite.kernels.movement.resize import ResizeBilinear, ResizeNearest
from pytflite.numerics.rescale import Rounding
from pytflite.runtime.node import Node


@lower.register
def _(kernel: ResizeNearest, node: Node, builder: Builder) -> None:
    _resize(node, builder, _pixel, (), [kernel.rows], [kernel.columns])


@lower.register
def _(kernel: ResizeBilinear, node: Node, builder: Builder) -> None:
    (*rows, down), (*columns, across) = kernel.rows, kernel.columns
    weights = LazyArray.constant(down.reshape(-1, 1, 1)), LazyArray.constant(across.reshape(-1, 1))
    ties_go_up = kernel.rounding is not Rounding.DOUBLE
    _resize(
        node,
        builder,
        _blend,
        (kernel.fraction_bits, ties_go_up, kernel.weights_first, kernel.is_fused),
        rows,
        columns,
        *weights,
    )


def _resize(
    node: Node,
    builder: Builder,
    function: Callable[..., Value],
    constants: tuple[int, ...],
    rows: list[Array],
    columns: list[Array],
    *weights: LazyArray,
) -> None:
    image, (output,) = builder.dense(builder[node.inputs[0]]), node.outputs
    (images, *_, channels), (per_image, per_row, per_pixel, _) = image.shape, image.strides
    starts = np.arange(images).reshape(-1, 1) * per_image
    offsets = [(starts + indices * per_row)[..., None, None] for indices in rows]
    offsets += [(indices * per_pixel)[:, None] for indices in columns]
    operands = [
        LazyArray.at(View.constant(o.astype(I32)).broadcast_to(output.shape)) for o in offsets
    ]
    step, table = formula(function, channels > 1, *constants), image.restride([channels], [1])
    builder[output] = builder.apply(step, *operands, *weights, table=table, dtype=image.dtype)


def _pixel(row: Value, column: Value, image: Pointer, lanes_are_channels: bool) -> Value:
    if lanes_are_channels:
        return image.load(Index.of(row.part(0, 1)) + Index.of(column.part(0, 1)), row.lanes)
    return image.gather(row + column)


def _blend(
    top: Value,
    bottom: Value,
    left: Value,
    right: Value,
    down: Value,
    across: Value,
    image: Pointer,
    lanes_are_channels: bool,
    fraction_bits: int,
    ties_go_up: bool,
    weights_first: bool,
    is_fused: bool,
) -> Value:
    corners = [
        _pixel(y, x, image, lanes_are_channels) for x in (left, right) for y in (top, bottom)
    ]
    one = 1 << fraction_bits
    weights = [(y, x) for x in (one - across, across) for y in (one - down, down)]
    if weights_first:
        wide, total = F64 if is_fused else F32, down.like(0)
        for corner in 2, 0, 1, 3:
            y, x = weights[corner]
            share = corners[corner].astype(wide) * (y * x).astype(wide)
            total = (share + total.astype(wide)).astype(F32)
        return (total + 0.5).astype(I32)
    if image.dtype == U8 and not fraction_bits:  # the order of operations decides its ties
        first, *others = (v.astype(F32) * y * x for v, (y, x) in zip(corners, weights, strict=True))
        return (sum(others, first) + 0.5).astype(I32)
    dtype = down.dtype if image.dtype.itemsize != 2 else I64
    terms = (
        v.astype(dtype) * (y * x).astype(dtype) for v, (y, x) in zip(corners, weights, strict=True)
    )
    total = sum(terms, start=next(terms))
    if dtype == F32:
        return total
    if not ties_go_up:  # but away from zero
        total += total >> (8 * dtype.itemsize - 1)
    return (total + one * one // 2) >> (2 * fraction_bits)

"""Data movement. Most of it costs nothing: a view, or a store in the producer's epilogue."""

from bisect import bisect_right
from collections.abc import Iterable

import numpy as np

from pytflite.arrays import Array, Shape
from pytflite.jit.lower.dispatch import lower, only_if, takes_complex
from pytflite.jit.lower.tables import look_up
from pytflite.jit.plan.builder import Builder
from pytflite.jit.plan.lazy_array import LazyArray
from pytflite.jit.plan.views import View, memory_type
from pytflite.kernels.base.move import Move
from pytflite.kernels.movement.concatenate import Concatenation
from pytflite.kernels.movement.pad import Pad
from pytflite.runtime.node import Node
from pytflite.runtime.tensor import Tensor

_NOT_STRIDED = "it is not a set of strided copies of one type"


class _Owners:
    """Finds the tensor that an array is a view of, among thousands if need be."""

    def __init__(self, tensors: Iterable[Tensor]) -> None:
        self._tensors = sorted(tensors, key=lambda t: (t.data.ctypes.data, t.nbytes))
        self._starts = [tensor.data.ctypes.data for tensor in self._tensors]

    def of(self, array: Array) -> Tensor | None:
        low, high = np.lib.array_utils.byte_bounds(array)
        at = bisect_right(self._starts, low) - 1
        is_inside = at >= 0 and high <= self._starts[at] + self._tensors[at].nbytes
        return self._tensors[at] if is_inside else None


@lower.register
@takes_complex
def lower_move(kernel: Move, node: Node, builder: Builder) -> None:
    only_if(kernel.is_copy, "it does more than copy elements")
    copies: dict[Tensor | None, list[tuple[Array, Array]]] = {}
    inputs, outputs = _Owners(t for t in node.inputs if t.size), _Owners(node.outputs)
    for destination, source in kernel.copies(node):
        only_if(
            isinstance(destination, np.ndarray) and isinstance(source, np.ndarray), _NOT_STRIDED
        )
        only_if(destination.dtype == source.dtype, _NOT_STRIDED)
        if destination.size:
            copies.setdefault(outputs.of(destination), []).append((destination, source))
    only_if(copies.keys() == set(node.outputs), _NOT_STRIDED)
    only_if(
        all(output.dtype == to.dtype for output in node.outputs for to, _ in copies[output]),
        _NOT_STRIDED,
    )
    results = [_assemble(builder, inputs, output, copies[output]) for output in node.outputs]
    for output, lazy in zip(node.outputs, results, strict=True):
        builder[output] = lazy


@lower.register
def _(kernel: Pad, node: Node, builder: Builder) -> None:
    if kernel.fill is None:
        lower_move(kernel, node, builder)
    else:
        x = builder[node.inputs[0]]
        builder[node.outputs[0]] = builder.pad(x, kernel.paddings, kernel.fill.item())


@lower.register
def _(kernel: Concatenation, node: Node, builder: Builder) -> None:
    if kernel.is_copy:
        lower_move(kernel, node, builder)
        return
    (output,), tables = node.outputs, kernel.tables
    whole = View.empty(output.shape, output.dtype)
    for position, (destination, _) in enumerate(kernel.copies(node)):
        x = builder[node.inputs[position]]
        x = look_up(builder, x, tables[position].data) if position in tables else x
        builder.store(x, whole.restride(*_placement(output, destination)))
    builder[output] = LazyArray.at(whole)


def _assemble(
    builder: Builder, inputs: _Owners, output: Tensor, copies: list[tuple[Array, Array]]
) -> LazyArray:
    whole = View.empty(output.shape, memory_type(output.dtype))
    parts = [
        (whole.restride(*_placement(output, to)), _source(builder, inputs, source))
        for to, source in copies
    ]
    (first, lazy), is_tiled = parts[0], sum(to.size for to, _ in parts) == output.size
    if len(parts) == 1 and is_tiled and first.is_dense:
        if lazy.shape != first.shape:
            lazy = LazyArray.at(builder.view(lazy).broadcast_to(first.shape))
        return lazy
    for destination, lazy in parts:
        if is_tiled:
            builder.store(lazy, destination)
        else:  # some overwrite others, so their order matters
            builder.copy(builder.view(lazy), destination)
    return LazyArray.at(whole)


def _source(builder: Builder, inputs: _Owners, array: Array) -> LazyArray:
    tensor = inputs.of(array)
    if tensor is None:
        return LazyArray.constant(array)
    only_if(array.dtype == tensor.dtype, _NOT_STRIDED)
    lazy = builder[tensor]
    if array.size == tensor.size and array.flags.c_contiguous:
        return builder.reshape(lazy, array.shape)
    return builder.pick(lazy, *_placement(tensor, array))


def _placement(tensor: Tensor, array: Array) -> tuple[Shape, Shape, int]:
    """The shape, strides and offset of a view of the tensor's data, in elements."""
    offset, size = array.ctypes.data - tensor.data.ctypes.data, array.itemsize
    return array.shape, tuple(stride // size for stride in array.strides), offset // size

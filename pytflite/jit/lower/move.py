"""Data movement. Most of it costs nothing: a view, or a store in the producer's epilogue."""

from bisect import bisect_right
from collections.abc import Iterable

import numpy as np

from pytflite.arrays import Array
from pytflite.jit.lower.dispatch import lower, only_if
from pytflite.jit.plan.builder import Item, Program
from pytflite.jit.plan.views import View, memory_type
from pytflite.kernels.base.move import Move
from pytflite.kernels.movement.pad import Pad
from pytflite.runtime.node import Node
from pytflite.runtime.tensor import Tensor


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
def lower_move(kernel: Move, node: Node, program: Program) -> None:
    only_if(kernel.is_copy)
    copies: dict[Tensor | None, list[tuple[Array, Array]]] = {}
    inputs, outputs = _Owners(t for t in node.inputs if t.size), _Owners(node.outputs)
    for destination, source in kernel.copies(node):
        only_if(isinstance(destination, np.ndarray) and isinstance(source, np.ndarray))
        only_if(destination.dtype == source.dtype)
        if destination.size:
            copies.setdefault(outputs.of(destination), []).append((destination, source))
    only_if(copies.keys() == set(node.outputs))
    only_if(all(output.dtype == to.dtype for output in node.outputs for to, _ in copies[output]))
    items = [_assemble(program, inputs, output, copies[output]) for output in node.outputs]
    for output, item in zip(node.outputs, items, strict=True):
        program[output] = item


@lower.register
def _(kernel: Pad, node: Node, program: Program) -> None:
    if kernel.fill is None:
        lower_move(kernel, node, program)
    else:
        x = program[node.inputs[0]]
        program[node.outputs[0]] = program.pad(x, kernel.paddings, kernel.fill.item())


def _assemble(
    program: Program, inputs: _Owners, output: Tensor, copies: list[tuple[Array, Array]]
) -> Item:
    whole = View.empty(output.shape, memory_type(output.dtype))
    parts = [
        (_within(whole, output, to), _source(program, inputs, source)) for to, source in copies
    ]
    (first, item), is_tiled = parts[0], sum(to.size for to, _ in parts) == output.size
    if len(parts) == 1 and is_tiled and first.is_dense:
        if item.shape != first.shape:
            item = Item.at(program.view(item).broadcast_to(first.shape))
        return item
    for destination, item in parts:
        if is_tiled:
            program.store(item, destination)
        else:  # some overwrite others, so their order matters
            program.copy(program.view(item), destination)
    return Item.at(whole)


def _source(program: Program, inputs: _Owners, array: Array) -> Item:
    tensor = inputs.of(array)
    if tensor is None:
        return Item.constant(array)
    only_if(array.dtype == tensor.dtype)
    item = program[tensor]
    if array.size == tensor.size and array.flags.c_contiguous:
        return program.reshape(item, array.shape)
    return Item.at(_within(program.dense(item), tensor, array))


def _within(dense: View, tensor: Tensor, array: Array) -> View:
    """What `array` is to the tensor's own memory, the result is to `dense`."""
    offset, size = array.ctypes.data - tensor.data.ctypes.data, array.itemsize
    return dense.restride(array.shape, (stride // size for stride in array.strides), offset // size)

"""A splice, as a write into a copy of the whole. In a loop, planning drops that copy.

Its two slices are never made, and only their checks remain. So its three nodes must be in one
native call, which they are in an inlined subgraph.
"""

from collections.abc import Callable, Sequence
from functools import partial

from pytflite.jit.lower.checks import checked_range
from pytflite.jit.lower.dispatch import require_plain
from pytflite.jit.plan.builder import Builder
from pytflite.jit.plan.indexed import Displacement, WriteAt
from pytflite.jit.plan.lazy_array import LazyArray
from pytflite.jit.plan.program import Fault
from pytflite.jit.plan.views import View
from pytflite.kernels.movement.concatenate import NEGATIVE_PLACE, Concatenation
from pytflite.kernels.movement.slice import slice_out_of_range
from pytflite.kernels.movement.splice import Splice
from pytflite.runtime.node import Node
from pytflite.runtime.registry import is_built_in

Lowering = Callable[[Node, Builder], None]


def splice_lowerings(nodes: Sequence[Node]) -> dict[int, Lowering]:
    """How to lower each of a subgraph's nodes that is part of a splice, by its index."""
    found: dict[int, Lowering] = {}
    for node in nodes:
        if isinstance(node.kernel, Concatenation) and (splice := node.kernel.splice):
            parts = {splice.head: _check_head, splice.tail: _check_tail, node.index: _write}
            if all(is_built_in(nodes[index]) for index in parts):
                found |= {index: partial(part, splice) for index, part in parts.items()}
    return found


def _check_head(splice: Splice, node: Node, builder: Builder) -> None:
    length = splice.whole.shape[splice.axis]
    message = slice_out_of_range(0, Fault.VALUE, splice.axis, length)
    checked_range(builder, node, builder[splice.start], length + 1, message, lowest=-1)


def _check_tail(splice: Splice, node: Node, builder: Builder) -> None:
    length = splice.whole.shape[splice.axis]
    message = slice_out_of_range(Fault.VALUE, -1, splice.axis, length)
    checked_range(builder, node, builder[splice.end], length + 1, message)


def _write(splice: Splice, node: Node, builder: Builder) -> None:
    require_plain(splice.whole)
    x, item, axis = builder[splice.whole], builder.view(builder[splice.item]), splice.axis
    room = x.shape[axis] - item.shape[axis]
    start = checked_range(builder, node, builder[splice.start], room + 1, NEGATIVE_PLACE)
    whole = View.empty(x.shape, x.dtype)
    builder.store(x, whole)
    displacement = Displacement(builder.view(start).restride((), ()), whole.strides[axis])
    builder.perform(WriteAt(item, whole.restride(item.shape, whole.strides), [displacement]), whole)
    builder[node.outputs[0]] = LazyArray.at(whole)

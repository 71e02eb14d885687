"""Checks of data in native code, which raise what `kernels/base/index_checks.py` does."""

from pytflite.jit.plan.builder import Builder, LazyArray
from pytflite.jit.plan.operations import CheckRange
from pytflite.jit.plan.program import Fault
from pytflite.kernels.base.index_checks import out_of_range
from pytflite.runtime.node import Node


def checked_indices(
    builder: Builder, node: Node, indices: LazyArray, length: int, role: str = "the index"
) -> LazyArray:
    """The same indices, which any stage that reads them may take to lie in [0, `length`)."""
    view = builder.dense(indices)
    fault = Fault(node.place, out_of_range(Fault.VALUE, length, role))
    builder.perform(CheckRange(view, length, fault), view)  # as a write, it holds readers back
    return LazyArray.at(view)

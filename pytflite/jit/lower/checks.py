"""Checks of data in native code, which raise what the kernels do on NumPy."""

from pytflite.arrays import Shape
from pytflite.jit.codegen.formula import formula
from pytflite.jit.codegen.ir import U8, Value
from pytflite.jit.plan.builder import Builder
from pytflite.jit.plan.lazy_array import LazyArray
from pytflite.jit.plan.operations import CheckRange
from pytflite.jit.plan.program import Fault
from pytflite.jit.plan.views import View
from pytflite.kernels.base.index_checks import out_of_range
from pytflite.runtime.node import Node


def checked_indices(
    builder: Builder, node: Node, indices: LazyArray, length: int, role: str = "the index"
) -> LazyArray:
    """The same indices, which any stage that reads them may take to lie in [0, `length`)."""
    return checked_range(builder, node, indices, length, out_of_range(Fault.VALUE, length, role))


def checked_coordinates(builder: Builder, node: Node, points: View, shape: Shape) -> list[View]:
    """Each coordinate of points in that shape. The last axis holds a point, and is kept as one."""
    coordinates = []
    for axis, length in enumerate(shape):
        own = LazyArray.at(points.slice(len(points.shape) - 1, axis, 1))
        role = f"along axis {axis}, the index"
        coordinates.append(builder.view(checked_indices(builder, node, own, length, role)))
    return coordinates


def checked_range(
    builder: Builder, node: Node, indices: LazyArray, length: int, message: str, lowest: int = 0
) -> LazyArray:
    """The same, with another `message` for the first that does not, and perhaps a lower bound."""
    if indices.view and indices.view.is_constant:
        values = indices.view.values()
        if lowest <= values.min() <= values.max() < length:
            return indices
    view, fault = builder.dense(indices), Fault(node.place, message)
    builder.perform(
        CheckRange(view, length, fault, lowest), view
    )  # as a write, it holds readers back
    return LazyArray.at(view)


def refuse_any(
    builder: Builder, node: Node, x: LazyArray, relation: str, bound: int, message: str
) -> None:
    """Raise `message` if an element stands in that relation to `bound`.

    Steps on `x` may be fused into earlier stages, so they must be safe for any value.
    """
    faults = builder.apply(formula(_holds, relation, bound), x, dtype=U8)
    checked_range(builder, node, faults, 1, message)


def _holds(x: Value, relation: str, bound: int) -> Value:
    return x.compare(relation, bound).astype(U8)

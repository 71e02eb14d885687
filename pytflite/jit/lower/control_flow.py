"""Operators that run other subgraphs. Their callees are inlined, whole or not at all."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from pytflite.format.records import Model, OperatorRecord
from pytflite.format.topology import call_order, callees
from pytflite.jit.codegen.formula import formula
from pytflite.jit.codegen.ir import I32, U8, Value
from pytflite.jit.lower.dispatch import Declined, lower, lower_node, only_if
from pytflite.jit.lower.splice import Lowering, splice_lowerings
from pytflite.jit.plan import control
from pytflite.jit.plan.builder import Builder
from pytflite.jit.plan.lazy_array import LazyArray
from pytflite.jit.plan.views import View, memory_type
from pytflite.kernels.stateful.control_flow import Branching, Composite, If, While, prepare_callee
from pytflite.runtime.budget import Budget
from pytflite.runtime.context import Shared
from pytflite.runtime.node import Node, Phase
from pytflite.runtime.registry import find_kernel
from pytflite.runtime.subgraph import CallingKernel, Subgraph
from pytflite.runtime.tensor import Storage, Tensor

_MOST_REPEATED_NODES = 20_000


def _runs(operator: OperatorRecord) -> list[int]:
    named = callees(operator.options)
    return named if named and issubclass(find_kernel(operator) or object, CallingKernel) else []


class _Copies(Shared):
    """How many copies of each subgraph inlining makes. Nested calls multiply them."""

    def __init__(self, model: Model, budget: Budget) -> None:
        calls = {
            index: [callee for operator in subgraph.operators for callee in _runs(operator)]
            for index, subgraph in enumerate(model.subgraphs)
        }
        self.of: Counter[int] = Counter()  # none for a subgraph that nothing calls
        for caller in reversed(call_order(calls)):
            for callee in calls.get(caller, ()):
                self.of[callee] += max(self.of[caller], 1)
        sizes = (len(subgraph.operators) + 1 for subgraph in model.subgraphs)
        repeated = sum(max(self.of[index] - 1, 0) * size for index, size in enumerate(sizes))
        self.are_too_many = repeated > _MOST_REPEATED_NODES


class _CalleeDeclined(Declined):
    """It names the innermost node at fault, however deep that is."""


@lower.register
def _(kernel: Composite, node: Node, builder: Builder) -> None:
    with control.called_by(builder, node.place):
        _count_branch(builder, node)
        arguments = [builder[tensor] for tensor in node.inputs]
        results = _inline(builder, node, kernel.branches[0], node.inputs, arguments)
    for output, result in zip(node.outputs, results, strict=True):
        builder[output] = result


@lower.register
def _(kernel: Branching, node: Node, builder: Builder) -> None:
    count, chooser = len(kernel.branches), builder.reshape(builder[node.inputs[0]], (1,))
    step = formula(_is_side) if isinstance(kernel, If) else formula(_is_case, count)
    numbers = LazyArray.constant(np.arange(count), I32)
    flags = builder.view(builder.apply(step, chooser, numbers, dtype=U8))
    arguments = [builder.view(builder[tensor]) for tensor in kernel.arguments]
    outputs = [View.empty(tensor.shape, memory_type(tensor.dtype)) for tensor in node.outputs]
    with control.called_by(builder, node.place):
        _count_branch(builder, node)
        for number, branch in enumerate(kernel.branches):
            with control.when(builder, flags.slice(0, number, 1)):
                results = _inline(builder, node, branch, kernel.arguments, _afresh(arguments))
                for result, output in zip(results, outputs, strict=True):
                    builder.store(result, output)
    for tensor, value in zip(node.outputs, _afresh(outputs), strict=True):
        builder[tensor] = value


@lower.register
def _(kernel: While, node: Node, builder: Builder) -> None:
    condition, body = kernel.condition, kernel.body
    values, carried = [], {}
    for position, tensor in enumerate(node.inputs):
        if body.outputs[position] is body.inputs[position]:
            values.append(builder.dense(builder[tensor]))
        else:
            carried[position] = View.empty(tensor.shape, memory_type(tensor.dtype))
            values.append(carried[position])
            builder.store(builder[tensor], carried[position])
    with control.called_by(builder, node.place), control.loop(builder, [*carried.values()]):
        [goes_on] = _inline(builder, node, condition, node.inputs, _afresh(values))
        only_if(condition.outputs[0].size == 1, "its condition does not give one value")
        control.leave_unless(builder, builder.view(goes_on))
        control.count_call(builder)
        results = _inline(builder, node, body, node.inputs, _afresh(values))
        _hand_on(builder, [results[position] for position in carried], [*carried.values()])
    for output, value in zip(node.outputs, _afresh(values), strict=True):
        builder[output] = value


def _hand_on(builder: Builder, results: Sequence[LazyArray], carried: Sequence[View]) -> None:
    """All at once, as one result may be another's old value."""
    overwritten = {view.block for view in carried}
    sources = [builder.view(result) for result in results]
    sources = [builder.view(builder.snapshot(v)) if v.block in overwritten else v for v in sources]
    for source, destination in zip(sources, carried, strict=True):
        builder.copy(source, destination)


def _inline(
    builder: Builder,
    caller: Node,
    callee: Subgraph,
    arguments: Sequence[Tensor],
    values: Sequence[LazyArray],
) -> list[LazyArray]:
    """Lower the callee's nodes on the `values` of these arguments, and return its results."""
    copies = caller.context.shared(_Copies)
    only_if(
        copies.of[callee.index] == 1 or not copies.are_too_many,
        "the model's subgraphs are called from too many places to be inlined",
    )
    only_if(
        callee.kept <= {*callee.inputs, *callee.outputs}, "the tensors of its subgraphs are kept"
    )
    only_if(
        all(tensor.storage is not Storage.STATE for tensor in callee.tensors),
        "its subgraphs have variable tensors",
    )
    prepare_callee(caller, callee, arguments)  # another caller may have given it other shapes
    in_splices = splice_lowerings(callee.nodes)
    with builder.inside(callee.index):
        builder.results |= zip(callee.inputs, values, strict=True)
        for node in callee.nodes:
            if node.phase is Phase.FOLDED:  # its memory lasts only until the next Prepare
                builder.results |= {t: LazyArray.at(View.constant(t.data)) for t in node.outputs}
            else:
                _lower_called(in_splices.get(node.index, lower_node), node, builder)
        return [builder[tensor] for tensor in callee.outputs]


def _lower_called(lowering: Lowering, node: Node, builder: Builder) -> None:
    try:
        lowering(node, builder)
    except _CalleeDeclined:
        raise
    except Declined as reason:
        raise _CalleeDeclined(f"it runs {node}, which is not compiled: {reason}") from None
    builder.inlined.append(node.place)


def _count_branch(builder: Builder, node: Node) -> None:
    """Outside any callee it runs once in an invoke, which no limit forbids."""
    if node.context.shared(_Copies).of[node.subgraph_index]:
        control.count_call(builder)


def _afresh(views: Sequence[View]) -> list[LazyArray]:
    """Arrays that know of no stage, for the other side of a loop's or a branch's edge."""
    return [LazyArray.at(view) for view in views]


def _is_side(condition: Value, number: Value) -> Value:
    return condition.compare("eq", 0).astype(I32).compare("eq", number).astype(U8)


def _is_case(index: Value, number: Value, count: int) -> Value:
    """The last branch is also the default."""
    chosen = index.compare("lt", 0).where(index.like(count - 1), index.min(count - 1))
    return chosen.compare("eq", number).astype(U8)

"""Operators that run other subgraphs."""

from collections.abc import Iterator, Sequence

from pytflite.arrays import Array, Shape
from pytflite.errors import LimitError
from pytflite.format.enums import TensorType as T
from pytflite.format.records import Model
from pytflite.format.topology import callees
from pytflite.kernels.base.checks import require, require_type
from pytflite.runtime.budget import Budget
from pytflite.runtime.context import Shared
from pytflite.runtime.declarations import MANY
from pytflite.runtime.node import Node
from pytflite.runtime.registry import register
from pytflite.runtime.subgraph import CallingKernel, Subgraph
from pytflite.runtime.tensor import Storage, Tensor

_MOST_PLANS = 1000


def _require_fit(callee: Subgraph, arguments: Sequence[Tensor], results: Sequence[T]) -> None:
    name = f"subgraph {callee.index}"
    require(len(set(callee.inputs)) == len(callee.inputs), f"{name} lists an input twice")
    for verb, ends, types in (
        ("takes", callee.inputs, [tensor.type for tensor in arguments]),
        ("gives", callee.outputs, results),
    ):
        require(
            [tensor.type for tensor in ends] == types,
            f"{name} {verb} ({', '.join(str(tensor.type) for tensor in ends)}), "
            f"and this node needs one that {verb} ({', '.join(map(str, types))})",
        )


def _require_one(tensor: Tensor, role: str) -> None:
    require(tensor.size == 1, f"{role} must be one value, not {list(tensor.shape)}")


def _knows_shapes(node: Node) -> bool:
    """If not, its callees are left to be prepared as they are entered."""
    return not any(tensor.is_dynamic for tensor in node.inputs)


def prepare_callee(node: Node, callee: Subgraph, arguments: Sequence[Tensor]) -> list[Shape | None]:
    """Prepare a callee for these arguments. None stands for a shape that only an invoke tells."""
    for parameter, argument in zip(callee.inputs, arguments, strict=True):
        callee.resize_input(parameter, argument.shape)
    if not callee.is_ready:
        _count_plan(node, callee)
    callee.allocate()
    return [None if tensor.is_dynamic else tensor.shape for tensor in callee.outputs]


def _count_plan(caller: Node, callee: Subgraph) -> None:
    """Callers that share a callee plan it again for each shape, and nesting multiplies that."""
    counts = caller.context.plan_counts
    counts[caller.place, callee.index] += 1
    if counts[caller.place, callee.index] > _MOST_PLANS:
        raise LimitError(
            f"it has planned subgraph {callee.index} {_MOST_PLANS:,} times, which is the limit"
        )


def _size_outputs(node: Node, *alternatives: Sequence[Shape | None]) -> None:
    """An output is static if every way through the node gives it the same shape."""
    for output, shape, *others in zip(node.outputs, *alternatives, strict=True):
        if shape is not None and all(other == shape for other in others):
            output.resize(shape)
        else:
            output.make_dynamic()


def _enter(callee: Subgraph, values: Sequence[Array]) -> Subgraph:
    passed = [(callee.inputs[position], values[position]) for position in callee.used_inputs]
    was_ready = callee.is_ready
    for parameter, value in passed:
        if value.shape != parameter.shape:
            if was_ready:  # or each call with another shape would plan and compile it again
                callee.make_input_dynamic(parameter)
            callee.resize_input(parameter, value.shape)
    callee.allocate()
    for parameter, value in passed:
        if value is not parameter.data:
            parameter.data[...] = value
    return callee


def _leave(node: Node, values: Sequence[Array]) -> None:
    for output, value in zip(node.outputs, values, strict=True):
        if value.shape != output.shape:
            output.resize(value.shape)
        output.data[...] = value


class Branching(CallingKernel):
    """Passes its inputs, after those that choose, to one of its callees."""

    inputs = (1, MANY)
    outputs = (0, MANY)
    chooser: T | None = None  # the type of input 0, if that chooses

    def choice(self, node: Node) -> int:
        return 0

    def prepare(self, node: Node) -> None:
        self.arguments = node.inputs
        if self.chooser is not None:
            chooser, *self.arguments = node.inputs
            require_type(chooser, "the input that chooses the branch", self.chooser)
            _require_one(chooser, "the input that chooses the branch")
        self.branches = [self.subgraph(index) for index in callees(node.options)]
        require(self.branches, "there are no branches")
        for branch in self.branches:
            _require_fit(branch, self.arguments, [tensor.type for tensor in node.outputs])
        if _knows_shapes(node):
            _size_outputs(node, *(prepare_callee(node, b, self.arguments) for b in self.branches))

    def calls(self, node: Node) -> Iterator[Subgraph]:
        branch = self.branches[self.choice(node)]
        node.count_call()
        yield _enter(branch, [tensor.data for tensor in self.arguments])
        _leave(node, [tensor.data for tensor in branch.outputs])


@register("IF")
class If(Branching):
    options = "IfOptions"
    chooser = T.BOOL

    def choice(self, node: Node) -> int:
        return 0 if node.inputs[0].data.item() else 1


@register("STABLEHLO_CASE")
class Case(Branching):
    options = "StablehloCaseOptions"
    chooser = T.INT32

    def choice(self, node: Node) -> int:
        """The last branch is also the default."""
        index: int = node.inputs[0].data.item()
        return index if 0 <= index < len(self.branches) else -1


@register("STABLEHLO_COMPOSITE")
class Composite(Branching):
    options = "StableHLOCompositeOptions"


@register("WHILE")
class While(CallingKernel):
    inputs = (0, MANY)
    outputs = (0, MANY)
    options = "WhileOptions"

    def prepare(self, node: Node) -> None:
        condition, body = self.condition, self.body = [*map(self.subgraph, callees(node.options))]
        types = [tensor.type for tensor in node.inputs]
        require(condition is not body, "the condition and the body are the same subgraph")
        require([t.type for t in node.outputs] == types, "the outputs must have the inputs' types")
        _require_fit(condition, node.inputs, [T.BOOL])
        _require_fit(body, node.inputs, types)
        # A result could be overwritten before it is passed on if it is another of the body's
        # inputs, or if the condition runs subgraphs, of which the body may be one.
        self.at_risk = [
            bool(condition.callees) or (result is not parameter and result in body.inputs)
            for parameter, result in zip(body.inputs, body.outputs, strict=True)
        ]
        if _knows_shapes(node):
            prepare_callee(node, condition, node.inputs)
            _size_outputs(node, [tensor.shape for tensor in node.inputs], self._settle(node))

    def _settle(self, node: Node) -> list[Shape | None]:
        """Make dynamic each of the body's inputs that some iteration could give another shape."""
        while True:
            shapes = prepare_callee(node, self.body, node.inputs)
            changing = [
                parameter
                for parameter, shape in zip(self.body.inputs, shapes, strict=True)
                if parameter.storage is Storage.ARENA and shape != parameter.shape
            ]
            if not changing:
                return shapes
            for parameter in changing:
                self.body.make_input_dynamic(parameter)

    def calls(self, node: Node) -> Iterator[Subgraph]:
        values = [tensor.data for tensor in node.inputs]
        [goes_on] = self.condition.outputs
        while True:
            yield _enter(self.condition, values)
            if goes_on.data.size != 1:
                _require_one(goes_on, "the condition's result")
            if not goes_on.data.item():
                break
            node.count_call()
            yield _enter(self.body, values)
            results = zip(self.body.outputs, self.at_risk, strict=True)
            values = [t.data.copy() if at_risk else t.data for t, at_risk in results]
        _leave(node, values)


class _Initialisers(Shared):
    """Each runs once for all signatures. In neither native runtime does a reset run it again."""

    def __init__(self, model: Model, budget: Budget) -> None:
        self.done: set[int] = set()

    def restart(self) -> None:
        self.done.clear()


@register("CALL_ONCE")
class CallOnce(CallingKernel):
    inputs = 0
    outputs = 0
    options = "CallOnceOptions"
    runs_once = True

    def prepare(self, node: Node) -> None:
        [self.initialiser] = map(self.subgraph, callees(node.options))
        _require_fit(self.initialiser, [], [])
        self.initialiser.allocate()

    def calls(self, node: Node) -> Iterator[Subgraph]:
        done = node.context.shared(_Initialisers).done
        if self.initialiser.index not in done:
            yield self.initialiser
            done.add(self.initialiser.index)

"""What `check` knows of a model as a whole."""

from functools import cached_property
from typing import NoReturn

from pytflite.commands.check.variable_uses import VariableUses
from pytflite.errors import Error
from pytflite.format.records import Model, OperatorRecord
from pytflite.micro.overlaps import harmful_overlaps
from pytflite.micro.plan import Block, Head, plan_head
from pytflite.runtime.context import Context, Shared
from pytflite.runtime.graph import Graph
from pytflite.runtime.node import Kernel
from pytflite.runtime.options import RunOptions
from pytflite.runtime.registry import find_kernel
from pytflite.runtime.subgraph import CallingKernel, Subgraph
from pytflite.runtime.support import operator_gap, require_supported


class NeedsWholeModel(Exception):
    """A kernel asked about the rest of a model that could not be loaded."""


class _NodeOnlyContext(Context):
    """The context of a model that could not be loaded. It is enough for most kernels."""

    def subgraph(self, index: int) -> NoReturn:
        raise NeedsWholeModel

    def shared(self, kind: type[Shared]) -> NoReturn:
        raise NeedsWholeModel


class CheckedModel:
    """A model that may be faulty. It has a `graph` only if the runtime accepts it as a whole."""

    def __init__(self, model: Model, options: RunOptions) -> None:
        self.model = model
        self.custom_ops = options.custom_ops
        self.graph: Graph | None = None
        self.context: Context = _NodeOnlyContext(model, options.profile, options.limits)
        self.call_fault: Error | None = None  # in how its subgraphs call each other
        try:
            require_supported(model, self.custom_ops)
            whole = Graph(model, options)
        except Error:  # the rules find each of these faults for themselves
            return
        try:
            whole.require_runnable()
        except Error as error:
            self.call_fault = error
        else:
            self.graph, self.context = whole, whole.context

    def gap(self, operator: OperatorRecord) -> str | None:
        """Why neither pytflite nor its user has a kernel for the operator."""
        return None if operator.op in self.custom_ops else operator_gap(operator)

    def is_provided(self, operator: OperatorRecord) -> bool:
        """Whether it is a custom operator that the user's own program gives the target."""
        return operator.is_custom and operator.op in self.custom_ops

    def kernel_for(self, operator: OperatorRecord) -> Kernel:
        kernel = (self.custom_ops.get(operator.op) or find_kernel(operator) or Kernel)()
        if isinstance(kernel, CallingKernel):
            kernel.subgraph = self._callee
        return kernel

    def _callee(self, index: int) -> Subgraph:
        if self.graph is None:
            raise NeedsWholeModel
        return self.graph.subgraph(index)

    def is_entry(self, subgraph: int) -> bool:
        """Whether a user feeds the subgraph, rather than a node."""
        return subgraph == 0 or any(entry.subgraph == subgraph for entry in self.model.signatures)

    @cached_property
    def loop_bodies(self) -> set[int]:
        operators = (op for subgraph in self.model.subgraphs for op in subgraph.operators)
        return {op.options.get("body_subgraph_index", 0) for op in operators if op.op == "WHILE"}

    @cached_property
    def variable_uses(self) -> VariableUses:
        return VariableUses(self.model)

    @cached_property
    def micro_head(self) -> Head | Error:
        try:
            return plan_head(self.model)
        except Error as error:
            return error

    @cached_property
    def micro_overlaps(self) -> list[tuple[Block, Block]]:
        head = self.micro_head
        return [] if isinstance(head, Error) else list(harmful_overlaps(self.model, head))

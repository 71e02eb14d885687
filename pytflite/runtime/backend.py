"""How a subgraph's prepared nodes become the calls that an invoke makes."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from pytflite.runtime.context import Place
from pytflite.runtime.node import Node
from pytflite.runtime.tensor import Tensor

Task = Callable[[], object]


class Suspended(NamedTuple):
    """What a back end has set aside for tasks that are not in use."""

    nbytes: int = 0
    resume: Callable[[], None] = lambda: None


class Backend:
    """The NumPy back end: each node runs its kernel's Eval. The JIT overrides each method."""

    name = "numpy"
    # How many invokes there will be in all. It starts as `RunOptions.invokes`, and a command that
    # learns the number only from the opened model sets it before the first one.
    invokes: int | None = None

    def tasks(self, nodes: Sequence[Node], kept: Collection[Tensor], invokes: int) -> list[Task]:
        """Calls that run `nodes` in order. Only the `kept` tensors need be right afterwards.

        Their subgraph has had so many `invokes`, with any shapes.
        """
        return self.task_per_node(nodes)

    def task_per_node(self, nodes: Sequence[Node], invokes: int = 0) -> list[Task]:
        """One call for each node, which leaves that node's outputs in their tensors."""
        return [node.run for node in nodes]

    def suspend(self, subgraph: int) -> Suspended:
        """The subgraph is to take other shapes, and may later come back to its present tasks."""
        return Suspended()

    def compile_report(self) -> dict[Place, str | None]:
        """For each node, None if invokes run it in native code, or else the reason why not.

        It lists the nodes that a compiler has looked at: not folded ones, and none of a subgraph
        that has not been compiled for its present shapes. A dynamic node is reported as it was
        last compiled.
        """
        return {}

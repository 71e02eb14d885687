"""Decides whether a subgraph is compiled, and when.

One rule comes before speed: an interpreter gives the same bits for the same input on every call.
So only exact nodes may start on NumPy and be compiled later. For any others the choice is made
when their shapes are first met, and is never changed.
"""

import time
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from enum import Enum

from pytflite.jit import costs
from pytflite.runtime.backend import Backend, Task
from pytflite.runtime.context import Place
from pytflite.runtime.node import Node
from pytflite.runtime.tensor import Tensor

LONGEST_WAIT = 2.0  # seconds, for a first compile that may never pay
SHAPES_ON_TRUST = 16  # of one subgraph's inputs; each further compile must be earned
INVOKES_TO_EARN_A_COMPILE = 32

# For the stretch that begins at each node, the keys that it has met and whether each was compiled.
StretchChoices = dict[Place, dict[Hashable, bool]]


class When(Enum):
    NOW = "now"
    ONCE_IT_PAYS = "once it pays"
    NEVER = "never"


class Policy:
    """The choices of one graph. Unless it `is_auto`, the user has asked for compiled code."""

    def __init__(self, is_auto: bool) -> None:
        self._is_auto = is_auto
        self._pays: bool | None = None
        self._first_shapes: dict[int, Hashable] = {}  # of each subgraph
        self._compiles: Counter[int] = Counter()
        self._chosen: dict[Hashable, StretchChoices | None] = {}  # by shapes; None is NumPy

    def when(self, nodes: Sequence[Node], invokes_made: int, invokes_in_all: int | None) -> When:
        """For a subgraph's unfolded nodes, with the shapes that they have now."""
        subgraph, inputs = nodes[0].subgraph_index, _inputs(nodes[0])
        shapes, everything = _planned_shapes(nodes[0]), costs.with_callees(nodes)
        if self._is_auto and invokes_in_all is not None:
            if self._pays is None:  # the entry point decides for those that it calls
                saved = invokes_in_all * costs.numpy_seconds(everything)
                self._pays = saved > costs.compile_seconds(everything)
            if not self._pays:
                return When.NEVER
        is_first = self._first_shapes.setdefault(subgraph, shapes) == shapes
        if all(map(costs.is_exact, everything)):
            may_wait = not self._is_auto or invokes_in_all is not None
            if is_first and (may_wait or costs.compile_seconds(everything) <= LONGEST_WAIT):
                return When.NOW
            return When.ONCE_IT_PAYS
        if shapes not in self._chosen:
            allowed = SHAPES_ON_TRUST + invokes_made // INVOKES_TO_EARN_A_COMPILE
            is_compiled = not self._is_auto or self._compiles[subgraph] < allowed
            is_compiled |= any(tensor.is_dynamic for tensor in inputs)  # it is resized no more
            self._compiles[subgraph] += is_compiled
            self._chosen[shapes] = {} if is_compiled else None
        return When.NEVER if self._chosen[shapes] is None else When.NOW

    def stretch_choices(self, node: Node) -> Callable[[], StretchChoices | None]:
        """Finds the choices that bind the stretches of a node's subgraph, in the present invoke.

        A callee's inputs may become dynamic. What was chosen for their shapes before still holds.
        """
        chosen, subgraph, inputs = self._chosen, node.subgraph_index, _inputs(node)
        own = chosen.get(_planned_shapes(node), {})
        return lambda: chosen.get((subgraph, *(tensor.shape for tensor in inputs)), own)


def _inputs(node: Node) -> list[Tensor]:
    return [node.tensors[index] for index in node.context.subgraph(node.subgraph_index).inputs]


def _planned_shapes(node: Node) -> Hashable:
    return node.subgraph_index, *(None if t.is_dynamic else t.shape for t in _inputs(node))


class CompileWhenItPays:
    """Runs exact nodes on NumPy until that has taken as long as compiling is expected to.

    A caller who stops or resizes sooner never waits for a compile. One who goes on loses at most
    the time of one compile.
    """

    def __init__(self, nodes: Sequence[Node], compile_: Callable[[], list[Task]]) -> None:
        self._tasks = Backend().task_per_node(nodes)
        self._compile: Callable[[], list[Task]] | None = compile_
        self._seconds_left = costs.compile_seconds(costs.with_callees(nodes))

    def __call__(self) -> None:
        if self._compile and self._seconds_left <= 0:
            self._tasks, self._compile = self._compile(), None
        start = time.perf_counter()
        for task in self._tasks:
            task()
        self._seconds_left -= time.perf_counter() - start

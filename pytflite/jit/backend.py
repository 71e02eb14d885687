"""Groups the nodes that can be compiled into native calls."""

import time
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence

from pytflite.jit.codegen.routine import Launch
from pytflite.jit.lower.dispatch import try_lower
from pytflite.jit.native.compiler import Library
from pytflite.jit.native.driver import NativeCall, Workers
from pytflite.jit.native.memory import Workspace
from pytflite.jit.native.targets import choose_target
from pytflite.jit.plan.builder import Program
from pytflite.runtime.backend import Backend, Task
from pytflite.runtime.node import Node
from pytflite.runtime.tensor import Tensor

Piece = Node | list[Launch]  # a node that stays on NumPy, or one native call


class JitBackend(Backend):
    name = "jit"

    def __init__(self, threads: int, falls_back: bool) -> None:
        self.workers = Workers(threads)
        self.falls_back = falls_back
        self.target = choose_target()
        self._compile_seconds: dict[int, float] = {}  # of each subgraph's last compile

    def tasks(self, nodes: Sequence[Node], kept: Collection[Tensor]) -> list[Task]:
        if not nodes:
            return []
        subgraph = nodes[0].subgraph_index

        def compile_() -> list[Task]:
            start = time.perf_counter()
            tasks = self._compile(self._pieces(nodes, kept), nodes)
            self._compile_seconds[subgraph] = time.perf_counter() - start
            return tasks

        if subgraph not in self._compile_seconds:
            return compile_()
        return [CompileWhenItPays(nodes, compile_, self._compile_seconds[subgraph])]

    def task_per_node(self, nodes: Sequence[Node]) -> list[Task]:
        pieces = (piece for node in nodes for piece in self._pieces([node], node.outputs))
        return self._compile(pieces, nodes)

    def _pieces(self, nodes: Sequence[Node], kept: Collection[Tensor]) -> Iterator[Piece]:
        last_read = {tensor: i for i, node in enumerate(nodes) for tensor in node.inputs}
        last_read |= dict.fromkeys(kept, len(nodes))

        def finish(program: Program, end: int) -> list[Launch]:
            return program.finish(t for t in program.results if last_read.get(t, -1) >= end)

        program, is_empty = Program(self.target), True
        for position, node in enumerate(nodes):
            if try_lower(node, program):
                is_empty = False
                continue
            if not is_empty:
                yield finish(program, position)
            yield node
            program, is_empty = Program(self.target), True
        if not is_empty:
            yield finish(program, len(nodes))

    def _compile(self, pieces: Iterator[Piece], nodes: Sequence[Node]) -> list[Task]:
        try:
            return self._link(list(pieces), nodes)
        except Exception as error:  # a slow answer is better than none, whatever went wrong
            if not self.falls_back:
                raise
            warnings.warn(f"running on NumPy, as compiling failed: {error!r}", stacklevel=1)
            return Backend().task_per_node(nodes)

    def _link(self, pieces: list[Piece], nodes: Sequence[Node]) -> list[Task]:
        calls = [piece for piece in pieces if isinstance(piece, list)]
        if not calls:
            return [piece.run for piece in pieces if isinstance(piece, Node)]
        routines = {launch.key: launch.routine for call in calls for launch in call}
        workspace = Workspace(calls, nodes[0].context.budget)
        shared = Library.of(routines, self.target), workspace, self.workers
        return [(p if isinstance(p, Node) else NativeCall(p, *shared)).run for p in pieces]


class CompileWhenItPays:
    """After a resize, runs on NumPy until that has taken as long as compiling is expected to.

    A caller who keeps resizing so never compiles, and one who stops pays at most double.
    """

    def __init__(
        self, nodes: Sequence[Node], compile_: Callable[[], list[Task]], seconds: float
    ) -> None:
        self._tasks = Backend().task_per_node(nodes)
        self._compile: Callable[[], list[Task]] | None = compile_
        self._seconds_left = seconds

    def __call__(self) -> None:
        if self._compile and self._seconds_left <= 0:
            self._tasks, self._compile = self._compile(), None
        start = time.perf_counter()
        for task in self._tasks:
            task()
        self._seconds_left -= time.perf_counter() - start

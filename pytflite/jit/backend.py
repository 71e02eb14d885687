"""Takes a subgraph through the JIT's stages, and decides when that is worth the time."""

import time
import warnings
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial

from pytflite.host import fork_waits
from pytflite.jit.lower.partition import lower_each, lower_nodes
from pytflite.jit.native.compiler import load_routines
from pytflite.jit.native.linker import link
from pytflite.jit.native.targets import choose_target
from pytflite.jit.native.threads import Workers
from pytflite.jit.plan.assemble import LoweredCall, assemble
from pytflite.jit.plan.program import NativeCall, NumpyCall, Program
from pytflite.jit.stretches import Variants, with_stretches
from pytflite.runtime.backend import Backend, Suspended, Task
from pytflite.runtime.context import Place
from pytflite.runtime.node import Node
from pytflite.runtime.tensor import Tensor


class JitBackend(Backend):
    """Runs the nodes that can be compiled in native code, and the others on NumPy.

    If it `falls_back`, a failure to compile is a warning, and the whole subgraph runs on NumPy.
    """

    name = "jit"

    def __init__(self, threads: int, falls_back: bool) -> None:
        self.workers = Workers(threads)
        self.falls_back = falls_back
        self.target = choose_target()
        self.programs: dict[int, Program] = {}  # what an invoke of each subgraph now runs
        self.variants: dict[int, Variants] = {}  # and what its dynamic nodes do
        self._compile_seconds: dict[int, float] = {}  # of each subgraph's last compile

    def tasks(self, nodes: Sequence[Node], kept: Collection[Tensor]) -> list[Task]:
        if not nodes:
            return []
        subgraph = nodes[0].subgraph_index
        if subgraph not in self._compile_seconds:
            return self._compile_subgraph(nodes, kept)
        self.suspend(subgraph)
        compile_ = partial(self._compile_subgraph, nodes, kept)
        return [CompileWhenItPays(nodes, compile_, self._compile_seconds[subgraph])]

    def task_per_node(self, nodes: Sequence[Node]) -> list[Task]:
        return self._compile(lower_each(nodes, self.target), nodes)[1]

    def suspend(self, subgraph: int) -> Suspended:
        if subgraph not in self.programs:
            return Suspended()
        program, variants = self.programs.pop(subgraph), self.variants.pop(subgraph)

        def resume() -> None:
            self.programs[subgraph], self.variants[subgraph] = program, variants

        return Suspended(program.nbytes + variants.nbytes, resume)

    def compile_report(self) -> dict[Place, str | None]:
        report: dict[Place, str | None] = {}
        for subgraph, program in self.programs.items():
            report |= _report(program)
            for variant in self.variants[subgraph].made:
                for node in variant.nodes:  # some are folded
                    report.pop(node.place, None)
                report |= _report(variant.program)
        return report

    def _compile_subgraph(self, nodes: Sequence[Node], kept: Collection[Tensor]) -> list[Task]:
        subgraph, start = nodes[0].subgraph_index, time.perf_counter()
        program, tasks = self._compile_nodes(nodes, kept)
        self._compile_seconds[subgraph] = time.perf_counter() - start
        variants = Variants(room=nodes[0].context.budget.spare)
        self.programs[subgraph], self.variants[subgraph] = program, variants
        return with_stretches(program, tasks, nodes, kept, self._compile_nodes, variants)

    def _compile_nodes(
        self, nodes: Sequence[Node], kept: Collection[Tensor]
    ) -> tuple[Program, list[Task]]:
        return self._compile(lower_nodes(nodes, kept, self.target), nodes)

    @fork_waits()  # lowering imports modules
    def _compile(
        self, calls: Iterable[LoweredCall | NumpyCall], nodes: Sequence[Node]
    ) -> tuple[Program, list[Task]]:
        """`calls` is lazy, so that a failure in lowering is caught here too."""
        try:
            program, routines = assemble(list(calls))
            if any(isinstance(call, NativeCall) for call in program.calls):
                code = load_routines(program, routines, self.target)
                return program, link(program, code, nodes, self.workers)
        except Exception as error:  # a slow answer is better than none, whatever went wrong
            if not self.falls_back:
                raise
            warnings.warn(f"running on NumPy, as compiling failed: {error!r}", stacklevel=1)
            program, _ = assemble([NumpyCall(node.place, "compiling failed") for node in nodes])
        return program, Backend().task_per_node(nodes)


def _report(program: Program) -> dict[Place, str | None]:
    report: dict[Place, str | None] = {}
    for call in program.calls:
        if isinstance(call, NativeCall):
            report |= dict.fromkeys((*call.nodes, *call.inlined))
        else:
            report[call.node] = call.reason
    return report


class CompileWhenItPays:
    """After a resize, runs on NumPy until that has taken as long as compiling is expected to.

    A caller who keeps resizing therefore never waits for a compile. One who stops loses at most
    the time of one compile.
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

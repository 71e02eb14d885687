"""The JIT as the runtime sees it: finds or makes a subgraph's program, and links it."""

import warnings
from collections.abc import Collection, Sequence
from functools import partial

from pytflite.host import fork_waits, import_late
from pytflite.jit import stored
from pytflite.jit.native import cache
from pytflite.jit.native.library import Library
from pytflite.jit.native.linker import link
from pytflite.jit.native.targets import choose_target
from pytflite.jit.native.threads import Workers
from pytflite.jit.plan.program import NativeCall, NumpyCall, Program
from pytflite.jit.policy import CompileWhenItPays, Policy, When
from pytflite.jit.stretches import Variants, with_stretches
from pytflite.runtime.backend import Backend, Suspended, Task
from pytflite.runtime.context import Place
from pytflite.runtime.node import Node
from pytflite.runtime.options import RunOptions
from pytflite.runtime.tensor import Tensor


class JitBackend(Backend):
    """Runs the nodes that can be compiled in native code, and the others on NumPy.

    If it `is_auto`, it compiles only what is likely to pay. A failure to compile is then a
    warning, and the whole subgraph runs on NumPy.
    """

    name = "jit"

    def __init__(self, options: RunOptions, is_auto: bool) -> None:
        self.workers = Workers(options.threads)
        self.target = choose_target()
        self.invokes = options.invokes
        self.programs: dict[int, Program] = {}  # what an invoke of each subgraph now runs
        self.variants: dict[int, Variants] = {}  # and what its dynamic nodes do
        self._options, self._is_auto, self._policy = options, is_auto, Policy(is_auto)

    def tasks(self, nodes: Sequence[Node], kept: Collection[Tensor], invokes: int) -> list[Task]:
        if not nodes:
            return []
        self.suspend(nodes[0].subgraph_index)
        when = self._policy.when(nodes, invokes, self.invokes)
        if when is When.NEVER:
            return super().task_per_node(nodes)
        if when is When.NOW or ((key := self._key(nodes, kept)) and cache.has(key)):
            return self._compile_subgraph(nodes, kept)
        return [CompileWhenItPays(nodes, partial(self._compile_subgraph, nodes, kept))]

    def task_per_node(self, nodes: Sequence[Node], invokes: int = 0) -> list[Task]:
        if nodes and self._policy.when(nodes, invokes, self.invokes) is When.NOW:
            return self._compile(nodes, None)[1]
        return super().task_per_node(nodes)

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
        subgraph, (program, tasks) = nodes[0].subgraph_index, self._compile(nodes, kept)
        variants = Variants(nodes[0].context.budget.spare, self._policy.stretch_choices(nodes[0]))
        self.programs[subgraph], self.variants[subgraph] = program, variants
        return with_stretches(program, tasks, nodes, kept, self._compile, variants)

    @fork_waits()  # lowering imports modules
    def _compile(
        self, nodes: Sequence[Node], kept: Collection[Tensor] | None
    ) -> tuple[Program, list[Task]]:
        if not nodes:  # all of a stretch may have folded
            return Program(()), []
        try:
            key = self._key(nodes, kept)
            if (compiled := stored.load(key)) is None:
                compile_nodes = import_late("pytflite.jit.compile").compile_nodes
                stored.save(key, compiled := compile_nodes(nodes, kept, self.target))
            program = compiled.program
            if any(isinstance(call, NativeCall) for call in program.calls):
                code = Library(compiled.object_files, compiled.functions)
                return program, link(program, code, nodes, self.workers)
        except Exception as error:  # a slow answer is better than none, whatever went wrong
            if not self._is_auto:
                raise
            warnings.warn(f"running on NumPy, as compiling failed: {error!r}", stacklevel=1)
            program = Program(tuple(NumpyCall(node.place, "compiling failed") for node in nodes))
        return program, super().task_per_node(nodes)

    def _key(self, nodes: Sequence[Node], kept: Collection[Tensor] | None) -> Sequence[str] | None:
        return stored.program_key(nodes, kept, self.target, self._options)


def _report(program: Program) -> dict[Place, str | None]:
    report: dict[Place, str | None] = {}
    for call in program.calls:
        if isinstance(call, NativeCall):
            report |= dict.fromkeys((*call.nodes, *call.inlined))
        else:
            report[call.node] = call.reason
    return report

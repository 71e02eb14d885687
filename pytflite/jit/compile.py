"""Takes nodes through the JIT's stages. A start that finds its program stored never imports it."""

from collections.abc import Collection, Sequence

from pytflite.jit.codegen.module import function_name
from pytflite.jit.codegen.target import Target
from pytflite.jit.lower.partition import lower_each, lower_nodes
from pytflite.jit.native.cache import cached
from pytflite.jit.native.library import import_compiler
from pytflite.jit.plan.assemble import assemble
from pytflite.jit.stored import Compiled
from pytflite.runtime.node import Node
from pytflite.runtime.tensor import Tensor


def compile_nodes(
    nodes: Sequence[Node], kept: Collection[Tensor] | None, target: Target
) -> Compiled:
    """A program that leaves the `kept` tensors right. With None, it has one call for each node.

    The code is cached on its own as well, so a model with new weights is lowered but not compiled.
    """
    calls = lower_each(nodes, target) if kept is None else lower_nodes(nodes, kept, target)
    program, routines = assemble(list(calls))
    object_files: list[bytes] = []
    if routines:
        key = "code", repr(target), *program.routines
        object_files = cached(key, lambda: import_compiler().compile_routines(routines, target))
    return Compiled(program, object_files, list(map(function_name, range(len(routines)))))

"""Whole programs in the cache, so that a start neither lowers nor plans nor compiles again."""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from pytflite.arrays import Array
from pytflite.format.records import Model
from pytflite.jit.codegen.target import Target
from pytflite.jit.native import cache
from pytflite.jit.plan.program import Program
from pytflite.numerics.profile import DEFAULT_PROFILE, PROFILES
from pytflite.runtime.arena import aligned_bytes
from pytflite.runtime.budget import Budget
from pytflite.runtime.context import Shared
from pytflite.runtime.node import Node, can_be_key
from pytflite.runtime.options import RunOptions
from pytflite.runtime.subgraph import subgraphs_run_by
from pytflite.runtime.tensor import Storage, Tensor

# Most weights are in a program only as recipes. One that holds more than this is lowered each time.
MOST_CONSTANT_BYTES = 4 * 2**20


class Compiled(NamedTuple):
    """A program, the machine code of its routines, and the name of each routine in that code."""

    program: Program
    object_files: list[bytes]
    functions: list[str]


def load(key: cache.Key | None) -> Compiled | None:
    compiled: Compiled | None = cache.read(key) if key else None
    if compiled is None:
        return None
    constants = tuple(map(_aligned, compiled.program.constants))
    return compiled._replace(program=replace(compiled.program, constants=constants))


def save(key: cache.Key | None, compiled: Compiled) -> None:
    if key and sum(array.nbytes for array in compiled.program.constants) <= MOST_CONSTANT_BYTES:
        cache.write(key, compiled)


def program_key(
    nodes: Sequence[Node], kept: Collection[Tensor] | None, target: Target, options: RunOptions
) -> cache.Key | None:
    """All that `compile_nodes` depends on, or None if some of that cannot be put in a key.

    That is so for a model that was edited in memory, and for a user's own kernels or profile.
    """
    context = nodes[0].context
    is_named = context.profile in (DEFAULT_PROFILE, *PROFILES.values())
    if not context.model.content or options.custom_ops or not is_named:
        return None
    settings = target, context.profile.name, context.scratch_limit, context.limits
    places = nodes[0].subgraph_index, [node.index for node in nodes], kept is None
    key = ["program", context.shared(_FileDigest).text, repr(settings), repr(places)]
    key += _describe(nodes[0].tensors.values(), set(kept or ()))
    for callee in subgraphs_run_by(nodes):
        key += [f"callee {callee.index}", *_describe(callee.tensors, callee.kept)]
    return key


class _FileDigest(Shared):
    def __init__(self, model: Model, budget: Budget) -> None:
        self.text = hashlib.sha256(model.content).hexdigest()


def _describe(tensors: Iterable[Tensor], kept: Collection[Tensor]) -> Iterator[str]:
    """What Prepare and the plan have made of each tensor.

    Small folded values stand for the large ones that follow from them. Addresses count because a
    program copies an input that an output would overwrite.
    """
    blocks: dict[int, tuple[int, int]] = {}  # a number for each, and the first address met in it
    for tensor in tensors:
        storage = tensor.storage
        if storage is Storage.CONSTANT:
            continue
        if storage is Storage.ARENA:
            data = tensor.data
            owner, address = data if data.base is None else data.base, data.ctypes.data
            number, origin = blocks.setdefault(id(owner), (len(blocks), address))
            detail = f"{tensor.shape} in {number} at {address - origin}"
        elif storage is Storage.FOLDED:
            detail = f"{tensor.shape} of {tensor.data.tobytes() if can_be_key([tensor]) else b''!r}"
        else:
            detail = storage.value  # a variable's shape is the file's, and a dynamic one has none
        yield f"{tensor.index} {detail} {tensor in kept} {tensor.is_movable}"


def _aligned(array: Array) -> Array:
    copy = aligned_bytes(array.nbytes).view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy

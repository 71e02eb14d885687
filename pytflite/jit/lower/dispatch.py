"""Finds how to lower a node, and decides which nodes are safe to compile at all."""

import functools

import numpy as np

from pytflite.format.enums import TensorType
from pytflite.format.records import ABSENT
from pytflite.jit.plan.builder import Program
from pytflite.kernels.base.scratch_limit import ScratchLimited
from pytflite.runtime.node import Kernel, Node, Phase
from pytflite.runtime.registry import REGISTRY
from pytflite.runtime.tensor import Storage, Tensor


class Declined(Exception):
    """The node stays on NumPy. Raised before any of its outputs is set."""


def only_if(condition: object) -> None:
    if not condition:
        raise Declined


@functools.singledispatch
def lower(kernel: Kernel, node: Node, program: Program) -> None:
    """Add the node's work to the program, and set an item for each of its outputs."""
    raise Declined


def has_lowering(kernel: type[Kernel]) -> bool:
    return lower.dispatch(kernel) is not lower.dispatch(Kernel)


def try_lower(node: Node, program: Program) -> bool:
    try:
        only_if(_is_proven(node))
        only_if(not (isinstance(node.kernel, ScratchLimited) and node.kernel.is_sliced_on_request))
        lower(node.kernel, node, program)
    except Declined:
        return False
    return True


def _is_proven(node: Node) -> bool:
    """Native code checks no bounds, so our own kernel's Prepare must have fixed each shape."""
    registration = REGISTRY.get(node.op)
    return (
        registration is not None
        and type(node.kernel) is registration.kernel
        and node.phase is Phase.STATIC
        and all(tensor.storage is Storage.ARENA and tensor.size for tensor in node.outputs)
        and all(_is_plain(t) for t in (*node.inputs, *node.outputs) if t.index != ABSENT)
    )


def _is_plain(tensor: Tensor) -> bool:
    dtype = tensor.dtype
    if tensor.type is TensorType.BFLOAT16:  # held as float32, but rounded to fewer bits
        return False
    if dtype.kind in "iu" and dtype.itemsize <= 2:
        limits = np.iinfo(dtype)
        return bool(tensor.size and limits.min <= tensor.zero_point <= limits.max)
    return bool(
        0 < tensor.size < 2**31 and (dtype.kind in "iub" or tensor.type is TensorType.FLOAT32)
    )

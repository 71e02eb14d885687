"""Finds how to lower a node, and decides which nodes are safe to compile at all."""

import functools
import importlib
from typing import TypeVar

import numpy as np

from pytflite.format.enums import TensorType
from pytflite.format.records import ABSENT
from pytflite.jit.lower.rectified import gives_zeros
from pytflite.jit.plan.builder import Builder
from pytflite.kernels.base.scratch_limit import ScratchLimited
from pytflite.runtime.node import Kernel, Node, Phase
from pytflite.runtime.registry import is_built_in
from pytflite.runtime.tensor import Storage, Tensor

NO_VECTOR_FORM = "its function has no compiled form"

# For each module of kernels, the module here that lowers its classes and their subclasses. It is
# imported when a model first needs it, as importing them all would slow every start.
LOWERED_IN = {
    "base.move": "move",
    "base.unary": "unary",
    "detection.suppression": "suppression",
    "elementwise.binary": "binary",
    "elementwise.cast": "unary",
    "elementwise.quantize": "unary",
    "elementwise.select": "select",
    "indexing.embedding": "embedding",
    "indexing.gather": "indexing",
    "indexing.scatter": "indexing",
    "indexing.search": "search",
    "linear.batch_matmul": "matmul",
    "linear.conv": "linear",
    "linear.fully_connected": "linear",
    "linear.transpose_conv": "transpose_conv",
    "movement.resize": "resize",
    "movement.slice": "indexing",
    "reduction.arg_min_max": "search",
    "reduction.argmax_pool": "argmax_pool",
    "reduction.segment": "accumulate",
    "reduction.normalize": "normalize",
    "recurrent.lstm": "recurrent",
    "recurrent.sequence": "recurrent",
    "reduction.pool": "pool",
    "reduction.reduce": "reduce",
    "reduction.softmax": "softmax",
    "reduction.sums": "sums",
    "signal.spectrogram": "spectrum",
    "stateful.control_flow": "control_flow",
    "stateful.variables": "variables",
}


Lowering = TypeVar("Lowering")
_TAKE_COMPLEX: set[object] = set()


class Declined(Exception):
    """The node stays on NumPy, for the reason in the message. Raised before any output is set."""


def only_if(condition: object, reason: str) -> None:
    """Decline the node unless `condition` holds. The `reason` is worded for users."""
    if not condition:
        raise Declined(reason)


@functools.singledispatch
def lower(kernel: Kernel, node: Node, builder: Builder) -> None:
    """Add the node's work to the builder, and set each of its outputs there.

    A family of kernels registers a function here for its base class.
    """
    raise Declined("its operator is not compiled")


def takes_complex(lowering: Lowering) -> Lowering:
    """Marks a lowering that knows a complex64 is held as a uint64. No other is given one."""
    _TAKE_COMPLEX.add(lowering)
    return lowering


def has_lowering(kernel: type[Kernel]) -> bool:
    """Whether some forms of the kernel are compiled. This imports the module that does it."""
    for base in kernel.__mro__:
        _import_lowering(base.__module__)
    return lower.dispatch(kernel) is not lower.dispatch(Kernel)


@functools.cache
def _import_lowering(kernel_module: str) -> None:
    if name := LOWERED_IN.get(kernel_module.removeprefix("pytflite.kernels.")):
        importlib.import_module(f"{__package__}.{name}")


def lower_node(node: Node, builder: Builder) -> None:
    """Lower the node, or raise `Declined`."""
    if has_lowering(type(node.kernel)):
        _require_safe(node)
    lower(node.kernel, node, builder)
    if gives_zeros(node, builder.rectified):
        builder.rectified.update(node.outputs)


def _require_safe(node: Node) -> None:
    """Native code checks no bounds, so our own kernel's Prepare must have fixed each shape."""
    kernel = node.kernel
    only_if(is_built_in(node), "its kernel is a custom one")
    is_static = node.phase is Phase.STATIC and not any(t.is_dynamic for t in node.outputs)
    only_if(is_static, "its shapes are known only during an invoke")
    only_if(all(t.storage is Storage.ARENA for t in node.outputs), "it writes a variable tensor")
    is_sliced = isinstance(kernel, ScratchLimited) and kernel.is_sliced_on_request
    only_if(not is_sliced, "it works in slices, to keep to scratch_limit")
    read_by_prepare = kernel.inputs_that_decide_shapes(node)
    for tensor in (*node.inputs, *node.outputs):
        if tensor.index != ABSENT and not (tensor in read_by_prepare and not tensor.size):
            require_plain(tensor, lower.dispatch(type(kernel)) in _TAKE_COMPLEX)


def require_plain(tensor: Tensor, may_be_complex: bool = False) -> None:
    dtype, is_complex = tensor.dtype, may_be_complex and tensor.type is TensorType.COMPLEX64
    # This refuses bfloat16 too, which is held as float32 but rounded to fewer bits.
    if dtype.kind not in "iub" and tensor.type is not TensorType.FLOAT32 and not is_complex:
        raise Declined(f"{tensor.type} is not compiled")
    size = tensor.size
    only_if(size, "it has an empty tensor")
    if dtype.kind in "iu" and dtype.itemsize <= 2:
        limits = np.iinfo(dtype)
        only_if(limits.min <= tensor.zero_point <= limits.max, "a zero point does not fit its type")
    else:
        only_if(size < 2**31, "it has a tensor of 2^31 elements or more")

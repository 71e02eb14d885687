"""Rough guesses at what compiling costs and saves, and whether it could change a result's bits.

They depend on the prepared nodes alone, and not on a clock or the cache. So what is decided by
them is decided alike in every process. The seconds are those of a desktop processor.
"""

from collections.abc import Sequence

from pytflite.format.records import ABSENT
from pytflite.kernels.base.move import Move
from pytflite.runtime.node import Node, Phase
from pytflite.runtime.registry import is_built_in
from pytflite.runtime.subgraph import subgraphs_run_by

_COMPILER_START = 0.15
_LOWERING_A_NODE = 2e-4
_COMPILING_A_NODE = 0.006  # twice that with weights, and twice again for integers

_CALLING_NUMPY = 4e-5
_NUMPY_ON_AN_INTEGER = 8e-9
_NUMPY_ON_A_FLOAT = 2e-9
_NUMPY_ON_A_PRODUCT = 3e-11


def with_callees(nodes: Sequence[Node]) -> list[Node]:
    called = (node for subgraph in subgraphs_run_by(nodes) for node in subgraph.nodes)
    return [*nodes, *(node for node in called if node.phase is not Phase.FOLDED)]


def compile_seconds(nodes: Sequence[Node]) -> float:
    """Nodes of one form share a routine, and data movement seldom needs one."""
    forms = {(node.op, *(tensor.shape for tensor in node.inputs)): node for node in nodes}
    sizes = sum(map(_routine_size, forms.values()))
    return _COMPILER_START + _LOWERING_A_NODE * len(nodes) + _COMPILING_A_NODE * sizes


def _routine_size(node: Node) -> int:
    if isinstance(node.kernel, Move):
        return 0
    has_integers = any(output.dtype.kind != "f" for output in node.outputs)
    return (1 if node.kernel.weights_input is None else 2) * (2 if has_integers else 1)


def numpy_seconds(nodes: Sequence[Node]) -> float:
    """Of one invoke. There is no telling how long a loop runs, so that counts as for ever."""
    if any(node.kernel.options == "WhileOptions" for node in nodes):
        return float("inf")
    return sum(map(_node_seconds, nodes))


def _node_seconds(node: Node) -> float:
    seconds = _CALLING_NUMPY
    for output in node.outputs[:1]:
        each = _NUMPY_ON_A_FLOAT if output.dtype.kind == "f" else _NUMPY_ON_AN_INTEGER
        if weights := node.optional(node.kernel.weights_input):
            each += _NUMPY_ON_A_PRODUCT * weights.size / max((*output.shape[-1:], 1))
        seconds += each * output.size
    return seconds


def is_exact(node: Node) -> bool:
    """Whether it gives the same bits on both back ends. Arithmetic on floats may not."""
    tensors = *node.inputs, *node.outputs
    return (
        all(tensor.dtype.kind not in "fc" for tensor in tensors if tensor.index != ABSENT)
        or isinstance(node.kernel, Move)
        or node.kernel.only_converts
        or not is_built_in(node)
    )

"""How much arithmetic a prepared subgraph does, and in which type."""

from collections import Counter

from pytflite.format.enums import TensorType as T
from pytflite.runtime.node import Node, Phase
from pytflite.runtime.subgraph import Subgraph


def work_by_type(subgraph: Subgraph) -> Counter[T]:
    """Multiplications in weighted sums, and one for each value that any other layer gives.

    A layer with float values and integer weights multiplies integers.
    """
    work: Counter[T] = Counter()
    for node in subgraph.nodes:
        if node.phase is not Phase.FOLDED and node.outputs and not node.kernel.only_converts:
            type_, weights = node.outputs[0].type, node.optional(node.kernel.weights_input)
            is_hybrid = type_ is T.FLOAT32 and weights and weights.dtype.kind in "iu"
            work[T.INT8 if is_hybrid else type_] += node.outputs[0].size * _terms(node)
    return work


def _terms(node: Node) -> int:
    if (weights := node.optional(node.kernel.weights_input)) is None:
        return 1
    axis = node.kernel.weights_channel_axis(node.record, weights.ndim)
    if axis is None or not weights.size:
        return 1
    is_stack = node.kernel.channel_axis is None  # of matrices, one of which meets each row
    size = weights.shape[-2] * weights.shape[-1] if is_stack else weights.size
    return size // weights.shape[axis]

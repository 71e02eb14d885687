"""Runs one node again, on its own, leaving the graph that it belongs to as it was."""

from collections.abc import Sequence

from pytflite.arrays import Array
from pytflite.runtime.buffer import BufferKind
from pytflite.runtime.graph import Graph
from pytflite.runtime.node import Node, Phase
from pytflite.runtime.tensor import Storage, Tensor


def can_replay(node: Node) -> bool:
    """Whether the node's outputs depend on its inputs alone, and are all that it changes."""
    return not (
        node.kernel.has_effects
        or any(buffer.kind is BufferKind.STATE for buffer in node.buffers)
        or any(tensor.storage is Storage.STATE for tensor in node.inputs + node.outputs)
    )


def replay(node: Node, inputs: Sequence[Array], graph: Graph) -> Node:
    """A twin of `node` that has been prepared and run on `inputs`, with the options of `graph`."""
    tensors = {
        t.index: Tensor(t.index, t.record, graph.context.budget)
        for t in node.outputs + node.intermediates
    }
    for original, values in zip(node.inputs, inputs, strict=True):
        tensor = tensors[original.index] = Tensor(original.index, original.record)
        tensor.storage, tensor.shape, tensor.data = Storage.FOLDED, values.shape, values
    kernel = graph.kernel_for(node.record)
    twin = Node(
        graph.context, node.subgraph_index, node.index, node.record, kernel, node.tensors | tensors
    )
    twin.schedule()
    assert twin.phase is Phase.FOLDED, "a node that can be replayed folds on constant inputs"
    return twin

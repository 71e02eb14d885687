"""Changes to constants that last for one stepped invoke.

Prepare and the compiler build constants into what they derive, so a constant itself is never
written. Instead each node that reads a changed one is replayed, and its outputs are replaced.
"""

from pytflite.arrays import Array
from pytflite.errors import BadStateError
from pytflite.runtime.graph import Graph
from pytflite.runtime.node import Node
from pytflite.runtime.replay import can_replay, replay
from pytflite.runtime.subgraph import Subgraph
from pytflite.runtime.tensor import Tensor


class Patches:
    def __init__(self) -> None:
        self._values: dict[Tensor, Array] = {}

    def read(self, tensor: Tensor) -> Array:
        return self._values.get(tensor, tensor.data)

    def put(self, subgraph: Subgraph, constant: Tensor, values: Array) -> None:
        if values.tobytes() == self.read(constant).tobytes():
            return
        if constant in subgraph.outputs:
            raise _refusal(constant, "it is an output of its subgraph")
        for node in subgraph.nodes:
            if constant in node.inputs:
                _require_replayable(node, constant)
        self._values[constant] = values

    def apply(self, node: Node, graph: Graph) -> None:
        """Make the outputs of a node that has just run follow from the changes."""
        for output in node.outputs:  # a change in one pass of a loop does not reach the next
            self._values.pop(output, None)
        if not (changed := [tensor for tensor in node.inputs if tensor in self._values]):
            return
        _require_replayable(node, changed[0])  # a dynamic node shows its state only once it has run
        twin = replay(node, [self.read(tensor) for tensor in node.inputs], graph)
        for output, result in zip(node.outputs, twin.outputs, strict=True):
            if result.shape != output.shape and not output.is_dynamic:
                raise BadStateError(
                    f"the change gives {output} the shape {list(result.shape)}, but its shape "
                    "was fixed when the model was prepared"
                )
            if output.is_constant:
                self.put(graph.subgraphs[node.subgraph_index], output, result.data)
            else:
                output.resize(result.shape)
                output.data[...] = result.data


def _require_replayable(node: Node, constant: Tensor) -> None:
    if not can_replay(node):
        raise _refusal(constant, f"{node} reads it, and has state or effects")


def _refusal(constant: Tensor, reason: str) -> BadStateError:
    return BadStateError(f"{constant} is a constant, and cannot be changed: {reason}")

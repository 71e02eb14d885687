"""When each tensor and scratch buffer is in use. Inputs arrive at time 0; node k runs at k + 1."""

from collections.abc import Collection, Sequence

from pytflite.runtime.buffer import Buffer, BufferKind
from pytflite.runtime.node import Node, Phase
from pytflite.runtime.planner import Request
from pytflite.runtime.tensor import Storage, Tensor


def head_requests(
    tensors: Sequence[Tensor], nodes: Sequence[Node], kept: Collection[Tensor]
) -> dict[Tensor | Buffer, Request]:
    """What the head must hold. A kept tensor shares with nothing that is written after it."""
    born = {tensor: node.index + 1 for node in nodes for tensor in node.outputs}
    last_read = {tensor: node.index + 1 for node in nodes for tensor in node.inputs}
    last_read |= dict.fromkeys(kept, nodes[-1].index + 1 if nodes else 0)
    requests: dict[Tensor | Buffer, Request] = {}
    for tensor in tensors:
        if tensor.storage is Storage.ARENA and (tensor in born or tensor in last_read):
            first = born.get(tensor, 0)
            requests[tensor] = Request(tensor.nbytes, first, last_read.get(tensor, first))
    for node in nodes:
        for buffer in node.buffers:
            if node.phase is Phase.STATIC and buffer.kind is BufferKind.SCRATCH:
                requests[buffer] = Request(buffer.nbytes, node.index + 1, node.index + 1)
    return requests


def tail_residents(tensors: Sequence[Tensor], nodes: Sequence[Node]) -> list[Tensor | Buffer]:
    """What lasts across invokes: variable tensors, and persistent and state buffers."""
    variables = [tensor for tensor in tensors if tensor.storage is Storage.STATE]
    buffers = [buffer for node in nodes if node.phase is Phase.STATIC for buffer in node.buffers]
    return [*variables, *(buffer for buffer in buffers if buffer.kind is not BufferKind.SCRATCH)]

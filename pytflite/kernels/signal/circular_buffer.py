"""CIRCULAR_BUFFER: the recent past of a tensor, for streaming convolutions."""

from pytflite.errors import UnsupportedError
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import require, require_rank, require_same_type
from pytflite.kernels.base.shapes import with_dim
from pytflite.kernels.signal.checks import FLAG, positional_options
from pytflite.kernels.signal.ring_buffer import RingBuffer
from pytflite.runtime.node import EarlyStop, Kernel, Node
from pytflite.runtime.registry import register


def _guessed_period(node: Node) -> int:
    """`cycles_max` for a node that has no such option.

    TFLite Micro takes it to be 2, or 1 where the output's shape is that of the last buffer in one
    of two streaming models that it knows.
    """
    subgraph = node.context.subgraph(node.subgraph_index)
    period, layer = 1, 0
    for operator in subgraph.operators[: node.index + 1]:
        if operator is node.record or (operator.op == node.op and not operator.custom_options):
            shape = subgraph.tensors[operator.outputs[0]].shape if operator.outputs else ()
            layer += 1
            is_last = shape[1:2] in [(5,), (13,), (25,)] or (layer == 5 and shape[2:] == (2, 96))
            period, layer = (1, 0) if is_last else (2, layer)
    return period


@register("CIRCULAR_BUFFER")
class CircularBuffer(Kernel):
    """Outputs its last few inputs, oldest first.

    The nodes after it run in only one of every `cycles_max` invokes. The others stop here.
    """

    types = (T.INT8,)

    def prepare(self, node: Node) -> None:
        [x], [output] = node.inputs, node.outputs
        require_same_type(x, output)
        require_rank(x, "the input", 4)
        require(x.shape[:2] == (1, 1), "the input's shape must start with 1, 1")
        stored = output.record.shape
        require(len(stored) == 4 and stored[1] > 0, "the output's stored shape must give the slots")
        output.resize(with_dim(x.shape, 1, stored[1]))
        [period] = positional_options(node, cycles_max=FLAG) if node.options else [0]
        self.period = period if period > 0 else _guessed_period(node)
        if self.period > 1 and node.subgraph_index:
            raise UnsupportedError("it can stop an invoke only from the first subgraph")
        self.cycle = node.state(0)
        self.queue = RingBuffer(node, 1, output.size, x.dtype, output.size, output.zero_point)

    def eval(self, node: Node) -> None:
        [x], [output] = node.inputs, node.outputs
        self.queue.discard(x.size)
        self.queue.write(x.data.reshape(1, x.size))
        output.data[...] = self.queue.peek(output.size).reshape(output.shape)
        self.cycle.data[...] = (self.cycle.data + 1) % self.period
        if self.cycle.data:
            raise EarlyStop(node.index)

"""Kernels that count what the runtime asks of them, and graphs made of those."""

import numpy as np

from pytflite.format.reader import load_model
from pytflite.format.writer import write_model
from pytflite.runtime.graph import Graph
from pytflite.runtime.node import Kernel
from pytflite.runtime.options import RunOptions
from tests.support.cases import POISON


class Probe(Kernel):
    """Subclasses give `compute`, and `shape` unless the output's is the first input's."""

    prepares = evals = 0

    def shape(self, node):
        return node.inputs[0].shape

    def prepare(self, node):
        self.prepares += 1
        node.outputs[0].resize(self.shape(node))

    def eval(self, node):
        self.evals += 1
        node.outputs[0].data[...] = self.compute(*(tensor.data for tensor in node.inputs))


class Total(Probe):
    """One more than the sum of its inputs, by way of a scratch buffer."""

    inputs = (1, 3)

    def prepare(self, node):
        super().prepare(node)
        self.total = node.scratch(node.inputs[0].shape, np.int32)

    def compute(self, *inputs):
        self.total.data[...] = 1
        for values in inputs:
            self.total.data += values
        return self.total.data


class Ramp(Probe):
    """Adds each element's position, from a persistent table."""

    def prepare(self, node):
        super().prepare(node)
        self.table = node.persistent(np.arange(node.inputs[0].size, dtype=np.int32))

    def compute(self, x):
        return x + self.table.data


class Count(Probe):
    """Adds a counter that starts at 10."""

    def prepare(self, node):
        super().prepare(node)
        self.count = node.state(np.int32([10]))

    def compute(self, x):
        self.count.data += 1
        return x + self.count.data - 1


class Tally(Probe):
    """Adds its input to a variable tensor, and gives that."""

    inputs = 2

    def compute(self, x, tally):
        tally += x
        return tally


class Iota(Probe):
    shape_inputs = (0,)

    def shape(self, node):
        return (node.inputs[0].data,)

    def compute(self, length):
        return np.arange(length)


class Size(Probe):
    reads_only_shapes = True

    def shape(self, node):
        return ()

    def eval(self, node):
        node.outputs[0].data[...] = node.inputs[0].size


class Positives(Kernel):
    dynamic_outputs = True

    def eval(self, node):
        x = node.inputs[0].data
        node.outputs[0].resize(x[x > 0].shape)
        node.outputs[0].data[...] = x[x > 0]


class Effect(Total):
    has_effects = True


class Broken(Probe):
    def compute(self, x):
        raise KeyError("a kernel's own bug")


KERNELS = {
    k.__name__: k for k in (Total, Ramp, Count, Tally, Iota, Size, Positives, Effect, Broken)
}


class Running:
    def __init__(self, model, **settings):
        self.graph = Graph(
            load_model(write_model(model)), RunOptions(custom_ops=KERNELS, **settings)
        )
        self.main = self.graph.subgraphs[0]
        self.graph.allocate(self.main)
        self.kernels = [node.kernel for node in self.main.nodes]

    def __call__(self, *inputs):
        """Resize, poison the head and invoke. The outputs are lists."""
        for tensor, values in zip(self.main.inputs, inputs, strict=True):
            self.main.resize_input(tensor, np.shape(values))
        self.graph.allocate(self.main)
        self.main.arena.memory[: self.main.arena.head_size] = POISON
        for tensor, values in zip(self.main.inputs, inputs, strict=True):
            tensor.data[...] = values
        self.main.invoke()
        return [tensor.data.tolist() for tensor in self.main.outputs]

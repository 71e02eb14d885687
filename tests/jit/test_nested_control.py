"""Random nests of loops, branches and calls, whose tensors are swapped, sliced and updated.

Planning lets those share memory, and a mistake there shows only in some arrangements.
"""

import random

import numpy as np
import pytest

from pytflite.format.writer import write_model
from tests.kernels.cases.stateful.control_flow import decomposition
from tests.support.build import Net, const, out, rand
from tests.support.cases import assert_same, run_compiled
from tests.support.flow import counted, is_positive, like, loop

X = rand("int32", (4, 5), low=-9, high=9)
THREE = [X] * 3


class Nest:
    """Each method adds nodes to a net, and returns their results and a function that gives them."""

    def __init__(self, seed):
        self.rng, self.callees = random.Random(seed), []

    def block(self, net, inputs, depth):
        """Three tensors from three."""
        tensors, plan = list(inputs), []
        kinds = [self.add, self.flip, self.update, self.update]
        for _ in range(self.rng.randrange(5)):
            make = self.rng.choice(kinds + [self.call, self.branch, self.repeat] * (depth > 0))
            picked = self.rng.choices(range(len(tensors)), k=3)
            results, function = make(net, [tensors[i] for i in picked], depth - 1)
            tensors += results
            plan.append((function, picked))
        chosen = self.rng.choices(range(len(tensors)), range(1, len(tensors) + 1), k=3)

        def run(*values):
            values = list(values)
            for function, picked in plan:
                values += function(*(values[i] for i in picked))
            return [values[i] for i in chosen]

        return [tensors[i] for i in chosen], run

    def add(self, net, inputs, depth):
        return [net.op("SUB", inputs[:2], like(X))], lambda a, b, _: [a - b]

    def flip(self, net, inputs, depth):
        return [net.op("REVERSE_V2", [inputs[0], const([0])], like(X))], lambda a, *_: [a[::-1]]

    def update(self, net, inputs, depth):
        at = self.rng.randrange(4)
        row = net.op("SLICE", [inputs[1], const([3, 0]), const([1, 5])], out("int32"))
        updated = net.op("DYNAMIC_UPDATE_SLICE", [inputs[0], row, const([at, 0])], like(X))
        return [updated], lambda a, b, _: [np.vstack([a[:at], b[3:], a[at + 1 :]])]

    def callee(self, depth):
        net = Net()
        results, function = self.block(net, [net.input(X) for _ in THREE], depth)
        self.callees.append(net.subgraph(*results))
        return len(self.callees), function

    def call(self, net, inputs, depth):
        index, function = self.callee(depth)
        return net.op("STABLEHLO_COMPOSITE", inputs, THREE, **decomposition(index)), function

    def branch(self, net, inputs, depth):
        (then, first), (otherwise, second) = self.callee(depth), self.callee(depth)
        corner = net.op("SLICE", [inputs[0], const([0, 0]), const([1, 1])], out("int32"))
        indices = {"then_subgraph_index": then, "else_subgraph_index": otherwise}
        results = net.op("IF", [is_positive(net, corner), *inputs], THREE, **indices)
        return results, lambda *values: (first if values[0][0, 0] > 0 else second)(*values)

    def repeat(self, net, inputs, depth):
        passes, made = self.rng.randrange(4), []

        def step(net, *values):
            made.extend(self.block(net, values, depth))
            return made[0]

        def run(*values):
            for _ in range(passes):
                values = made[1](*values)
            return list(values)

        pair = counted(step, *THREE)
        self.callees += pair
        return loop(net, [const([passes]), *inputs], THREE, len(self.callees) - 1)[1:], run


@pytest.mark.parametrize("seed", range(12))
def test_a_nest_gives_what_python_does(seed):
    nest, net = Nest(seed), Net(seed)
    results, function = nest.repeat(net, [net.input(X) for _ in THREE], depth=2)
    content, feeds = write_model(net.model(*results, callees=nest.callees)), net.feeds(4)
    assert_same(run_compiled(content, feeds), [function(*feed) for feed in feeds])

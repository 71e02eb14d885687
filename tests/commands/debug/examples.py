"""Small models with something to find in them."""

from dataclasses import replace

import numpy as np

from pytflite import Interpreter
from pytflite.format.reader import load_model
from pytflite.format.writer import write_model
from tests.support.build import Net, const, given, out, rand
from tests.support.flow import COUNTER, counted, like, loop, program

X = rand("float32", (2, 3))
RAMP = np.arange(6, dtype=np.float32).reshape(2, 3)
HOSTILE = "[bold red]\x1b[2J<script>alert(1)</script>&" + "x" * 200


def doubling_loop():
    """Node 1 is a WHILE whose body, subgraph 2, doubles x in its node 1. Takes a count and x."""

    def doubled(net, x):
        return [net.op("ADD", [x, x], like(X))]

    def main(net, count, x):
        plus_one = net.op("ADD", [x, const(1, "float32")], like(X))
        _, result = loop(net, [count, plus_one], [X])
        return [net.op("MUL", [result, const(10, "float32")], like(X))]

    return program(main, COUNTER, X, callees=counted(doubled, X))(Net())


def doubled_row():
    """Takes a row's index and x. Node 0 doubles x, and node 1 fails if there is no such row."""

    def main(net, row, x):
        return [net.op("GATHER", [net.op("ADD", [x, x], like(X)), row], out("float32"))]

    return program(main, COUNTER, X)(Net())


def folded_weights():
    """x @ (2 * [[1, 2, 3]]).T, where nodes 0 and 1 make the weights and are folded."""
    net = Net()
    x = net.input(X)
    stored = const([[1, 2, 3]], "int8", scale=1.0)
    weights = net.op("DEQUANTIZE", [stored], out("float32"))
    doubled = net.op("ADD", [weights, weights], out("float32"))
    return net.model(net.op("FULLY_CONNECTED", [x, doubled, None], out("float32")))


def words():
    """Joins two strings, which end in zero bytes, to its input."""
    net = Net()
    x = net.input(given("string", np.array([b"a"], object)))
    others = const(np.array([b"nul\0", b"\0\0"], object), "string")
    return net.model(net.op("CONCATENATION", [x, others], out("string"), axis=0))


def edited(model, index, **fields):
    """The model with other fields in one tensor of its first subgraph."""
    main, *callees = model.subgraphs
    tensors = list(main.tensors)
    tensors[index] = replace(tensors[index], **fields)
    return replace(model, subgraphs=(replace(main, tensors=tuple(tensors)), *callees))


def with_nan_weight(path, node):
    model = load_model(path)
    index = model.subgraphs[0].operators[node].inputs[1]
    weights = np.frombuffer(model.subgraphs[0].tensors[index].data, np.float32).copy()
    weights[5] = np.nan
    return edited(model, index, data=memoryview(weights.tobytes()))


def ready(model, *inputs, **options):
    """An interpreter with its inputs set, that has not run."""
    content = model if isinstance(model, bytes) else write_model(model)
    interpreter = Interpreter(model_content=content, **options)
    interpreter.allocate_tensors()
    for details, value in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(details["index"], value)
    return interpreter


def output_of(interpreter):
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])


def drawn_inputs(content, seed=0):
    rng = np.random.default_rng(seed)
    return [
        rand(np.dtype(details["dtype"]).name, details["shape"]).draw(rng)
        for details in Interpreter(model_content=content).get_input_details()
    ]

"""Writes small ONNX files. The numbers are those of the fields in onnx.proto."""

import numpy as np

from pytflite.format.packing import unpack
from pytflite.format.reader import load_model
from tests.commands.compare.examples import FLOAT


def varint(number):
    return bytes([number & 127 | 128]) + varint(number >> 7) if number > 127 else bytes([number])


def message(*fields):
    encoded = b""
    for number, value in fields:
        if isinstance(value, int):
            encoded += varint(number << 3) + varint(value)
        else:
            payload = value.encode() if isinstance(value, str) else value
            encoded += varint(number << 3 | 2) + varint(len(payload)) + payload
    return encoded


def node(op, inputs, output, **attributes):
    def attribute(name, value):
        if isinstance(value, int):
            return message((1, name), (3, value), (20, 2))
        return message((1, name), *((8, item) for item in value), (20, 7))

    listed = [(5, attribute(*item)) for item in attributes.items()]
    return message(*((1, name) for name in inputs), (2, output), (4, op), *listed)


def value_info(name, shape):
    sizes = [(1, message((2 if isinstance(size, str) else 1, size))) for size in shape]
    return message((1, name), (2, message((1, message((1, 1), (2, message(*sizes)))))))


def onnx_model(nodes, inputs, outputs, weights=None, external=None):
    """With `external`, the weights go to that file."""
    initializers, stored = [], b""
    for name, values in (weights or {}).items():
        data = values.astype(np.float32).tobytes()
        where = [(9, data)]
        if external:
            entries = {"location": external.name, "offset": len(stored), "length": len(data)}
            where = [*((13, message((1, k), (2, str(v)))) for k, v in entries.items()), (14, 1)]
            stored += data
            external.write_bytes(stored)
        initializers.append(message(*((1, n) for n in values.shape), (2, 1), (8, name), *where))
    graph = message(
        *((1, item) for item in nodes),
        (2, "graph"),
        *((5, item) for item in initializers),
        *((11, value_info(*item)) for item in inputs.items()),
        *((12, value_info(*item)) for item in outputs.items()),
    )
    return message((1, 8), (7, graph), (8, message((2, 13))))


def digits_onnx(external=None):
    """The demo model as PyTorch would export it: channels first, nothing fused, other names."""
    main, weights = load_model(FLOAT).subgraphs[0], {}
    layouts = {0: (0, 3, 1, 2), 1: (3, 0, 1, 2), 2: (0, 3, 1, 2), 5: (0, 3, 1, 2), 7: (0, 1)}
    for at, axes in layouts.items():
        w, b = (unpack(t, t.data) for t in (main.tensors[i] for i in main.operators[at].inputs[1:]))
        weights |= {f"w{at}": w.transpose(axes), f"b{at}": b}
    weights["w7"] = weights["w7"].reshape(10, 2, 2, 32).transpose(0, 3, 1, 2).reshape(10, 128)
    nodes = [
        node("Conv", ["pixels", "w0", "b0"], "c0", pads=[1] * 4),
        node("Relu", ["c0"], "r0"),
        node("Conv", ["r0", "w1", "b1"], "c1", pads=[1] * 4, group=16),
        node("Relu", ["c1"], "r1"),
        node("Conv", ["r1", "w2", "b2"], "c2"),
        node("Add", ["r0", "c2"], "sum"),
        node("MaxPool", ["sum"], "pooled", kernel_shape=[2, 2], strides=[2, 2]),
        node("Conv", ["pooled", "w5", "b5"], "c5"),
        node("Relu", ["c5"], "r5"),
        node("Flatten", ["r5"], "flat"),
        node("Gemm", ["flat", "w7", "b7"], "dense", transB=1),
        node("Softmax", ["dense"], "probabilities"),
    ]
    ends = {"pixels": ["batch", 1, 8, 8]}, {"probabilities": ["batch", 10]}
    return onnx_model(nodes, *ends, weights, external)


def if_node(condition, output, source, shape):
    """Either branch passes on `source`, which is no input of the node."""

    def branch(name):
        body = node("Identity", [source], name)
        graph = message((1, body), (2, name), (12, value_info(name, shape)))
        return 5, message((1, f"{name}_branch"), (6, graph), (20, 5))

    return message((1, condition), (2, output), (4, "If"), branch("then"), branch("else"))

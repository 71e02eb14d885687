"""Models with planted faults, and the demo model as an ONNX file."""

from dataclasses import replace
from pathlib import Path

import numpy as np

import pytflite
from pytflite.format.packing import unpack
from pytflite.format.reader import load_model
from pytflite.format.writer import write_model
from tests.support.build import Net, const, out, rand

MODELS = Path(__file__).parents[3] / "models"
FLOAT, INT8 = MODELS / "digits_float32.tflite", MODELS / "digits_int8.tflite"
KERAS = MODELS / "digits_keras.npz"
IMAGES = np.load(KERAS)["image"][:4]
RANDOM = pytflite.Inputs(random=True)


def compare(a, b, inputs=None, **options):
    return pytflite.compare(a, b, inputs, **{"backend": "numpy"} | options)


def edited(source, tensors=None, **fields):
    """A model's bytes, with some tensors and some fields of the first subgraph replaced."""
    model = load_model(source)
    main = model.subgraphs[0]
    records = tuple((tensors or {}).get(i, tensor) for i, tensor in enumerate(main.tensors))
    return write_model(replace(model, subgraphs=(replace(main, tensors=records, **fields),)))


def scrambled(source, node):
    main = load_model(source).subgraphs[0]
    index = main.operators[node].inputs[1]
    weights = main.tensors[index]
    values = np.random.default_rng(0).permutation(unpack(weights, weights.data).ravel())
    return edited(source, {index: replace(weights, data=memoryview(values.tobytes()))})


def coarsened(source, node, factor):
    """As a converter would write it after an outlier: the next layers' biases follow the scale."""
    main = load_model(source).subgraphs[0]

    def rescaled(tensor):
        scales = tensor.quantization.scales * np.float32(factor)
        return replace(tensor, quantization=replace(tensor.quantization, scales=scales))

    (index,) = main.operators[node].outputs
    changed = {index: rescaled(main.tensors[index])}
    for operator in main.operators:
        if operator.inputs[0] == index and len(operator.inputs) == 3:
            bias = main.tensors[operator.inputs[2]]
            values = np.rint(unpack(bias, bias.data) / factor).astype(np.int32)
            changed[operator.inputs[2]] = replace(rescaled(bias), data=memoryview(values.tobytes()))
    return edited(source, changed)


def anonymous(source):
    model = load_model(source)
    main = model.subgraphs[0]
    main = replace(main, tensors=tuple(replace(tensor, name="") for tensor in main.tensors))
    return write_model(replace(model, subgraphs=(main,), signatures=()))


def with_float_ends(source):
    """An integer model between a QUANTIZE and a DEQUANTIZE, which take its ends' names."""
    model, net = load_model(source), Net()
    main = model.subgraphs[0]
    (first,), (last,) = main.inputs, main.outputs
    net.tensors = list(main.tensors)
    x = net.input(rand("float32", main.tensors[first].shape))
    net.op("QUANTIZE", [x], out("int8"))
    net.operators = [replace(net.operators[0], outputs=(first,)), *main.operators]
    y = net.op("DEQUANTIZE", [last], out("float32"))
    for outer, inner in ((x, first), (y, last)):
        net.tensors[outer] = replace(net.tensors[outer], name=main.tensors[inner].name)
        net.tensors[inner] = replace(net.tensors[inner], name=f"inner{inner}")
    return write_model(net.model(y))


def unary(*ops, shape=(1, 6), order=None):
    """A float model with an output for each operator."""
    net = Net()
    x = net.input(rand("float32", shape))
    outputs = [net.op(op, [x], out("float32")) for op in ops]
    return write_model(net.model(*(outputs[at] for at in order or range(len(ops)))))


def plus(values):
    """Adds a constant to its input."""
    net, addend = Net(), const(np.asarray(values, np.float32), "float32")
    y = net.op("ADD", [rand("float32", np.shape(values)), addend], out("float32"))
    return write_model(net.model(y))


def tensors_of(source, x):
    """Each node's output, by its tensor's index."""
    interpreter = pytflite.Interpreter(model_content=Path(source).read_bytes(), backend="numpy")
    interpreter.run(x)
    return {step.outputs[0].index: step.outputs[0].data.copy() for step in interpreter.steps()}

"""Remake models/damaged/ from the demo models, and the chart of its repair in docs/.

One channel of the depthwise layer is made much larger, and the next layer's weights for it as much
smaller. The float model computes what it did. Its conversion is what a converter would write: the
channel sets the tensor's scale, and leaves the others a few steps.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import pytflite
from pytflite.format import edit
from pytflite.format.packing import pack, unpack
from pytflite.format.reader import load_model
from pytflite.format.records import Quantization
from pytflite.format.writer import write_model

ROOT = Path(__file__).resolve().parents[1]
MODELS, DAMAGED = ROOT / "models", ROOT / "models/damaged"
DEPTHWISE, POINTWISE = 1, 2  # the nodes
FACTOR = 200


def operands(model, node):
    """The indices of a layer's input, weights, bias and output."""
    operator = model.subgraphs[0].operators[node]
    return *operator.inputs, *operator.outputs


def values_of(model, index):
    tensor = model.subgraphs[0].tensors[index]
    return unpack(tensor, tensor.data)


def channel_maxima(model, images):
    interpreter = pytflite.Interpreter(
        model_content=write_model(model), experimental_preserve_all_tensors=True
    )
    maxima = []
    for image in images:
        interpreter.run(image[None])
        maxima.append(interpreter.get_tensor(operands(model, DEPTHWISE)[3]).max((0, 1, 2)))
    return np.max(maxima, axis=0)


def with_outlier(model, factors):
    (_, weights, bias, _), reader = operands(model, DEPTHWISE), operands(model, POINTWISE)[1]
    tensors, changed = model.subgraphs[0].tensors, {}
    for index, by in ((weights, factors), (bias, factors), (reader, 1 / factors)):
        data = pack(values_of(model, index) * by, tensors[index].type)
        changed[index] = replace(tensors[index], data=data)
    return edit.replace_tensors(model, 0, changed)


def converted(model, float_model, largest):
    """The int8 model, with the two layers quantised from the float one's."""
    tensors = list(model.subgraphs[0].tensors)

    def store(index, scales, zero_point=0, axis=0, steps=None):
        scales = np.ravel(scales).astype(np.float32)
        quantization = Quantization(scales, np.full(scales.size, zero_point), axis)
        data = None if steps is None else pack(np.rint(steps), tensors[index].type)
        tensors[index] = replace(tensors[index], data=data, quantization=quantization)

    store(operands(model, DEPTHWISE)[3], largest / 255, -128)
    for node, axis in ((DEPTHWISE, 3), (POINTWISE, 0)):
        x, weights, bias, _ = operands(model, node)
        real_weights, real_bias = (
            values_of(float_model, i) for i in operands(float_model, node)[1:3]
        )
        scales = np.abs(real_weights).max(tuple({0, 1, 2, 3} - {axis}), keepdims=True) / 127
        store(weights, scales, axis=axis, steps=real_weights / scales)
        scales = scales.ravel() * tensors[x].quantization.scales
        store(bias, scales, steps=real_bias / scales)
    return edit.replace_tensors(model, 0, dict(enumerate(tensors)))


def damaged_pair():
    images = np.load(MODELS / "digits_test.npz")["image"]
    sound = load_model(MODELS / "digits_float32.tflite")
    maxima = channel_maxima(sound, images)
    factors = np.where(maxima == maxima.max(), FACTOR, 1).astype(np.float32)
    original = with_outlier(sound, factors)
    int8 = converted(load_model(MODELS / "digits_int8.tflite"), original, FACTOR * maxima.max())
    return write_model(original), write_model(int8)


def main():
    DAMAGED.mkdir(exist_ok=True)
    paths = DAMAGED / "digits_float32.tflite", DAMAGED / "digits_int8.tflite"
    for path, content in zip(paths, damaged_pair(), strict=True):
        path.write_bytes(content)
    with tempfile.TemporaryDirectory() as folder:
        output, chart = Path(folder, "mended.tflite"), ROOT / "docs/repair-chart.svg"
        pytflite.repair(*paths, MODELS / "digits_test.npz", output, chart=chart)


if __name__ == "__main__":
    main()

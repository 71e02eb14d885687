"""Faults planted in sound conversions, and a judge that uses only the wheels and plain maths."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from pytflite.format import edit
from pytflite.format.enums import TensorType as T
from pytflite.format.packing import pack, unpack
from pytflite.format.reader import load_model
from pytflite.format.records import Quantization
from pytflite.format.writer import write_model
from tests.support.manual import ROOT
from tests.support.wheels import run_wheel

DIGITS = np.load(ROOT / "models/digits_test.npz")["image"]
SEEN_DIGITS, UNSEEN_DIGITS = DIGITS[:48], DIGITS[200:300]


def pair(path, mode="int8"):
    """The bytes of a float model and of a conversion. `path` has {} for the mode."""
    return tuple(Path(ROOT, path.format(each)).read_bytes() for each in ("float32", mode))


def quantizer_pair(name, mode="int8"):
    return pair(f"tests/commands/repair/models/{name}.{{}}.tflite", mode)


def noise_for(content, count, seed):
    graph = load_model(content).subgraphs[0]
    shape = graph.tensors[graph.inputs[0]].shape[1:]
    return np.random.default_rng(seed).normal(size=(count, *shape)).astype(np.float32)


def native_outputs(wheel, content, samples):
    """The first output, in real units."""
    graph = load_model(content).subgraphs[0]
    first, last = graph.tensors[graph.inputs[0]], graph.tensors[graph.outputs[0]]
    if first.is_quantized:
        steps = np.rint(samples / first.quantization.scales) + first.quantization.zero_points
        samples = steps.clip(*first.type.limits).astype(first.type.dtype)
    runs = run_wheel(wheel, content, [[sample[None]] for sample in samples])
    outputs = np.concatenate([run[0] for run in runs]).astype(float)
    if last.is_quantized:
        return (outputs - last.quantization.zero_points) * last.quantization.scales
    return outputs


def native_sqnr(wheel, original, content, samples, part=...):
    wanted = native_outputs("litert", original, samples)[part]
    got = native_outputs(wheel, content, samples)[part]
    return 10 * np.log10(np.square(wanted).sum() / max(np.square(got - wanted).sum(), 1e-30))


def with_tensors(content, change):
    """`change(index, tensor)` gives each tensor's new record."""
    model = load_model(content)
    changed = {i: change(i, tensor) for i, tensor in enumerate(model.subgraphs[0].tensors)}
    return write_model(edit.replace_tensors(model, 0, changed))


def rescaled(content, factor, indices):
    """These activations with other scales, and the biases that depend on them to match."""
    graph = load_model(content).subgraphs[0]
    layers = [o for o in graph.operators if o.op.endswith(("CONV_2D", "FULLY_CONNECTED"))]
    biases = {i for o in layers if o.inputs[0] in indices for i in o.inputs[2:]}

    def change(index, tensor):
        if index not in {*indices, *biases}:
            return tensor
        scales = tensor.quantization.scales * np.float32(factor)
        data = tensor.data and pack(np.rint(unpack(tensor, tensor.data) / factor), tensor.type)
        return replace(tensor, data=data, quantization=replace(tensor.quantization, scales=scales))

    return with_tensors(content, change)


def miscalibrated(content, factor):
    """As if calibrated on weaker or stronger inputs. Ends and prescribed scales stay."""
    graph = load_model(content).subgraphs[0]
    free = [o for o in graph.operators if o.op not in ("SOFTMAX", "LOGISTIC", "TANH", "QUANTIZE")]
    inner = {o.outputs[0] for o in free if graph.tensors[o.outputs[0]].is_quantized}
    return rescaled(content, factor, inner - set(graph.outputs))


def with_one_weight_scale(content, type_):
    """Each layer's weights with one scale. In uint8, so are the activations."""
    graph = load_model(content).subgraphs[0]
    tensors, shift = dict(enumerate(graph.tensors)), 128 * (type_ is T.UINT8)

    def store(index, type_, scale, zero_point):
        old, data = graph.tensors[index], None
        if old.data:
            shape = [-1 if at == old.quantization.axis else 1 for at in range(len(old.shape))]
            real = unpack(old, old.data) * old.quantization.scales.reshape(shape)
            data = pack(np.rint(real / scale) + zero_point, type_)
        quantization = Quantization(np.float32([scale]), np.int64([zero_point]))
        tensors[index] = replace(old, type=type_, data=data, quantization=quantization)

    for index, tensor in enumerate(graph.tensors):
        if tensor.type is T.INT8 and not tensor.data:
            found = tensor.quantization
            store(index, type_, found.scales[0], found.zero_points[0] + shift)
    for operator in graph.operators:
        if len(operator.inputs) == 3:
            x, weights, bias = operator.inputs
            scale = tensors[weights].quantization.scales.max()
            store(weights, type_, scale, shift)
            store(bias, T.INT32, scale * tensors[x].quantization.scales[0], 0)
    return with_tensors(content, lambda index, _: tensors[index])

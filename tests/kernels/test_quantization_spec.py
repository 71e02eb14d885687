"""The kernels' declarations, against what TensorFlow's converter writes."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from pytflite.format.reader import load_model
from pytflite.kernels.quantization_spec import INT8_WEIGHT_LIMIT, constraints_of
from pytflite.runtime.declarations import Declarations, input_index
from pytflite.runtime.registry import declarations_of

CONVERTED = Path(__file__).parents[1] / "converted"


def nodes(pattern):
    for path in sorted(CONVERTED.glob(pattern)):
        for subgraph in load_model(path).subgraphs:
            for operator in subgraph.operators:
                yield operator, subgraph.tensors


def parameters(tensor):
    return tensor.quantization.scales.item(), tensor.quantization.zero_points.item()


def test_the_converter_keeps_every_constraint():
    seen = Counter()
    for operator, tensors in nodes("*.int*.tflite"):
        found = constraints_of(operator, tensors)
        for x, output in found.same_parameters:
            assert parameters(tensors[x]) == parameters(tensors[output])
        for output, fixed in found.fixed_parameters.items():
            assert parameters(tensors[output]) == fixed
        for index in found.symmetric:
            assert parameters(tensors[index])[1] == 0
        seen.update(name for name, constraint in vars(found).items() if constraint)
    assert len(seen) == 4


def test_a_layer_s_roles_are_the_converter_s():
    seen = set()
    for operator, tensors in nodes("*.int*.tflite"):
        layer = constraints_of(operator, tensors).layer
        if layer and layer.bias is not None:
            x, weights, bias = tensors[layer.x], tensors[layer.weights], tensors[layer.bias]
            assert bias.type in layer.bias_types
            assert bias.shape == (weights.shape[layer.channel_axis],)
            assert np.frombuffer(weights.data, np.int8).min() >= -INT8_WEIGHT_LIMIT
            product = x.quantization.scales * weights.quantization.scales
            np.testing.assert_allclose(bias.quantization.scales, product, rtol=1e-6)
            seen.add(operator.op)
    assert seen == {"CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV"}


def test_the_state_inputs_are_the_converter_s_variable_tensors():
    count = 0
    for operator, tensors in nodes("*.tflite"):
        states = {input_index(operator, at) for at in declarations_of(operator).state_inputs}
        assert states == {i for i in operator.inputs if i >= 0 and tensors[i].is_variable}
        count += len(states)
    assert count


def test_a_custom_operator_does_not_take_a_builtin_s_roles():
    operator, _ = next(node for node in nodes("cnn.int8.tflite") if node[0].op == "CONV_2D")
    assert declarations_of(replace(operator, version=99)).bias_input == 2
    assert declarations_of(replace(operator, is_custom=True)) is Declarations

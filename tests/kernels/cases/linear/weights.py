"""The ways in which weights are stored."""

from dataclasses import replace

import numpy as np

from pytflite.format.enums import Activation
from tests.support.build import const, out, rand
from tests.support.cases import BOTH, LITERT, Case, Refusal, case, refusal
from tests.support.layers import layer, sliding
from tests.support.storage import blockwise, narrowed, sparse

FC = "FULLY_CONNECTED"
OPTIMISED = ("litert-default", "litert-undelegated")
GEOMETRY = {
    FC: ((3, 21), (7, 21), 0, {}),
    "CONV_2D": ((2, 5, 4, 3), (5, 3, 3, 3), 0, sliding()),
    "DEPTHWISE_CONV_2D": ((2, 5, 4, 3), (1, 3, 3, 3), 3, sliding(depth_multiplier=1)),
}


def packed(op, format_, type_, wheels, per_channel=True):
    *shapes, options = GEOMETRY[op]
    (x, weights, bias), output = layer(format_, *shapes, per_channel=per_channel)
    weights = narrowed(weights, type_)
    if bias.scale is not None:
        bias = replace(bias, scale=np.float32(x.scale) * weights.scale.astype(np.float32))
    return case(op, [x, weights, bias], output, wheels=wheels, **options)


def int16_weights(format_, per_channel):
    (x, weights, bias), output = layer(format_, (9, 40), (30, 40), per_channel=per_channel)
    weights = replace(weights, type="int16", scale=weights.scale / 256, low=None)
    bias = replace(bias, scale=bias.scale / 256)
    bias_type = 2 if format_ == "int16/32" else 4
    return case(FC, [x, weights, bias], output, wheels=LITERT, quantized_bias_type=bias_type)


def halves(type_, through_dequantize):
    """Sixteenths, which both types hold exactly."""
    values = np.arange(-12, 12).reshape(4, 6) / 16

    def build(net):
        weights = const(values, type_)
        if through_dequantize:
            weights = net.op("DEQUANTIZE", [weights], out("float32"))
        return net.model(net.op(FC, [rand("float32", (3, 6)), weights], out("float32")))

    wheels = LITERT if through_dequantize and type_ == "float16" else ()
    return Case(f"{FC}-{type_}", build, wheels, lambda x: [(x @ values.T).astype(np.float32)])


def through_uint4(net):
    narrow = net.op("QUANTIZE", [rand("float32", (3, 7))], out("uint4", scale=0.3, zero_point=6))
    return net.model(net.op("DEQUANTIZE", [narrow], out("float32")))


def blockwise_layer(shape=(6, 64), size=32, x="float32", **keywords):
    def build(net):
        weights = blockwise(net, "int4", shape, size, **keywords)
        inputs = [rand(x, (3, shape[1])), weights, const(rand("float32", shape[:1]))]
        return net.model(net.op(FC, inputs, out(x), asymmetric_quantize_inputs=True))

    return build


def with_block_zero_points(net):
    zero_points = net.tensor(const(np.ones((6, 2))))
    return blockwise_layer(zero_points=zero_points)(net)


def sparse_layer(format_, levels, blocks=(), per_channel=False, **options):
    (x, weights, bias), output = layer(format_, (90, 64), (24, 64), per_channel=per_channel)
    inputs = [x, sparse(weights, levels, blocks), bias]
    return case(FC, inputs, output, wheels=LITERT, note=f"sparse-{levels}", **options)


def sparse_on_ties():
    """A ratio of exactly one half, where fixed point and the dense kernel's float part."""
    x, weights = rand("int8", (9, 64), scale=0.5), rand("int8", (8, 64), scale=0.25, low=-1, high=1)
    inputs = [replace(x, low=-20, high=20), sparse(weights, "dcd", [(1, 16)]), None]
    return case(FC, inputs, out("int8", scale=0.25), wheels=LITERT, note="sparse-ties")


def densify(type_, shape, *layout, wheels=LITERT, expected=None, **keywords):
    spec = sparse(rand(type_, shape), *layout, **keywords)
    return case("DENSIFY", [spec], out(type_), wheels=wheels, expected=expected)


def shuffled(batch, weight_shape=(256, 48)):
    output = out("int16", scale=2**-12)
    (x, weights, bias), _ = layer("uint8", (batch, weight_shape[1]), weight_shape)
    inputs = [replace(x, zero_point=128), replace(weights, zero_point=128), bias]

    def build(net):
        result, _ = net.op(FC, inputs, [output, out("uint8", x.shape)], weights_format=1)
        return net.model(result)

    return build


CASES = [
    *(packed(op, "int8", "int4", BOTH, per_channel=op != FC) for op in GEOMETRY),
    packed(FC, "int8", "int4", LITERT),
    *(packed(op, f, "int4", LITERT) for op in (FC, "CONV_2D") for f in ("int16", "hybrid")),
    *(packed(FC, f, "int2", LITERT) for f in ("int8", "int16", "hybrid")),
    *(packed(FC, f, t, LITERT, False) for f in ("int8", "hybrid") for t in ("int4", "int2")),
    *(int16_weights(f, per_channel) for f in ("int16", "int16/32") for per_channel in (0, 1)),
    *(halves(t, through) for t in ("float16", "bfloat16") for through in (True, False)),
    *(
        case("DEQUANTIZE", [const(rand(t, (3, 5), **scales))], out("float32"), wheels=LITERT)
        for t in ("int2", "uint4")
        for scales in ({"scale": 0.3, "zero_point": 1}, {"scale": [0.1, 0.2, 0.7]})
    ),
    Case("QUANTIZE-uint4", through_uint4, LITERT),
    Case(f"{FC}-blockwise", blockwise_layer(), OPTIMISED),
    Case(f"{FC}-blockwise", blockwise_layer((9, 256), 64), OPTIMISED),
    sparse_layer("float32", "dc", fused_activation_function=Activation.RELU),
    sparse_layer("float32", "dcd", [(1, 4)]),
    *(sparse_layer(f, "dcd", [(1, 16)], each) for f in ("int8", "hybrid") for each in (0, 1)),
    sparse_layer("hybrid", "dcd", [(1, 16)], asymmetric_quantize_inputs=True),
    sparse_on_ties(),
    densify("float32", (5, 7), "dc"),
    densify("float32", (5, 7), "cc", order=(1, 0), index_type=np.uint8),
    densify("float16", (6, 1, 1, 9), "dddc", index_type=np.uint16),
    densify("int8", (6, 8), "dcdd", [(0, 3), (1, 2)]),
    densify("float32", (4, 3, 6), "cdcd", [(2, 3)], order=(2, 0, 1, 3), density=0.7),
    densify("float32", (6, 6), "dcdd", [(0, 2), (1, 2)], order=(0, 1, 3, 2)),
    densify("int8", (2, 3), "dc", density=0, wheels=(), expected=lambda: [np.zeros((2, 3), "i1")]),
    *(Case(f"{FC}-shuffled", shuffled(batch), LITERT) for batch in (1, 4)),
]

REFUSALS = [
    Refusal("ragged blocks", blockwise_layer(size=24), "not made of blocks of 24"),
    Refusal("empty blocks", blockwise_layer(size=0), "not made of blocks of 0"),
    Refusal("few scales", blockwise_layer(scales=const([1], "float16")), "6 by 2 values"),
    Refusal("blockwise int8", blockwise_layer(x="int8"), "must be float32"),
    Refusal("block zero points", with_block_zero_points, "with zero points"),
    Refusal("ragged tiles", shuffled(1, (4, 20)), "4x16 tiles"),
    refusal(FC, *layer("uint8", (1, 16), (4, 16)), weights_format=2, match="format 2 is unknown"),
    refusal("DENSIFY", [const(rand("float32", (2,)))], out("float32"), match="sparse constant"),
]

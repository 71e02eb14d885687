from dataclasses import replace

import numpy as np

from pytflite.format.enums import Activation, Padding
from tests.support.build import const, rand
from tests.support.cases import LITERT, case, refusal
from tests.support.layers import WHEELS, activations, dilated, layer, sliding

VALID = Padding.VALID

# The input's shape, the weights' shape, and options.
CONVS = [
    ((1, 6, 7, 3), (8, 3, 3, 3), sliding()),
    ((2, 9, 8, 5), (19, 3, 2, 5), sliding((2, 3), activation=Activation.RELU)),
    ((1, 5, 13, 16), (40, 1, 1, 16), sliding(activation=Activation.RELU6)),
    ((1, 9, 11, 4), (3, 2, 3, 4), sliding(padding=VALID, **dilated(3, 2))),
    ((1, 12, 5, 1), (70, 10, 4, 1), sliding((2, 2), activation=Activation.RELU_N1_TO_1)),
    ((1, 7, 7, 6), (17, 1, 1, 6), sliding((2, 2))),
    ((2, 3, 4, 135), (2, 1, 1, 135), sliding()),
    ((1, 9, 10, 33), (24, 3, 3, 33), sliding(activation=Activation.RELU)),
]
DEPTHWISES = [
    ((1, 6, 7, 8), (1, 3, 3, 8), sliding(depth_multiplier=1)),
    ((2, 9, 15, 35), (1, 3, 3, 35), sliding((2, 2), 0, Activation.RELU6, depth_multiplier=1)),
    ((1, 8, 9, 3), (1, 2, 3, 6), sliding(padding=VALID, depth_multiplier=2, **dilated(2, 3))),
    ((1, 12, 9, 1), (1, 10, 8, 8), sliding((2, 2), 0, Activation.RELU, depth_multiplier=8)),
    ((2, 7, 9, 6), (1, 3, 2, 6), sliding((2, 1), depth_multiplier=1, **dilated(2, 2))),
    ((1, 20, 1, 16), (1, 9, 1, 16), sliding(depth_multiplier=1, **dilated(2, 1))),
    ((1, 6, 11, 48), (1, 5, 5, 48), sliding((1, 2), depth_multiplier=1)),
]


def conv(format_, x, weights, options, make=case, **keywords):
    return make("CONV_2D", *layer(format_, x, weights), **options, **keywords)


def depthwise(format_, x, weights, options, make=case, **keywords):
    return make("DEPTHWISE_CONV_2D", *layer(format_, x, weights, 3), **options, **keywords)


def with_run_time_weights(format_):
    (x, *constants), output = layer(format_, (1, 5, 5, 3), (4, 3, 3, 3))
    inputs = [x, *(replace(spec, is_constant=False) for spec in constants)]
    return case("CONV_2D", inputs, output, note="run-time-weights", **sliding())


def saturating(format_):
    """Every product is as large as it can be, which overflows any 16-bit partial sum."""
    x = replace(activations(format_, (1, 3, 3, 640), zero_point=-128), low=126)
    (x, weights, bias), output = layer(format_, x, (5, 3, 3, 640))
    output = replace(output, scale=output.scale * 400)
    return case("CONV_2D", [x, replace(weights, low=126), bias], output, **sliding())


def magnifying(activation):
    """The channels' ratios run from well below one half to well above one."""
    x = replace(activations("int8", (1, 4, 9, 1), zero_point=0), low=-9, high=9)
    scales = np.geomspace(0.05, 5, 18)
    weights = const(rand("int8", (18, 1, 1, 1), scale=scales, low=-5, high=5))
    bias = const(rand("int32", (18,), scale=x.scale * scales, low=-9, high=9))
    output = activations("int8", zero_point=-20)
    return case("CONV_2D", [x, weights, bias], output, **sliding(activation=activation))


def wrapping():
    """The rescaled sums leave 32 bits."""
    inputs, output = layer("int16", (1, 5, 5, 3), (4, 3, 3, 3))
    output = replace(output, scale=output.scale / 2**19)
    return case("CONV_2D", inputs, output, note="wraps", **sliding())


CASES = [
    wrapping(),
    *map(magnifying, (Activation.NONE, Activation.RELU)),
    *(conv(f, *row, wheels=wheels) for f, wheels in WHEELS.items() for row in CONVS),
    *(depthwise(f, *row, wheels=wheels) for f, wheels in WHEELS.items() for row in DEPTHWISES),
    *(
        conv(f, (1, 5, 6, 12), (9, 3, 3, 4), sliding(), wheels=wheels, note="grouped")
        for f, wheels in WHEELS.items()
    ),
    conv("int16/32", *CONVS[1], quantized_bias_type=2),
    *(
        case(
            "CONV_2D",
            *layer(f, (2, 5, 6, 4), (7, 3, 3, 4), per_channel=False),
            **sliding(),
            wheels=WHEELS[f],
            note="one-scale",
        )
        for f in ("int8", "hybrid")
    ),
    *map(with_run_time_weights, ["float32", "int8"]),
    saturating("int8"),
    conv(
        "float32", (1, 2, 2, 3), (4, 3, 3, 3), sliding(padding=VALID), wheels=LITERT, note="empty"
    ),
]

REFUSALS = [
    conv("int8", (1, 4, 4, 5), (4, 1, 1, 3), sliding(), refusal, match="into groups"),
    conv("int8", (4, 4, 3), (4, 1, 1, 3), sliding(), refusal, match="must have rank 4"),
    conv("float32", (1, 4, 4, 3), (4, 1, 1, 3), sliding((0, 1)), refusal, match="must be positive"),
    conv(
        "int8",
        rand("int8", (1, 4, 4, 3), scale=-1.0),
        (4, 1, 1, 3),
        sliding(),
        refusal,
        match="scale -1.0",
    ),
    depthwise("int8", (1, 4, 4, 3), (1, 1, 1, 4), sliding(), refusal, match="a multiple of 3"),
]

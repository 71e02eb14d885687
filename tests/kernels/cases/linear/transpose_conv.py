import struct
from dataclasses import replace

import numpy as np

from pytflite.format.enums import Activation, Padding
from tests.support.build import const, given, out
from tests.support.cases import LITERT, MICRO, case, refusal
from tests.support.layers import WHEELS, layer, sliding

VALID = Padding.VALID
MEDIAPIPE = "Convolution2DTransposeBias"

# The input's shape, the weights' shape, the output's size, and options.
SHAPES = [
    ((1, 4, 5, 3), (6, 3, 3, 3), (8, 10), sliding((2, 2))),
    ((2, 3, 4, 5), (19, 4, 2, 5), (10, 5), sliding((3, 1), VALID, Activation.RELU)),
    ((1, 4, 3, 8), (3, 2, 1, 8), (11, 5), sliding((3, 2), activation=Activation.RELU6)),
    ((1, 3, 3, 2), (4, 3, 2, 2), (8, 10), sliding((2, 3), VALID)),
    ((1, 5, 6, 17), (1, 5, 4, 17), (5, 6), sliding()),
    ((1, 3, 2, 2), (3, 5, 5, 2), (9, 5), sliding((4, 4))),  # some phases skip the first input
]


def transposed(operands, size, options, make=case, op="TRANSPOSE_CONV", shape=const, **keywords):
    (x, weights, bias), output = operands
    channels = weights.shape[0 if len(size) == 2 else 3]
    inputs = [shape([x.shape[0], *size, channels]), weights, x, *filter(None, [bias])]
    return make(op, inputs, output, **options, **keywords)


def conv(format_, x, weights, size, options, make=case, **keywords):
    return transposed(layer(format_, x, weights), size, options, make, **keywords)


def with_run_time_operands(format_):
    x, weights, size, options = SHAPES[0]
    inputs, output = layer(format_, x, weights)
    operands = [replace(spec, is_constant=False) for spec in inputs], output
    return transposed(
        operands, size, options, shape=lambda s: given("int32", s), wheels=LITERT, note="run-time"
    )


def with_a_shape_input_that_micro_ignores():
    (x, weights, bias), output = layer("int8", *SHAPES[0][:2])
    inputs = [given("int32", [6, 5, 4, 2]), weights, x, bias]
    stored = replace(output, shape=(1, 8, 10, 6))
    return case("TRANSPOSE_CONV", inputs, stored, wheels=MICRO, **SHAPES[0][3])


def with_int16_bias():
    (x, weights, bias), output = layer("int16", *SHAPES[0][:2])
    bias = replace(bias, type="int16", low=None, high=None)
    return transposed(([x, weights, bias], output), *SHAPES[0][2:], wheels=MICRO)


def volume(strides, padding=0, dilations=(1, 1, 1), activation=0):
    return {
        **{f"stride_{axis}": n for axis, n in zip("dhw", strides, strict=True)},
        **{f"dilation_{axis}_factor": n for axis, n in zip("dhw", dilations, strict=True)},
        "padding": padding,
        "fused_activation_function": activation,
    }


# The larger size, the smaller, the window, and options.
VOLUMES = [
    ((4, 5, 6), (4, 5, 6), (3, 3, 3), volume((1, 1, 1))),
    ((5, 6, 7), (3, 2, 7), (2, 4, 3), volume((2, 3, 1), activation=Activation.RELU6)),
    ((6, 7, 5), (4, 1, 2), (2, 3, 2), volume((1, 2, 3), VALID, (2, 3, 1))),
]


def volume_cases(large, small, taps, options):
    for bias in True, False:
        forward = layer("float32", (2, *large, 3), (*taps, 3, 4), 4, bias=bias)
        forward = list(filter(None, forward[0])), forward[1]
        yield case("CONV_3D", *forward, wheels=LITERT, **options)
        backward = layer("float32", (2, *small, 3), (*taps, 4, 3), 3, bias=bias)
        yield transposed(backward, large, options, op="CONV_3D_TRANSPOSE", wheels=LITERT)


def mediapipe(x, weights, strides, padding, size, cropped=(0, 0)):
    """`cropped` rows and columns are cut from the top and the left of the full result."""
    inputs, output = layer("float32", x, weights)
    inputs = [replace(spec, is_constant=False) for spec in inputs]

    def expected(x, weights, bias):
        full = np.zeros((len(x), 40, 40, len(weights)))
        for y, column in np.ndindex(x.shape[1:3]):
            patch = np.einsum("nc,oijc->nijo", x[:, y, column], weights)
            top, left = y * strides[0], column * strides[1]
            full[:, top : top + patch.shape[1], left : left + patch.shape[2]] += patch
        image = full[:, cropped[0] :, cropped[1] :][:, : size[0], : size[1]]
        return [(image + bias).astype(np.float32)]

    options = struct.pack("<3i", {"same": 1, "valid": 2}[padding], *strides[::-1])
    return case(MEDIAPIPE, inputs, output, wheels=(), expected=expected, raw_options=options)


def mediapipe_on_xnnpack():
    inputs, _ = layer("float32", (1, 4, 6, 16), (1, 2, 2, 16))
    output, options = out("float32", (1, 8, 12, 1)), struct.pack("<3i", 1, 2, 2)
    return case(MEDIAPIPE, inputs, output, wheels=("litert-default",), raw_options=options)


CASES = [
    *(conv(f, *row, wheels=wheels) for f, wheels in WHEELS.items() for row in SHAPES),
    *(
        transposed(
            layer(f, *SHAPES[0][:2], per_channel=False, bias=False), *SHAPES[0][2:], wheels=wheels
        )
        for f, wheels in WHEELS.items()
    ),
    conv("int16/32", *SHAPES[1], quantized_bias_type=2, wheels=LITERT),
    transposed(layer("int16", *SHAPES[0][:2], bias=False), *SHAPES[0][2:], quantized_bias_type=2),
    with_int16_bias(),
    with_a_shape_input_that_micro_ignores(),
    *map(with_run_time_operands, ["float32", "int8"]),
    *(each for row in VOLUMES for each in volume_cases(*row)),
    mediapipe((1, 4, 6, 5), (3, 2, 2, 5), (2, 2), "same", (8, 12)),
    mediapipe((2, 4, 3, 2), (3, 4, 5, 2), (2, 3), "same", (8, 9), cropped=(1, 1)),
    mediapipe((1, 3, 3, 2), (1, 3, 3, 2), (2, 1), "same", (5, 3), cropped=(1, 1)),
    mediapipe((1, 3, 4, 2), (2, 3, 2, 2), (2, 3), "valid", (7, 11)),
    mediapipe_on_xnnpack(),
]

REFUSALS = [
    conv("int8", (1, 4, 4, 3), (2, 3, 3, 3), (9, 8), sliding((2, 2)), refusal, match="needs an"),
    conv("int8", (1, 4, 4, 3), (2, 3, 3, 3), (-8, 8), sliding((2, 2)), refusal, match="2 sizes"),
    conv("float32", (1, 4, 4, 3), (2, 3, 3, 5), (4, 4), sliding(), refusal, match="take 5 chan"),
    refusal(
        "CONV_3D",
        *layer("float32", (1, 2, 2, 2, 3), (1, 1, 1, 2, 4), 4),
        **volume((1, 1, 1)),
        match="take 2 channels",
    ),
    *(
        refusal(
            MEDIAPIPE, *layer("float32", (1, 2, 2, 1), (1, 2, 2, 1)), raw_options=raw, match=match
        )
        for raw, match in [
            (b"\1\0\0\0", "are missing"),
            (struct.pack("<3i", 0, 1, 1), "padding code 0"),
            (struct.pack("<3i", 1, 0, 1), "must be positive"),
        ]
    ),
]

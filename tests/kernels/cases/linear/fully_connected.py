from dataclasses import replace

from pytflite.format.enums import Activation
from tests.support.build import out, rand
from tests.support.cases import LITERT, case, refusal
from tests.support.layers import WHEELS, layer

OP = "FULLY_CONNECTED"

# The input's shape, the weights' shape, and options.
SHAPES = [
    ((1, 64), (130, 64), {}),
    ((13, 7), (5, 7), {"fused_activation_function": Activation.RELU}),
    ((2, 3, 4, 5), (33, 20), {}),
    ((2, 3, 18), (9, 18), {"keep_num_dims": True}),
    ((1, 300), (1, 300), {}),
]


def on_ties(format_):
    """A ratio of exactly one half, where the profiles' roundings part most often."""
    (x, weights, _), output = layer(format_, (40, 2), (8, 2), per_channel=False)
    x, weights = replace(x, scale=0.5), replace(weights, scale=0.25, low=-1, high=1)
    return case(OP, [x, weights, None], replace(output, scale=0.25), note="ties")


def at_run_time(format_, x, weights, first=1, **options):
    """The operands from the `first` on are inputs of the model too."""
    inputs, output = layer(format_, x, weights, per_channel=format_ == "int8")
    inputs[first:] = (replace(spec, is_constant=False) for spec in inputs[first:])
    return case(OP, inputs, output, wheels=LITERT, note=f"run-time-from-{first}", **options)


CASES = [
    *(
        case(OP, *layer(f, x, weights, per_channel=per_channel), wheels=wheels, **options)
        for f, wheels in WHEELS.items()
        for x, weights, options in SHAPES
        for per_channel in ([True, False] if f in ("int8", "hybrid") else [False])
    ),
    *(case(OP, *layer(f, (3, 9), (4, 9), bias=False), wheels=w) for f, w in WHEELS.items()),
    *(
        at_run_time(format_, x, weights, **options)
        for format_ in ("float32", "int8", "uint8", "int16")
        for x, weights, options in SHAPES[:4]
    ),
    *(at_run_time(format_, (3, 32), (9, 32), first=2) for format_ in ("float32", "hybrid")),
    *map(on_ties, ["int8", "int16"]),
    case(OP, *layer("int16", (9, 40), (30, 40))),
    case(OP, *layer("int16/32", (9, 40), (30, 40)), quantized_bias_type=2),
    case(OP, *layer("hybrid", (5, 32), (12, 32)), asymmetric_quantize_inputs=True, wheels=LITERT),
    *(
        case(OP, *layer("hybrid", (5, 32), (12, 32)), fused_activation_function=a, wheels=LITERT)
        for a in (Activation.TANH, Activation.SIGN_BIT)
    ),
    case(OP, *layer("uint8", (3, 8), (5, 8), output=out("int16", scale=2**-12)), wheels=LITERT),
    case(
        OP,
        [rand("float32", (2, 0)), rand("float32", (3, 0)), rand("float32", (3,))],
        out("float32"),
        wheels=(),
        expected=lambda x, weights, bias: [x @ weights.T + bias],
    ),
]

REFUSALS = [
    refusal(OP, *layer("int8", (3, 5), (4, 6)), match="rows of 6 values"),
    refusal(OP, *layer("float32", (6, 2), (4, 6)), keep_num_dims=True, match="last axis"),
]

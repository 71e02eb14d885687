from pytflite.format.enums import Activation, Padding
from tests.support.cases import BOTH, LITERT, case, refusal
from tests.support.layers import activations, sliding

TYPES = {"float32": BOTH, "int8": BOTH, "uint8": LITERT, "int16": BOTH}

# The input's shape, the window, and options.
WINDOWS = [
    ((1, 8, 8, 16), (2, 2), sliding((2, 2), Padding.VALID)),
    ((2, 7, 9, 5), (3, 4), sliding((2, 1), activation=Activation.RELU6)),
    ((1, 25, 5, 70), (25, 5), sliding((25, 5), Padding.VALID)),
    ((1, 3, 4, 9), (11, 20), sliding((1, 3), activation=Activation.RELU)),
]


def pool(op, type_, shape, taps, options, make=case, **keywords):
    x, output = activations(type_, shape), activations(type_)
    return make(op, [x], output, filter_height=taps[0], filter_width=taps[1], **options, **keywords)


CASES = [
    pool(op, type_, *row, wheels=wheels)
    for op in ("AVERAGE_POOL_2D", "MAX_POOL_2D")
    for type_, wheels in TYPES.items()
    for row in WINDOWS
] + [pool("L2_POOL_2D", "float32", *row) for row in WINDOWS]

REFUSALS = [pool("MAX_POOL_2D", "int8", (1, 4, 4, 1), (0, 2), sliding(), refusal, match="positive")]

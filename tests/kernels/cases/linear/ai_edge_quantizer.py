"""The custom operators that the converter's debugger and AI Edge Quantizer put in a model."""

from tests.support.build import given, out, rand
from tests.support.cases import LITERT, case, refusal
from tests.support.typed import for_types

F32 = out("float32")
OPTIMISED = ("litert-undelegated",)  # the reference kernels lack the rotation


def rotation(make, shape, size, **keywords):
    """LiteRT takes the output's shape from the file."""
    options = {"hadamard_size": size, "random_binary_vector": [1, -1]}
    x, y = rand("float32", shape), out("float32", shape)
    return make("aeq.hadamard_rotation", [x], y, **options, **keywords)


def verify(make, references, **keywords):
    x = given("int8", [2, 4, 6], scale=0.5, zero_point=2)
    inputs = [x, given("float32", references)]
    return make("NumericVerify", inputs, F32, log_if_failed=True, **keywords)


CASES = [
    rotation(case, (3, 8), 1, wheels=OPTIMISED),
    rotation(case, (3, 24), 8, wheels=OPTIMISED),
    rotation(case, (2, 3, 512), 256, wheels=OPTIMISED),
    rotation(
        case,
        (2,),
        2,
        wheels=(),
        expected=lambda x: [(x @ [[1, 1], [1, -1]] / 2**0.5).astype("float32")],
    ),
    *for_types(
        "NumericVerify",
        lambda type_: [rand(type_, (2, 3)), rand("float32", (2, 3))],
        outputs=lambda _: F32,
        litert=("int8", "uint8", "int16", "float16"),
        tolerance=5.0,
        log_if_failed=False,
    ),
    verify(case, [0.1, 1.5, 2], tolerance=1.0, wheels=LITERT),
    verify(case, [0.1, 9, 2], tolerance=0.05, wheels=LITERT),
]

REFUSALS = [
    rotation(refusal, (2, 6), 6, match="a power of two, not 6"),
    rotation(refusal, (2, 6), 4, match="a multiple of hadamard_size, 4"),
    verify(refusal, [0, 1.6, 2], tolerance=1.0, match="element 1 is 1 and its reference is 1.6"),
    verify(refusal, [0, 1], tolerance=1.0, match="has 2 values, not 3"),
]

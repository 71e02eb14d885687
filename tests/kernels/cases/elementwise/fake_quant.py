from tests.support.build import given, out, rand
from tests.support.cases import LITERT, case, refusal
from tests.support.elementwise import EXTREMES

X, Y = rand("float32", (3, 99)), out("float32")
RANGES = [(-1, 1, 8), (-0.1, 2.3, 4), (0, 2, 16), (0.5, 2, 3), (-2, -1, 2)]

CASES = [
    case("FAKE_QUANT", [x], Y, wheels=LITERT, min=low, max=high, num_bits=bits)
    for x in (X, given("float32", EXTREMES))
    for low, high, bits in RANGES
]

REFUSALS = [
    refusal(
        "FAKE_QUANT", [X], Y, min=0, max=1, num_bits=8, narrow_range=True, match="narrow_range"
    ),
    refusal("FAKE_QUANT", [X], Y, min=0, max=1, num_bits=40, match="from 1 to 16"),
    refusal("FAKE_QUANT", [X], Y, min=1, max=1, num_bits=8, match="no range"),
]

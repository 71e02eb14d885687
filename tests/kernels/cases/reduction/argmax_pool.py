import struct

from tests.support.build import given, out, rand
from tests.support.cases import Case, refusal

POOL, UNPOOL = "MaxPoolingWithArgmax2D", "MaxUnpooling2D"
SAME, VALID = 1, 2


def options(padding, height, width, stride=None):
    """The C struct TfLitePoolParams, with no activation."""
    return struct.pack("<10i", padding, stride or width, height, width, height, *[0] * 5)


def there_and_back(shape, taps, padding, pooled, values=None):
    """The unpooled image shows where the indices point. XNNPACK needs each shape to be stored."""

    def build(net):
        x = rand("float32", shape, values=values)
        raw, small = options(padding, *taps), out("float32", (shape[0], *pooled, shape[3]))
        maxima, indices = net.op(POOL, [x], [small, small], raw_options=raw)
        large = out("float32", (shape[0], pooled[0] * taps[0], pooled[1] * taps[1], shape[3]))
        raw = options(VALID, *taps)
        return net.model(maxima, indices, net.op(UNPOOL, [maxima, indices], large, raw_options=raw))

    return Case(f"{POOL}-{list(shape)}-{list(taps)}".replace(" ", ""), build, ("litert-default",))


CASES = [
    there_and_back((2, 4, 6, 5), (2, 2), SAME, (2, 3)),
    there_and_back((1, 7, 9, 3), (3, 2), VALID, (2, 4)),
    there_and_back((1, 7, 5, 17), (3, 4), SAME, (3, 2)),
    there_and_back((1, 2, 4, 1), (2, 2), SAME, (1, 2), values=[0, 1, 2, 2, 1, 0, 2, 2]),
]

IMAGE, PAIR = rand("float32", (1, 4, 4, 1)), [out("float32")] * 2
REFUSALS = [
    refusal(POOL, [IMAGE], PAIR, raw_options=b"\1\0\0\0", match="are missing"),
    refusal(POOL, [IMAGE], PAIR, raw_options=options(SAME, 2, 2, 1), match="those of the window"),
    refusal(POOL, [IMAGE], PAIR, raw_options=options(SAME, 0, 0), match="must be positive"),
    refusal(
        UNPOOL,
        [rand("float32", (1, 1, 1, 1)), given("int32", [[[[4]]]])],
        out("float32"),
        raw_options=options(SAME, 2, 2),
        match="index 4 is out of range",
    ),
]

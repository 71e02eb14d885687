import math
from dataclasses import replace

import numpy as np

from tests.support.build import const, out, rand
from tests.support.cases import BOTH, LITERT, case, refusal
from tests.support.layers import activations

OP = "BATCH_MATMUL"

# The types of the two inputs, and the wheels that multiply them.
FORMS = {
    ("float32", "float32"): BOTH,
    ("int8", "int8"): BOTH,
    ("int16", "int16"): BOTH,
    ("int16", "int8"): LITERT,
    ("float32", "int8"): LITERT,
}
# The two stacks, then the rows, the depth and the columns.
SHAPES = [
    ((), (), 5, 33, 7),
    ((3,), (3,), 4, 9, 18),
    ((6,), (), 2, 16, 5),
    ((1,), (4,), 3, 5, 1),
]
BROADCASTS = [((2, 3), (), 2, 16, 5), ((2, 1), (1, 3), 3, 4, 5), ((2, 1, 3), (2, 3), 1, 6, 2)]


def operands(form, x_stack, y_stack, rows, depth, columns, adj_x=False, adj_y=False):
    """([x, y], output), scaled so that outputs spread over their range."""
    x = activations(form[0], (*x_stack, *((depth, rows) if adj_x else (rows, depth))))
    y = activations(form[1], (*y_stack, *((columns, depth) if adj_y else (depth, columns))))
    if form[0] != form[1]:
        y = replace(y, zero_point=0)
    if x.scale is None:
        return [x, y], out("float32")
    return [x, y], replace(activations(form[0]), scale=x.scale * 5.3 * math.sqrt(depth))


def matmul(form, shapes, adj_x=False, adj_y=False, constant=False, **keywords):
    (x, y), output = operands(form, *shapes, adj_x, adj_y)
    keywords = {"wheels": FORMS[form], "adj_x": adj_x, "adj_y": adj_y} | keywords
    keywords.setdefault("note", "" if constant else "varying")
    return case(OP, [x, const(y) if constant else y], output, **keywords)


def per_channel(adj_y, asymmetric):
    (x, y), output = operands(("float32", "int8"), (2,), (), 3, 20, 6, adj_y=adj_y)
    y = replace(y, scale=np.linspace(0.01, 0.05, 6), axis=0 if adj_y else 1)
    options = {"adj_y": adj_y, "asymmetric_quantize_inputs": asymmetric}
    return case(OP, [x, const(y)], output, wheels=LITERT, note="per-channel", **options)


def hybrid_stacks(asymmetric):
    """LiteRT gets these wrong. Each row spans 8 bits of a power of two, so quantising is exact."""
    rng = np.random.default_rng(0)
    x = rng.integers(-127, 128, (2, 3, 4, 5))
    x[..., :2] = 127, -128 if asymmetric else -127
    x = rand("float32", x.shape, values=x * 2.0 ** rng.integers(-3, 3, (2, 3, 4, 1)))
    y = rand("int8", (2, 3, 5, 6), scale=0.5)
    oracle = {"wheels": (), "expected": lambda x, y: [x @ y / 2]}
    return case(OP, [x, y], out("float32"), asymmetric_quantize_inputs=asymmetric, **oracle)


def wrapping():
    """The rescaled sums leave 32 bits."""
    x, y = rand("int16", (6, 64), scale=1.0), rand("int16", (64, 6), scale=1.0)
    return case(OP, [x, const(y)], out("int16", scale=0.3), note="wraps")


CASES = [
    wrapping(),
    *(
        matmul(form, shapes, adj_x=bool(i & 1), adj_y=bool(i & 2), constant=i in (0, 3))
        for form in FORMS
        for shapes, choices in zip(SHAPES, [range(4), range(4), (0, 2), (1, 3)], strict=True)
        for i in choices
    ),
    *(matmul(f, s) for f in FORMS if f != ("float32", "int8") for s in BROADCASTS),
    matmul(("float32", "int8"), SHAPES[1], constant=True, asymmetric_quantize_inputs=True),
    *(per_channel(adj_y, asymmetric) for adj_y in (False, True) for asymmetric in (False, True)),
    *map(hybrid_stacks, [False, True]),
    case(OP, operands(("int8", "int8"), *SHAPES[1])[0], out("int32"), wheels=LITERT, note="int32"),
    case(
        OP,
        [rand("float32", (2, 0)), rand("float32", (0, 3))],
        out("float32"),
        wheels=(),
        expected=lambda x, y: [np.zeros((2, 3), np.float32)],
    ),
]

REFUSALS = [
    refusal(OP, [rand("float32", x), rand("float32", y)], out("float32"), match=match)
    for x, y, match in [
        ((3,), (3, 2), "rank 2 or more"),
        ((2, 3), (2, 3), "cannot multiply"),
        ((2, 1, 1), (3, 1, 1), "do not broadcast"),
    ]
]

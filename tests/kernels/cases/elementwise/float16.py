"""Operators that LiteRT runs in float16 only through XNNPACK.

How XNNPACK rounds depends on the processor, so the oracle is the same node in float32.
"""

from dataclasses import replace

import numpy as np

from pytflite.format.enums import Activation
from pytflite.format.writer import write_model
from tests.kernels.cases.linear.weights import blockwise_layer
from tests.support.build import Net, const, out, rand
from tests.support.cases import Case, case, one_node
from tests.support.layers import sliding
from tests.support.wheels import run_wheel


def half(shape, **fields):
    return rand("float16", shape, **fields)


def as_twin(build, wheel="litert"):
    """The outputs of a model that takes and gives float32."""

    def expected(*feed):
        wide = [x.astype(np.float32) for x in feed]
        (outputs,) = run_wheel(wheel, write_model(build(Net())), [wide])
        return [y.astype(np.float16) for y in outputs]

    return expected


def against_float32(op, inputs, **options):
    """Only `inputs` that are not constant may be float16."""
    wide = [replace(x, type="float32") if x.type == "float16" else x for x in inputs]
    expected = as_twin(one_node(op, wide, out("float32"), **options))
    return case(op, inputs, out("float16"), wheels=(), expected=expected, **options)


X, POSITIVE, LARGE = half((3, 67)), half((3, 67), low=0.1), half((4000, 2), low=20, high=60)
RELU6 = {"fused_activation_function": Activation.RELU6}
OF_ANY_NUMBER = ("ABS", "CEIL", "ELU", "EXP", "SQUARE", "RELU", "RELU6", "RELU_N1_TO_1")

CASES = [
    *(against_float32(op, [X]) for op in (*OF_ANY_NUMBER, "RELU_0_TO_1", "HARD_SWISH")),
    *(against_float32(op, [POSITIVE]) for op in ("LOG", "SQRT", "RSQRT")),
    against_float32("HARD_SWISH", [half((9,), low=2e4, high=6e4)]),
    against_float32("LEAKY_RELU", [X], alpha=0.3),
    *(against_float32(op, [X, half((67,))]) for op in ("PRELU", "SQUARED_DIFFERENCE")),
    *(against_float32(op, [X, POSITIVE], **RELU6) for op in ("SUB", "DIV")),
    *(against_float32(op, [X, const([1])]) for op in ("SUM", "MEAN", "REDUCE_MAX", "REDUCE_MIN")),
    against_float32("MEAN", [LARGE, const([0])]),
    against_float32("SUM", [half((4000, 2), low=0), const([0])]),
    against_float32(
        "AVERAGE_POOL_2D", [half((2, 5, 6, 3))], filter_height=3, filter_width=2, **sliding()
    ),
    against_float32("BATCH_MATMUL", [half((2, 3, 67)), half((5, 67))], adj_y=True),
    against_float32("FULLY_CONNECTED", [X, half((5, 67)), half((5,))], **RELU6),
    against_float32(
        "FULLY_CONNECTED",
        [X, const(rand("int8", (5, 67), low=-127)), const(rand("float32", (5,)))],
        asymmetric_quantize_inputs=True,
    ),
    Case(
        "FULLY_CONNECTED-blockwise",
        blockwise_layer(x="float16"),
        wheels=(),
        expected=as_twin(blockwise_layer(), "litert-undelegated"),
    ),
]

"""Models that show the deviations which the kernels' cases leave out, and their sound neighbours.

Nothing here says which are which: the wheels do.
"""

from dataclasses import replace

import numpy as np

from pytflite.format.enums import Activation
from pytflite.format.offline_plan import with_offline_plan
from pytflite.format.records import Quantization
from tests.commands.check.planted import with_node
from tests.kernels.cases.detection import detection
from tests.kernels.cases.linear import batch_matmul, transpose_conv, weights
from tests.kernels.cases.movement.slice import strided
from tests.kernels.cases.recurrent import lstm, rnn
from tests.kernels.cases.stateful import control_flow as flow
from tests.support.build import const, given, out, rand
from tests.support.cases import Case, case
from tests.support.flow import counted, handle, like, loop, program, subgraph
from tests.support.layers import layer, sliding
from tests.support.recurrent import FEATURES, lstm_case, lstm_tensors
from tests.support.storage import narrowed, sparse

FC, CONV, DEPTHWISE = "FULLY_CONNECTED", "CONV_2D", "DEPTHWISE_CONV_2D"
X, Y = rand("float32", (2, 3)), out("float32")
EVERY_INT8 = np.arange(-128, 128)
RAMP = np.arange(-32768, 32768, 257)


def weighted(op, format_, note, change=lambda x, w, b, y: (x, w, b, y), per_channel=True, **more):
    *shapes, options = weights.GEOMETRY[op]
    inputs, output = layer(format_, *shapes, per_channel=per_channel)
    *inputs, output = change(*inputs, output)
    return case(op, inputs, output, note=f"{format_}-{note}", **options | more)


def without_a_third_input(op, format_):
    *shapes, options = weights.GEOMETRY[op]
    inputs, output = layer(format_, *shapes)
    return case(op, inputs[:2], output, note="two-inputs", **options)


def with_weights(**fields):
    return lambda x, w, b, y: (x, replace(w, **fields), b, y)


def with_bias(**fields):
    return lambda x, w, b, y: (x, w, replace(b, **fields), y)


def with_output(times):
    return lambda x, w, b, y: (x, w, b, replace(y, scale=y.scale * times))


def in_fewer_bits(type_):
    def change(x, w, b, y):
        w = narrowed(w, type_)
        return x, w, (b.scale is None and b) or replace(b, scale=np.float32(x.scale) * w.scale), y

    return change


def one_zero_point(x, w, b, y):
    zeros = np.zeros(w.scale.size, np.int64)
    stored = Quantization(np.float32(w.scale), zeros, w.axis, stores_one_zero_point=True)
    return x, replace(w, record_fields={"quantization": stored}), b, y


def product(form, y_stack=(), x_stack=(3,), constant=True, scale=None, **options):
    (x, y), output = batch_matmul.operands(form, x_stack, y_stack, 4, 16, 6)
    if scale is not None:
        y = replace(y, scale=scale, zero_point=0, axis=len(y.shape) - 1)
    note = f"{constant=}-{scale is None}-{options}"
    return case("BATCH_MATMUL", [x, const(y) if constant else y], output, note=note, **options)


def sparse_halves(net):
    stored = sparse(rand("float16", (8, 16)), "dc")
    return net.model(net.op("ADD", [net.op("DEQUANTIZE", [stored], Y), rand("float32", (16,))], Y))


def appended_options(net):
    inputs, outputs = detection.detector("float32")
    model = net.model(*net.op(detection.OP, inputs, outputs, **detection.OPTIONS))
    return with_node(model, 0, has_appended_options=True)


def of_type(op, type_, scales, shapes=((40,), (40,)), **options):
    *inputs, output = (
        rand(type_, shape, scale=scale, low=1 if op == "DIV" else None)
        for shape, scale in zip((*shapes, ()), scales, strict=True)
    )
    return case(op, inputs, output, note=f"{scales}", **options)


def compared(op, type_, scale):
    x = rand(type_, (99,), scale=scale, low=0, high=3)
    return case(op, [x, x], out("bool"), note=f"{scale}")


def lstm_with(format_, changes=None, form=None, **options):
    inputs, *rest = lstm_tensors(format_, (2, 5, FEATURES), **form or {})
    inputs = [replace(s, **changes[i]) if i in (changes or ()) else s for i, s in enumerate(inputs)]
    return lstm_case(lstm.SEQUENCE, inputs, *rest, note=f"{format_}-{form}-{options}", **options)


def branching(*results, op="IF"):
    def same(net, x):
        negated = net.op("NEG", [x], like(X))
        return [x if name == "x" else negated for name in results]

    def build(net, flag, x):
        outputs = [like(X)] * len(results)
        if op == "IF":
            return net.op(op, [flag, x], outputs, then_subgraph_index=1, else_subgraph_index=2)
        if op == "STABLEHLO_CASE":
            return net.op(op, [flag, x], outputs, branch_subgraph_indices=(1, 2))
        return net.op(op, [x], outputs, **flow.decomposition(1))

    callees, chooser = (
        [subgraph(same, X)] * 2,
        flow.FLAG if op == "IF" else rand("int32", (), low=0, high=1),
    )
    return Case(f"{op}-{results}", program(build, chooser, X, callees=callees), invokes=4)


def looping(order):
    """A body that returns its inputs in this order. "-" stands for the first one, negated."""

    def step(net, *inputs):
        negated = net.op("NEG", [inputs[0]], like(X))
        return [negated if at == "-" else inputs[int(at)] for at in order]

    specs = [X] * len(order)
    trips = given("int32", [3])
    build = program(
        lambda net, *inputs: loop(net, inputs, specs), trips, *specs, callees=counted(step, *specs)
    )
    return Case(f"WHILE-{order}", build)


def unassigned(net, x):
    return [net.op("MUL", [x, net.op("READ_VARIABLE", [handle(net)], like(X))], like(X))]


def planned(*offsets):
    """x less -x, with its three tensors of 24 bytes at these offsets."""

    def build(net):
        x = net.input(X)
        total = net.op("SUB", [x, net.op("NEG", [x], like(X))], like(X))
        return with_offline_plan(net.model(total), [offsets])

    return Case(f"planned-{offsets}", build)


def masked_then_quantized(net, keep, x):
    masked = net.op("SELECT_V2", [keep, x, const(-np.inf, "float32")], Y)
    return [net.op("QUANTIZE", [masked], out("int8", zero_point=-5))]


LAYERS = [
    *(weighted(op, "hybrid", "one-scale", per_channel=False) for op in weights.GEOMETRY),
    *(
        weighted(op, f, f"{t}-{each}", in_fewer_bits(t), each)
        for op in weights.GEOMETRY
        for f in ("int8", "int16", "hybrid")
        for t in ("int4", "int2")
        for each in (True, False)
    ),
    *(
        weighted(op, "float32", t, with_weights(type=t))
        for op in weights.GEOMETRY
        for t in ("float16", "bfloat16")
    ),
    *(weighted(op, "float32", "half-bias", with_bias(type="float16")) for op in weights.GEOMETRY),
    *(weighted(op, "int16/32", "") for op in weights.GEOMETRY),
    *(weighted(op, "int16/32", "declared", quantized_bias_type=2) for op in (FC, CONV)),
    *(
        weighted(op, f, "no-bias", lambda x, w, b, y: (x, w, None, y))
        for op in weights.GEOMETRY
        for f in ("float32", "int8", "uint8", "int16", "hybrid")
    ),
    *(
        weighted(op, "int8", f"ratio-{times}", with_output(times))
        for op in weights.GEOMETRY
        for times in (1e-3, 1e-5, 1e-8, 1e-13)
    ),
    *(weighted(op, "int16", "ratio", with_output(1e-5)) for op in (FC, CONV)),
    *(
        weighted(op, f, f"zero-bias-{scale}", with_bias(scale=scale, low=0, high=0), False)
        for op in weights.GEOMETRY
        for f in ("int8", "uint8")
        for scale in (1e-9, 0.5, None)
    ),
    weighted(FC, "int8", "zero-bias", with_bias(scale=0.5, low=0, high=0)),
    weighted(CONV, "int8", "one-zero-point", one_zero_point),
    weighted(CONV, "int8", "appended", with_weights(record_fields={"is_appended": True})),
    weighted(CONV, "int8", "variable", with_weights(record_fields={"is_variable": True})),
    weighted(CONV, "int8", "bias-axis", with_bias(axis=3)),
    weighted(CONV, "int8", "one-scale-axis", with_weights(axis=4), per_channel=False),
    case(FC, [rand("float32", (4, 64)), const(rand("int8", (8, 64), high=-120)), None], Y),
    case(
        FC,
        [rand("int8", (4, 64)), const(rand("int8", (8, 64), high=-120)), None],
        out("int8", scale=1),
    ),
    case("ADD", [X, sparse(X, "dc")], Y),
    *(without_a_third_input(op, f) for op in weights.GEOMETRY for f in ("float32", "int8")),
    transpose_conv.conv("int8", (1, 4, 3, 8), (3, 2, 1, 8), (4, 9), sliding((1, 3))),
    Case("appended-options", appended_options),
    case("DEQUANTIZE", [const(rand("int8", (2, 3)))], Y, note="constant-output"),
    Case("sparse-float16", sparse_halves),
    Case("shuffled-batch", weights.shuffled(2)),
    *(
        transpose_conv.conv("int16/32", *transpose_conv.SHAPES[0], quantized_bias_type=declared)
        for declared in (0, 2)
    ),
    product(("int8", "int8"), scale=np.linspace(0.01, 0.05, 6)),
    product(("int16", "int8"), scale=np.linspace(0.01, 0.05, 6)),
    *(
        product(("float32", "int8"), y, x, constant, asymmetric_quantize_inputs=asymmetric)
        for x, y in [
            ((3,), (3,)),
            ((2, 3), ()),
            ((1, 3), (1, 3)),
            ((3, 1), (3, 1)),
            ((2, 3), (2, 3)),
            ((2, 3), (3,)),
        ]
        for constant, asymmetric in [(True, False), (True, True), (False, False), (False, True)]
    ),
    case(
        "aeq.hadamard_rotation",
        [rand("float32", (2, 2, 3, 8))],
        Y,
        hadamard_size=8,
        random_binary_vector=[1] * 8,
    ),
]
ELEMENTWISE = [
    *(
        of_type(op, type_, (scale, scale, scale * times))
        for op in ("ADD", "SUB")
        for type_, scale, edge in [("int8", 0.3, 2.0**-19), ("int16", 0.003, 2.0**-14)]
        for times in (edge * 0.9, edge * 1.1)
    ),
    *(
        of_type(op, "int16", scales, shapes, pot_scale_int16=True)
        for op in ("ADD", "SUB")
        for scales, shapes in [
            ((0.5, 0.25, 0.5), ((4, 1), (40,))),
            ((0.5, 0.25, 1.0), ((40,), (40,))),
            ((0.5, 0.25, 0.25), ((40,), (40,))),
        ]
    ),
    *(of_type(op, "int16", (None,) * 3) for op in ("ADD", "SUB", "MUL")),
    *(
        of_type(op, "int8", (1.0, 1.0, scale))
        for op in ("MUL", "SQUARED_DIFFERENCE")
        for scale in (1e-3, 1e-6)
    ),
    case("ADD", [rand("int32", (9,))] * 2, out("int32"), fused_activation_function=Activation.RELU),
    *(
        compared(op, type_, scale)
        for op in ("GREATER", "GREATER_EQUAL", "LESS", "EQUAL")
        for type_ in ("int8", "int16")
        for scale in (None, 0.5, 1, 3)
    ),
    *(
        case(op, [given("int16", RAMP, scale=scale)], out("int16", scale=2**-15), note=f"{scale}")
        for op in ("TANH", "LOGISTIC")
        for scale in (5.0, 7.0)
    ),
    *(
        case(
            op,
            [given("int8", EVERY_INT8, scale=1)],
            out("int8", scale=scale),
            note=f"{scale}",
            **options,
        )
        for op, options in [
            ("RELU", {}),
            ("RELU6", {}),
            ("ABS", {}),
            ("QUANTIZE", {}),
            ("LEAKY_RELU", {"alpha": 0.5}),
        ]
        for scale in (0.5, 1e-8)
    ),
    *(
        case(
            "HARD_SWISH", [given("int8", EVERY_INT8, scale=0.02)], out("int8", scale=s), note=f"{s}"
        )
        for s in (2, 4, 6, 200)
    ),
    case("POW", [given("int32", [7, 9]), given("int32", [30, 31])], out("int32")),
    case("POW", [given("int32", [7, 9]), const([1, -1])], out("int32"), note="negative"),
    case("DIV", [rand("int32", (2,)), const([1, 0])], out("int32"), note="by-zero"),
    case("DIV", [given("int32", [-(2**31), 5]), const([2, 3])], out("int32"), note="safe"),
    case(
        "DIV",
        [rand("int8", (99,), low=64), const([1, 2] * 49 + [3], "int8")],
        out("int8", scale=1.0),
        note="large-quotients",
    ),
    case("POW", [given("int32", [7, 9]), given("int32", [3])], out("int32"), note="one-exponent"),
    Case("QUANTIZE-mask", program(masked_then_quantized, rand("bool", (2, 3)), X)),
]
MOVEMENT = [
    case("GATHER", [X, const([0, 2])], Y, note="out-of-range"),
    case("GATHER", [X, const([0, 1])], Y, note="in-range"),
    case("CONCATENATION", [const(1.0, "float32")] * 2, Y, note="scalars"),
    case("SEGMENT_SUM", [X, const([0, 2])], Y, note="constant-gap"),
    case("CUMSUM", [X, const(2)], Y, note="missing-axis"),
    case("HASHTABLE_LOOKUP", [given("int32", [1]), const([5, 1]), X], [Y, out("uint8")]),
    case("SUM", [given("int16", np.full(70000, 32767)), const([0])], out("int16", scale=20)),
    case("SOFTMAX", [rand("int16", (9, 9), scale=9)], out("int16", scale=2**-15), beta=1.0),
    case("CONCATENATION", [rand("float32", (2,) * 7)] * 2, Y, note="seven-axes"),
    strided(case, [1] * 5, [2] * 5, [1] * 5, rand("float32", (2,) * 5), note="five-axes"),
    case("DILATE", [rand("string", (2,)), const([2]), rand("string", ())], out("string")),
    case("SLICE", [rand("complex128", (4,)), const([1]), const([2])], out("complex128")),
    case("PAD", [rand("int8", (2,) * 5), const([[0, 1]] * 5)], out("int8"), note="five-axes"),
    case("SOFTMAX", [rand("int16", (3, 1))], out("int16", scale=2**-15), beta=1.0),
    case("MATRIX_SET_DIAG", [rand("float64", (3, 3)), rand("float64", (3,))], out("float64")),
    strided(case, [2, 0, 0], [-2, 5, 6], [-1, 1, 1], offset=True, note="short-of-the-first"),
    *(
        case(
            "RESIZE_BILINEAR",
            [rand("int8", (1, 2, 3, 1)), const([2, width])],
            out("int8"),
            note=f"{width}-{mode}",
            **{mode: True},
        )
        for mode in ("align_corners", "half_pixel_centers")
        for width in (7, 64)
    ),
    case("SUM", [rand("int8", (4, 300), scale=1), const([1])], out("int8", scale=1e-7)),
    case("MEAN", [rand("int8", (4, 300), scale=1), const([1])], out("int8", scale=1e-7)),
    case("SOFTMAX", [rand("int8", (2, 9))], out("int8", scale=1 / 256, zero_point=-128), beta=0.0),
    case("LOG_SOFTMAX", [given("int8", np.zeros(4000))], out("int8", scale=1 / 16, zero_point=127)),
    case("LOG_SOFTMAX", [given("int8", np.zeros(5000))], out("int8", scale=1 / 16, zero_point=127)),
    case(
        "LOCAL_RESPONSE_NORMALIZATION",
        [rand("float32", (1, 2, 2, 3))],
        Y,
        radius=3,
        bias=1.0,
        alpha=1.0,
        beta=0.5,
    ),
]
RECURRENT = [
    lstm_with("float32", fused_activation_function=Activation.NONE),
    lstm_with("hybrid", fused_activation_function=Activation.NONE),
    lstm_with("hybrid", {2: {"scale": np.linspace(0.001, 0.005, 10)}}),
    *(lstm_with("int8", form={"peephole": True, "projection": width}) for width in (6, 10, 13)),
    lstm_with("int8", form={"cell_exponent": -8}),
    lstm.two_way("float32", {}, time_major=False, merge_outputs=True),
    rnn.svdf("float32", {"bias": False}),
    rnn.two_way("hybrid", None, time_major=True, merge=False),
    rnn.two_way("float32", "backward", time_major=False, merge=False),
]
STATEFUL = [
    *(
        branching(*results, op=op)
        for op in ("IF", "STABLEHLO_CASE", "STABLEHLO_COMPOSITE")
        for results in [("-x", "-x"), ("x", "x"), ("x", "-x")]
    ),
    *map(looping, ["10", "-0", "11", "--", "00", "-1", "-22"]),
    Case(
        "STABLEHLO_CASE-beside-another",
        program(
            flow.choose,
            flow.COUNTER,
            X,
            callees=[*flow.over_x(*[flow.doubled] * 3), subgraph(flow.unchanged, X, X)],
        ),
    ),
    Case("never-assigned", program(unassigned, X)),
    *(
        planned(*offsets)
        for offsets in [(0, 32, 64), (0, 0, 64), (0, 16, 64), (0, None, 32), (0, 24, 48)]
    ),
]
DEVIANT = [*LAYERS, *ELEMENTWISE, *MOVEMENT, *RECURRENT, *STATEFUL]

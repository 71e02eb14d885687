"""For each rule of `check`, a healthy model and its twin with one fault planted."""

from dataclasses import dataclass, replace

import numpy as np

from pytflite.format.enums import TensorType as T
from pytflite.format.offline_plan import with_offline_plan
from pytflite.format.options import Options
from pytflite.format.records import Quantization, Signature
from tests.support.build import Net, const, given, out, rand
from tests.support.cases import one_node
from tests.support.flow import COUNTER, counted, like, loop, program, subgraph
from tests.support.layers import layer, sliding

X, WEIGHTS, BIAS, CONVOLVED, POOLED, SCORES = range(6)  # the tensors of `classifier`
ROWS = rand("float32", (2, 4))


@dataclass
class Planted:
    rule: str
    node: int | None
    tensor: int | None
    healthy: object
    broken: object
    target: str = "litert"


def classifier(format_="int8"):
    """CONV_2D, MAX_POOL_2D and SOFTMAX, with every shape stored."""
    net = Net()
    inputs, y = layer(format_, (1, 4, 4, 3), (3, 3, 3, 3))
    convolved = net.op("CONV_2D", inputs, replace(y, shape=(1, 4, 4, 3)), **sliding())
    y = replace(y, shape=(1, 2, 2, 3))
    pooled = net.op(
        "MAX_POOL_2D", [convolved], y, **sliding((2, 2), filter_width=2, filter_height=2)
    )
    fixed = {"int8": (1 / 256, -128), "int16": (1 / 32768, 0)}.get(format_, (None, 0))
    scores = replace(y, scale=fixed[0], zero_point=fixed[1])
    return net.model(net.op("SOFTMAX", [pooled], scores, beta=1.0))


def single(op, inputs, outputs, **options):
    return one_node(op, inputs, outputs, **options)(Net())


def with_graph(model, **fields):
    return replace(model, subgraphs=(replace(model.subgraphs[0], **fields), *model.subgraphs[1:]))


def _with_item(model, table, index, fields):
    items = list(getattr(model.subgraphs[0], table))
    items[index] = replace(items[index], **fields)
    return with_graph(model, **{table: tuple(items)})


def with_tensor(model, index, **fields):
    return _with_item(model, "tensors", index, fields)


def with_node(model, index, **fields):
    return _with_item(model, "operators", index, fields)


def requantized(model, index, times=1, zero_point=None, axis=0):
    old = model.subgraphs[0].tensors[index].quantization
    scales = np.float32(old.scales * times)
    points = np.resize(old.zero_points if zero_point is None else zero_point, scales.shape)
    return with_tensor(model, index, quantization=Quantization(scales, points, axis))


def filled(model, index, value):
    record = model.subgraphs[0].tensors[index]
    values = np.full(record.shape, value, record.type.dtype)
    return with_tensor(model, index, data=memoryview(values.tobytes()))


def chain(*steps):
    """Each step is an operator and its output's type, over one int8 input."""
    net = Net()
    x = net.input(rand("int8", (4,)))
    for op, type_ in steps:
        x = net.op(op, [x], out(type_, (4,)))
    return net.model(x)


def detector(reach):
    """Boxes in 0..reach joined with scores, each quantised to the shared scale as converters do."""
    net, wide = Net(), {"scale": reach / 255, "zero_point": -128}
    boxes, logits = net.input(rand("int8", (9, 4), **wide)), net.input(rand("int8", (9, 2)))
    scores = net.op("LOGISTIC", [logits], out("int8", (9, 2), scale=1 / 256, zero_point=-128))
    scores = net.op("QUANTIZE", [scores], out("int8", (9, 2), **wide))
    return net.model(net.op("CONCATENATION", [boxes, scores], out("int8", (9, 6), **wide), axis=1))


def reshaped(shape, signature=None):
    x = rand("float32", shape, record_fields={"shape_signature": signature})
    return single("RESHAPE", [x, const([-1, 4])], out("float32", (2, 4)))


def padded(paddings):
    return single("PAD", [ROWS, paddings], out("float32", (4, 4)))


def repeated(body):
    def step(net, x):
        return [net.op("NEG", [x], like(ROWS))]

    def again(net, *inputs):
        return loop(net, inputs, [ROWS])

    condition, plain = counted(step, ROWS)
    callees = [condition, plain if body == "plain" else subgraph(again, COUNTER, ROWS)]
    return program(again, COUNTER, ROWS, callees=callees)(Net())


def joined(count):
    return single("CONCATENATION", [ROWS] * count, out("float32", (2 * count, 4)))


def product(scale):
    weights = const(rand("int8", (4, 2), scale=scale, axis=1))
    return single("BATCH_MATMUL", [rand("int8", (3, 4)), weights], out("int8", (3, 2)))


def dense(per_channel):
    inputs, y = layer("int8", (2, 8), (4, 8), per_channel=per_channel)
    return single("FULLY_CONNECTED", inputs, replace(y, shape=(2, 4)))


def planned(*offsets):
    """Its four tensors of 32 bytes at these offsets: x, x reshaped, -x, and that less x."""
    net, flat = Net(), out("float32", (8,))
    view = net.op("RESHAPE", [net.input(ROWS)], flat, new_shape=(8,))
    result = net.op("SUB", [net.op("NEG", [view], flat), view], flat)
    return with_offline_plan(net.model(result), [offsets])


def attention(mask, total_scale=0.15, op="ADD"):
    """Scores within -6.4..6.4, then `op` with what `mask` makes in the net, and a softmax."""
    net, square = Net(), rand("int8", (4, 4))
    scores = net.op("BATCH_MATMUL", [square, square], out("int8", (4, 4), scale=0.05))
    total = out("int8", (4, 4), scale=total_scale)
    keep = [rand("bool", (4, 4))] if op != "ADD" else []
    masked = net.op(op, [*keep, scores, mask(net)], total)
    weights = out("int8", (4, 4), scale=1 / 256, zero_point=-128)
    return net.model(net.op("SOFTMAX", [masked], weights, beta=1.0))


def selected(depth):
    """0 where a position is kept, and -depth elsewhere."""
    form = {"scale": depth / 255, "zero_point": 127}
    ends = [const(end, "int8", **form) for end in (127, -128)]
    return lambda net: net.op(
        "SELECT_V2", [rand("bool", (4, 4)), *ends], out("int8", (4, 4), **form)
    )


def fed(depth):
    return lambda net: rand("int8", (1, 4), scale=depth / 255, zero_point=127)


def filling(steps):
    return attention(lambda net: const(steps, "int8", scale=0.05), 0.05, "SELECT_V2")


def causal(depth):
    steps = np.where(np.tri(4), 127, -128)
    return attention(lambda net: const(steps, "int8", scale=depth / 255, zero_point=127))


def signed(model, tensor):
    return replace(model, signatures=(Signature("f", 0, {"x": tensor}, {}),))


INT8, INT16, FLOAT = map(classifier, ("int8", "int16", "float32"))
_CONV, _POOL, _SOFTMAX = INT8.subgraphs[0].operators
_STORED_WEIGHTS = bytes(INT8.subgraphs[0].tensors[WEIGHTS].data)
_MASKED = single("ADD", [ROWS, const(rand("float32", (4,)))], like(ROWS))
_SCALED = single("MUL", [ROWS, const(rand("float32", (4,)))], like(ROWS))
_NEGATED = single("NEG", [ROWS], like(ROWS))
_DETOUR = [("DEQUANTIZE", "float32"), ("SIN", "float32"), ("QUANTIZE", "int8")]


def in_int8(rule, node, tensor, broken):
    return Planted(rule, node, tensor, INT8, broken)


def on_micro(rule, node, tensor, healthy, broken):
    return Planted(rule, node, tensor, healthy, broken, "micro")


def _conv_options(**changes):
    return with_node(INT8, 0, options=Options("Conv2DOptions", **sliding() | changes))


STRUCTURE = [
    in_int8("tensor-index", 1, None, with_node(INT8, 1, inputs=(99,))),
    in_int8("tensor-index", None, None, with_graph(INT8, outputs=(99,))),
    in_int8("written-twice", 1, CONVOLVED, with_node(INT8, 1, outputs=(CONVOLVED,))),
    in_int8("read-before-written", 1, POOLED, with_graph(INT8, operators=(_CONV, _SOFTMAX, _POOL))),
    in_int8("never-written", 0, WEIGHTS, with_tensor(INT8, WEIGHTS, data=None)),
    in_int8("never-written", None, SCORES, with_graph(INT8, operators=(_CONV, _POOL))),
    in_int8("invalid-tensor", 1, POOLED, with_tensor(INT8, POOLED, shape=(1, -2, 2, 3))),
    in_int8("invalid-tensor", 0, WEIGHTS, with_tensor(INT8, WEIGHTS, shape=(9, 1, 3, 3))),
    in_int8("buffer-size", 0, WEIGHTS, with_tensor(INT8, WEIGHTS, data=_STORED_WEIGHTS[:-1])),
    in_int8("buffer-too-long", 0, WEIGHTS, with_tensor(INT8, WEIGHTS, data=_STORED_WEIGHTS * 2)),
    Planted("signature", None, None, signed(INT8, X), signed(INT8, 99)),
    Planted("signature", None, POOLED, signed(INT8, X), signed(INT8, POOLED)),
    Planted("subgraph-calls", None, None, repeated("plain"), repeated("itself")),
    Planted("past-limit", 0, None, _NEGATED, with_tensor(_NEGATED, 0, shape=(2**25, 2**25))),
    in_int8("unsupported-operator", 1, None, with_node(INT8, 1, version=99)),
    in_int8("unsupported-operator", 1, None, with_node(INT8, 1, op="FlexErf", is_custom=True)),
    in_int8("unsupported-tensor", 0, X, with_tensor(INT8, X, type=T.FLOAT8_E5M2)),
    in_int8("prepare", 0, None, _conv_options(stride_w=0)),
    in_int8("prepare", 0, None, _conv_options(padding=7)),
    in_int8("unknown-activation", 0, None, _conv_options(fused_activation_function=77)),
    Planted("litert-variant", 0, None, product(0.01), product([0.01, 0.02])),
    in_int8("litert-operator", 1, None, with_node(INT8, 1, op="FlexErf", is_custom=True)),
    in_int8("litert-operator", 1, None, with_node(INT8, 1, version=99)),
    in_int8("native-risk", 0, None, requantized(INT8, CONVOLVED, 1e-9)),
    Planted("leaves-delegate", 0, None, _NEGATED, single("SIGN", [ROWS], like(ROWS)), "xnnpack"),
    Planted("non-finite-weights", 0, 1, _SCALED, filled(_SCALED, 1, -np.inf)),
    Planted("prepare", 0, None, reshaped((1, 8), (-1, 8)), reshaped((1, 7), (-1, 7))),
    Planted("needs-resize", 0, None, reshaped((1, 8)), reshaped((1, 1), (1, -1))),
    Planted("needs-resize", 0, None, reshaped((8,)), reshaped((1,), (-1,))),
    Planted("options-table", 0, None, _MASKED, with_node(_MASKED, 0, options=_CONV.options)),
    in_int8("stored-shape", 1, POOLED, with_tensor(INT8, POOLED, shape=(1, 2, 3, 3))),
    in_int8("dead-node", 2, None, with_graph(INT8, outputs=(POOLED,))),
    Planted("non-finite-weights", 0, WEIGHTS, FLOAT, filled(FLOAT, WEIGHTS, np.nan)),
    Planted("non-finite-weights", 0, BIAS, FLOAT, filled(FLOAT, BIAS, np.inf)),
    Planted("non-finite-constant", 0, 1, _MASKED, filled(_MASKED, 1, -np.inf)),
    in_int8("micro-only", 0, BIAS, requantized(INT8, BIAS, axis=3)),
]
QUANTIZATION = [
    *(in_int8("scale", 1, POOLED, requantized(INT8, POOLED, t)) for t in (0, -1, np.nan, np.inf)),
    in_int8("scale", 0, WEIGHTS, requantized(INT8, WEIGHTS, [1, 0, 1])),
    in_int8("zero-point-range", 0, X, requantized(INT8, X, zero_point=128)),
    Planted("int16-zero-point", 0, X, INT16, requantized(INT16, X, zero_point=1)),
    in_int8("per-channel-activation", 1, POOLED, requantized(INT8, POOLED, [1, 1, 1], axis=3)),
    in_int8("same-parameters", 1, POOLED, requantized(INT8, POOLED, 1.1)),
    in_int8("nearly-same-parameters", 1, POOLED, requantized(INT8, POOLED, 1.001)),
    in_int8("fixed-parameters", 2, SCORES, requantized(INT8, SCORES, 2)),
    in_int8("fixed-parameters", 2, SCORES, requantized(INT8, SCORES, zero_point=0)),
    in_int8("missing-scale", 0, WEIGHTS, with_tensor(INT8, WEIGHTS, quantization=None)),
    in_int8("weight-zero-point", 0, WEIGHTS, requantized(INT8, WEIGHTS, zero_point=[0, 3, 0])),
    in_int8("weight-range", 0, WEIGHTS, filled(INT8, WEIGHTS, -128)),
    in_int8("channel-axis", 0, WEIGHTS, requantized(INT8, WEIGHTS, axis=3)),
    in_int8("bias-type", 0, BIAS, filled(with_tensor(INT8, BIAS, type=T.INT64), BIAS, 0)),
    in_int8("bias-zero-point", 0, BIAS, requantized(INT8, BIAS, zero_point=1)),
    in_int8("bias-scale", 0, BIAS, requantized(INT8, BIAS, [1, 1, 1.01])),
    Planted("bias-scale", 0, BIAS, INT16, requantized(INT16, BIAS, 2)),
    # The input is at most 138 above its zero point, so 27 weights of 1 add at most 3,726.
    Planted(
        "accumulator-overflow",
        0,
        CONVOLVED,
        *(filled(filled(INT8, WEIGHTS, 1), BIAS, 2**31 - room) for room in (3727, 3726)),
    ),
]
QUALITY = [
    Planted("lost-mask", 2, 6, attention(selected(30)), attention(selected(1e-9))),
    Planted("lost-mask", 2, 6, attention(selected(30)), attention(selected(1e4), 1e4 / 255)),
    Planted("lost-mask", 1, 3, attention(fed(30)), attention(fed(1e-4))),
    Planted("lost-mask", 1, 4, filling(-128), filling(0)),
    Planted("blank-mask", 1, 3, causal(30), causal(1e-9)),
    Planted("float-island", 1, None, chain(*_DETOUR[:2]), chain(*_DETOUR)),
    Planted("needless-conversion", 1, 1, chain(("QUANTIZE", "int8")), chain(*_DETOUR[::2])),
    in_int8("empty-range", 0, CONVOLVED, requantized(INT8, CONVOLVED, 1e-30)),
    Planted("concatenation-ranges", 2, 3, detector(reach=2), detector(reach=416)),
]
MICRO = [
    on_micro("micro-old-release", 0, None, dense(per_channel=False), dense(per_channel=True)),
    on_micro("micro-overlap", 1, 2, planned(0, 0, 32, 32), planned(0, 0, 0, 32)),
    on_micro("micro-overlap", 2, 3, planned(0, 32, 0, 32), planned(0, 32, 64, 48)),
    on_micro("micro-operator", 0, None, _NEGATED, single("SIGN", [ROWS], like(ROWS))),
    on_micro("micro-operator", 0, None, _NEGATED, with_node(_NEGATED, 0, is_custom=True)),
    on_micro("micro-type", 0, X, INT8, classifier("uint8")),
    on_micro(
        "micro-type",
        None,
        0,
        *(program(lambda net, x: [x], rand(type_, (2,)))(Net()) for type_ in ("int8", "string")),
    ),
    on_micro("micro-hybrid", 0, WEIGHTS, FLOAT, classifier("hybrid")),
    on_micro("micro-variant", 0, None, joined(10), joined(11)),
    on_micro(
        "micro-constant-input",
        0,
        1,
        padded(const([[1, 1], [0, 0]])),
        padded(given("int32", [[1, 1], [0, 0]])),
    ),
    on_micro(
        "micro-dynamic-tensor",
        0,
        2,
        reshaped((8,)),
        single("RESHAPE", [ROWS, given("int32", [8])], out("float32", (8,))),
    ),
    on_micro(
        "micro-empty-tensor",
        0,
        1,
        _NEGATED,
        single("NEG", [rand("float32", (0, 4))], out("float32", (0, 4))),
    ),
    on_micro("micro-open-axis", 0, 0, reshaped((1, 8), (-1, 8)), reshaped((1, 8), (1, -1))),
    on_micro("micro-stored-shape", 0, 1, _NEGATED, with_tensor(_NEGATED, 1, shape=())),
    on_micro(
        "micro-arena", None, None, INT8, replace(INT8, metadata={"OfflineMemoryAllocation": b"?"})
    ),
]
PLANTED = [*STRUCTURE, *QUANTIZATION, *QUALITY, *MICRO]

"""Small models drawn at random, of each kind whose integers differ among LiteRT's kernels.

Scales are often powers of two, which makes the ties that tell roundings apart. Sizes are seldom a
whole number of vectors. A kind that says "varying" has an operand that comes at run time, and one
that says "far" has scales that are far apart, so that XNNPACK leaves the node.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from pytflite.format.writer import write_model
from tests.support.build import Net, const, given, out, rand
from tests.support.cases import with_inferred_shapes
from tests.support.layers import FORMATS, activations, dilated, layer, sliding

BYTES = ("int8", "uint8")
NARROW = (*BYTES, "int16")
LAYERS = (*NARROW, "int16/32", "hybrid")
KINDS = {}  # by name: takes a `Draw`, adds nodes to its net, and returns the output


def kind(name, *variants, **keywords):
    def register(function):
        for variant in variants:
            KINDS[f"{name}-{variant}"] = partial(function, type_=variant, **keywords)
        return function

    return register


def drawn(name, seed):
    """A model of that kind, and inputs for one invoke."""
    draw = Draw([seed, *name.encode()])
    model = draw.net.model(KINDS[name](draw))
    return write_model(with_inferred_shapes(model, "litert")), draw.net.feeds(1)


class Draw:
    def __init__(self, seed):
        self.net = Net(seed)
        self.rng, self.op = self.net.rng, self.net.op

    def size(self, least, most):
        return int(self.rng.integers(least, most, endpoint=True))

    def pick(self, *choices):
        return choices[self.size(0, len(choices) - 1)]

    def activation(self):
        return self.size(0, 1) and self.size(1, 3)

    def scale(self, type_):
        scale = self.pick(
            2 ** self.rng.uniform(-7, -3), 2.0 ** self.size(-7, -3) * self.pick(1, 1.5)
        )
        return float(np.float32(scale / (256 if type_ == "int16" else 1)))

    def zero_point(self, type_):
        spread = self.pick(20, 127) if type_ in BYTES else 0
        return self.size(-spread, spread) + 128 * (type_ == "uint8")

    def tensor(self, type_, shape=(), **fields):
        if "float" in type_:
            return rand(type_, shape)
        usual = {"scale": self.scale(type_), "zero_point": self.zero_point(type_)}
        return rand(type_, shape, **usual | fields)

    def layer(self, format_, x, shape, axis=0, varying=False):
        """`format_` may end in "/int4" or "/int2", for narrower weights."""
        format_, _, bits = format_.partition("/int")
        type_ = FORMATS[format_][0]
        x = activations(format_, x, self.scale(type_), self.zero_point(type_))
        per_channel = self.pick(True, False) or (format_ == "hybrid" and (axis or bits))
        (x, weights, bias), output = layer(format_, x, shape, axis, per_channel=per_channel)
        scales = weights.scale * 2 ** (8 - int(bits or 8))
        if self.pick(True, False, False):
            scales = 2.0 ** np.round(np.log2(scales))
            output = replace(output, scale=x.scale)
        weights = replace(weights, scale=scales, is_constant=not varying)
        if bits:
            weights = replace(weights, type=f"int{bits}", low=None)
        if x.scale:
            reach = int(1 / (x.scale * scales.max()))
            bias = replace(bias, scale=x.scale * scales, low=-reach, high=reach)
        return [x, weights, bias], output

    def pair_of_shapes(self):
        a, b, c = self.size(1, 3), self.size(1, 9), self.size(1, 40)
        other = self.pick((a, b, c), (a, b, c), (c,), (1,), (a, 1, c), (a, b, 1))
        return self.pick(((a, b, c), other), (other, (a, b, c)), ((2, 1, 3, 1, c), (2, b, 3, 2, c)))


@kind("CONV_2D", *LAYERS, "int8/int4", "hybrid/int4")
@kind("CONV_2D-varying", *LAYERS, varying=True)
def _convolution(draw, type_, varying=False):
    taps, groups, depth = draw.pick(1, 1, 2, 3), draw.pick(1, 1, 1, 2), 2 * draw.size(1, 6)
    x = draw.size(1, 2), draw.size(1, 9), draw.size(1, 9), depth * groups
    operands = draw.layer(type_, x, (draw.size(2, 12) * groups, taps, taps, depth), 0, varying)
    stride, dilation = draw.pick(1, 1, 2), draw.pick(1, 1, 2)
    options = sliding((stride, stride), 0, draw.activation(), **dilated(dilation, dilation))
    return draw.op("CONV_2D", *operands, **options)


@kind("DEPTHWISE_CONV_2D", *NARROW, "hybrid", "int8/int4")
@kind("DEPTHWISE_CONV_2D-varying", *NARROW, varying=True)
def _depthwise(draw, type_, varying=False):
    taps, multiplier, depth = (
        draw.pick(2, 3, 3),
        draw.pick(1, 1, 2),
        draw.pick(draw.size(2, 40), 16),
    )
    x = draw.size(1, 2), draw.size(3, 12), draw.size(3, 12), depth
    operands = draw.layer(type_, x, (1, taps, taps, depth * multiplier), 3, varying)
    options = sliding((draw.size(1, 2),) * 2, draw.size(0, 1), draw.activation())
    return draw.op("DEPTHWISE_CONV_2D", *operands, **options, depth_multiplier=multiplier)


@kind("FULLY_CONNECTED", *LAYERS, "int8/int4", "int8/int2", "hybrid/int4", "hybrid/int2")
@kind("FULLY_CONNECTED-varying", *LAYERS, varying=True)
def _dense(draw, type_, varying=False):
    x = draw.pick(1, 3, 20), 4 * draw.size(1, 12)
    (x, weights, bias), output = draw.layer(type_, x, (draw.size(2, 90), x[1]), 0, varying)
    return draw.op(
        "FULLY_CONNECTED",
        [x, weights, draw.pick(bias, bias, None)],
        output,
        fused_activation_function=draw.activation(),
        asymmetric_quantize_inputs=draw.pick(True, False),
    )


@kind("TRANSPOSE_CONV", *LAYERS)
@kind("TRANSPOSE_CONV-varying", *LAYERS, varying=True)
def _transposed(draw, type_, varying=False):
    taps, stride, depth, side = draw.size(2, 4), draw.size(1, 2), draw.size(1, 9), draw.size(2, 6)
    channels = 16 if type_ == "uint8" and varying else draw.size(2, 20)  # see docs/numerics.md
    shapes = (1, side, side, depth), (channels, taps, taps, depth)
    (x, weights, bias), output = draw.layer(type_, *shapes, 0, varying)
    inputs = [const([1, side * stride, side * stride, channels]), weights, x, bias]
    return draw.op("TRANSPOSE_CONV", inputs, output, **sliding((stride,) * 2, 0, draw.activation()))


@kind("BATCH_MATMUL", "int8", "int16", "float32")
@kind("BATCH_MATMUL-varying", "int8", varying=True)
def _matrices(draw, type_, varying=False):
    rows, depth, columns = (draw.size(1, 30) for _ in range(3))
    adj_x, adj_y = draw.pick(True, False), draw.pick(True, False)
    x = draw.tensor(type_, (2, depth, rows) if adj_x else (2, rows, depth))
    y_type = "int16" if type_ == "int16" else "int8"
    y = draw.tensor(y_type, (2, columns, depth) if adj_y else (2, depth, columns))
    y = replace(y, zero_point=draw.pick(0, y.zero_point) if varying else 0, is_constant=not varying)
    spread = draw.pick(512, 421.7) * (256 if type_ == "int16" else 1)
    output = draw.tensor(type_, scale=(x.scale or 1) * y.scale * spread)
    return draw.op("BATCH_MATMUL", [x, y], output, adj_x=adj_x, adj_y=adj_y)


@kind("sum", *NARROW)
@kind("sum-far", *NARROW, far=True)
def _sum(draw, type_, far=False):
    shapes = draw.pair_of_shapes()
    if type_ == "int16":  # whose vector loop is a step away about once in 30,000
        shapes = draw.pick(shapes, [(51, 1001)] * 2, [(51, 1001)] * 2)
    a, b = (draw.tensor(type_, shape) for shape in shapes)
    b = replace(b, scale=b.scale / (40_000 if far else 1))
    op, activation = draw.pick("ADD", "ADD", "SUB"), draw.activation()
    return draw.op(op, [a, b], draw.tensor(type_), fused_activation_function=activation)


@kind("MUL", *NARROW)
@kind("MUL-far", *BYTES, far=True)
def _product(draw, type_, far=False):
    a, b = (draw.tensor(type_, shape) for shape in draw.pair_of_shapes())
    spread = draw.pick(64, 87.3) * (256 if type_ == "int16" else 1)
    if far:
        spread = 2 ** draw.pick(17, -8.3, -9, -14.5, -20.2, -31.5, -40.1, -101.7)
    output = draw.tensor(type_, scale=a.scale * b.scale * spread)
    activation = draw.activation() if spread > 2**-15 else 0  # LiteRT refuses a bound past int32
    return draw.op("MUL", [a, b], output, fused_activation_function=activation)


def _function(draw, op, x, type_):
    """A node of one input. `x` is a spec or a tensor."""
    unsigned = 128 * (type_ == "uint8")
    fixed = {"LOGISTIC": (1 / 256, unsigned - 128), "TANH": (1 / 128, unsigned)}
    output = draw.tensor(type_)
    if op in fixed:
        scale, zero_point = (2**-15, 0) if type_ == "int16" else fixed[op]
        output = out(type_, scale=scale, zero_point=zero_point)
    options = {"alpha": draw.pick(0.2, 0.25, -0.5, 1.5, 1e-4)} if op == "LEAKY_RELU" else {}
    return draw.op(op, [x], output, **options)


@kind("LOGISTIC", *NARROW, op="LOGISTIC")
@kind("TANH", *NARROW, op="TANH")
@kind("LEAKY_RELU", *NARROW, op="LEAKY_RELU")
@kind("GELU", *NARROW, op="GELU")
@kind("HARD_SWISH", *BYTES, op="HARD_SWISH")
@kind("ELU", "int8", op="ELU")
@kind("EXP", "int8", "int16", op="EXP")
def _activation(draw, type_, op):
    x = draw.tensor(type_, (draw.size(900, 1000),))
    if type_ == "int16":
        x = replace(x, scale=draw.pick(x.scale, 2**-12, 2**-11))
    return _function(draw, op, x, type_)


@kind("chain", *BYTES)
def _chain(draw, type_):
    """Elementwise nodes, which XNNPACK fuses into tables and rewrites."""
    x = first = draw.net.input(rand(type_, (1000,), scale=2**-5, zero_point=draw.zero_point(type_)))
    for _ in range(draw.size(1, 4)):
        other = draw.pick(x, x, x, first, const(draw.tensor(type_, (1,))))
        op = draw.pick("MUL", "MUL", "MUL", "ADD", "LOGISTIC", "LEAKY_RELU", "QUANTIZE")
        if op in ("MUL", "ADD"):
            output = draw.tensor(type_, scale=3 * 2.0 ** draw.size(-6, -4))
            x = draw.op(op, [x, other], output, fused_activation_function=draw.activation())
        else:
            x = _function(draw, op, x, type_)
    return x


@kind("QUANTIZE", *(f"{a}>{b}" for a in ("float32", *BYTES) for b in NARROW), "int16>int8")
def _quantize(draw, type_):
    source, target = type_.split(">")
    x, output = draw.tensor(source, (draw.size(300, 400),)), draw.tensor(target)
    if source == "float32":
        halves = draw.rng.integers(-200, 200, x.shape) / 2
        x = draw.pick(x, given(source, halves * output.scale))
    return draw.op("QUANTIZE", [x], output)


@kind("reduction", *NARROW)
@kind("reduction-varying", *NARROW, varying=True)
def _reduction(draw, type_, varying=False):
    x = draw.tensor(type_, (2, draw.size(1, 4), draw.size(1, 4), draw.size(1, 40)))
    axes = given("int32", draw.pick([1, 2], [1, 2], [2, 1], [3], [0, 2], [-1]))
    scale = x.scale * draw.pick(1, 2, draw.rng.uniform(0.5, 4))
    output = draw.pick(draw.tensor(type_, scale=scale), replace(x, shape=()))
    inputs, keep_dims = [x, replace(axes, is_constant=not varying)], draw.pick(True, True, False)
    return draw.op(draw.pick("MEAN", "SUM"), inputs, output, keep_dims=keep_dims)


@kind("RESIZE_BILINEAR", *NARROW)
@kind("RESIZE_BILINEAR-varying", *BYTES, varying=True)
def _resize(draw, type_, varying=False):
    height, width, depth = draw.size(1, 9), draw.size(1, 9), draw.pick(3, 8, 17)
    factor, x = draw.pick(2, 3, 8), draw.tensor(type_, (1, height, width, depth))
    size = draw.pick([draw.size(1, 20), draw.size(1, 20)], [height * factor, width * factor])
    sizes = given("int32", size, is_constant=not varying)
    if varying and draw.pick(True, False):  # to be folded, so that the JIT compiles the node
        sizes = draw.op("ADD", [const(size), const([0, 0])], out("int32", (2,)))
    inputs = [x, sizes]
    options = draw.pick({}, {"align_corners": True}, {"half_pixel_centers": True})
    return draw.op("RESIZE_BILINEAR", inputs, replace(x, shape=(1, *size, depth)), **options)


@kind("pool", *BYTES)
def _pool(draw, type_):
    """On the scale 2/255, the bounds of an activation from -1 to 1 are ties."""
    x = draw.tensor(type_, (1, draw.size(4, 9), draw.size(4, 9), draw.size(1, 40)), scale=2 / 255)
    options = sliding((draw.size(1, 3),) * 2, draw.size(0, 1), draw.pick(0, 2))
    options |= {"filter_height": draw.size(1, 4), "filter_width": draw.size(1, 4)}
    op = draw.pick("MAX_POOL_2D", "AVERAGE_POOL_2D")
    return draw.op(op, [x], replace(x, shape=()), **options)


@kind("SOFTMAX", *(f"{a}>{b}" for a in BYTES for b in (a, "int16")))
def _softmax(draw, type_):
    source, target = type_.split(">")
    limits = np.iinfo(target)
    output = out(target, scale=math.ldexp(1, -limits.bits), zero_point=limits.min)
    x = draw.tensor(source, (300, draw.pick(2, 10, 37, 100)))
    return draw.op("SOFTMAX", [x], output, beta=draw.pick(1.0, 1.0, 0.7))


@kind("LOG_SOFTMAX", *BYTES)
def _log_softmax(draw, type_):
    x = draw.tensor(type_, (100, draw.pick(2, 10, 37)))
    return draw.op("LOG_SOFTMAX", [x], out(type_, scale=1 / 16, zero_point=np.iinfo(type_).max))

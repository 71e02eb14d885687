"""Small networks in which the compiler has something to fuse, drop or reorder."""

from dataclasses import replace

from pytflite.format.enums import Activation, Padding
from pytflite.format.writer import write_model
from tests.support.build import const
from tests.support.cases import Case
from tests.support.layers import WHEELS, activations, layer, sliding


class Layers:
    """Adds layers to a net. Every activation has the same scale, so that any can follow any."""

    def __init__(self, net, format_):
        self.net, self.format = net, format_
        self.same = activations(format_)

    def input(self, *shape):
        return self.net.input(replace(self.same, shape=shape))

    def op(self, op, *inputs, **options):
        return self.net.op(op, inputs, self.same, **options)

    def weighted(self, op, x, weight_shape, axis=0, **options):
        (_, weights, bias), _ = layer(self.format, self.same, weight_shape, axis)
        return self.op(op, x, weights, bias, **options)

    def conv(self, x, weight_shape, **options):
        return self.weighted("CONV_2D", x, weight_shape, **sliding(**options))

    def depthwise(self, x, channels, **options):
        options = sliding(**options, depth_multiplier=1)
        return self.weighted("DEPTHWISE_CONV_2D", x, (1, 3, 3, channels), 3, **options)

    def pad(self, x, height, width):
        return self.op("PAD", x, const([(0, 0), height, width, (0, 0)]))


def inverted_residual(layers):
    x = layers.conv(layers.input(1, 9, 11, 3), (8, 3, 3, 3))
    wide = layers.conv(x, (36, 1, 1, 8), activation=Activation.RELU6)
    wide = layers.depthwise(wide, 36, activation=Activation.RELU6)
    total = layers.op("ADD", x, layers.conv(wide, (8, 1, 1, 36)))
    mean = layers.op("MEAN", total, const([1, 2]))
    return [total, layers.weighted("FULLY_CONNECTED", mean, (5, 8))]


def explicit_padding(layers):
    padded = layers.pad(layers.input(2, 7, 6, 4), (0, 1), (2, 1))
    y = layers.conv(padded, (6, 3, 3, 4), stride=(2, 2), padding=Padding.VALID)
    z = layers.depthwise(layers.pad(y, (1, 1), (3, 0)), 6)
    pool = sliding(filter_height=2, filter_width=2)
    return [z, layers.op("MAX_POOL_2D", padded, **pool)]


def branches_joined(layers):
    x = layers.input(1, 5, 6, 7)
    left, right = layers.conv(x, (10, 1, 1, 7)), layers.depthwise(x, 7)
    joined = layers.op("CONCATENATION", left, x, right, left, axis=3)
    turned = layers.op("TRANSPOSE", joined, const([0, 2, 1, 3]))
    return [layers.conv(turned, (4, 3, 1, 34)), layers.op("RESHAPE", turned, const([6, -1]))]


def gated(layers):
    x = layers.conv(layers.input(1, 4, 5, 6), (18, 1, 1, 6))
    gate = layers.op("MEAN", x, const([1, 2]), keep_dims=True)
    scaled = layers.op("MUL", x, layers.conv(gate, (18, 1, 1, 18)))
    return [layers.op("RELU", layers.op("SUB", scaled, x)), x]


def normalized(layers):
    """A layer norm and then the sums of squares of an RMS norm, over several axes."""
    x = layers.conv(layers.input(1, 3, 5, 4), (37, 1, 1, 4))
    squares = layers.op("SQUARED_DIFFERENCE", x, layers.op("MEAN", x, const([3]), keep_dims=True))
    variance = layers.op("MEAN", squares, const([3]), keep_dims=True)
    y = layers.op("MUL", x, layers.op("RSQRT", variance))
    turned = layers.op("TRANSPOSE", y, const([0, 3, 1, 2]))
    sums = (layers.op("SUM", layers.op("MUL", z, z), const([2, 3])) for z in (y, turned))
    return [*sums, squares]


def _case(network, format_):
    def build(net):
        return net.model(*network(Layers(net, format_)))

    return Case(f"{network.__name__}-{format_}", build, WHEELS[format_][:1])


NETS = [
    _case(network, format_)
    for network in (inverted_residual, explicit_padding, branches_joined, gated)
    for format_ in ("float32", "int8", "uint8", "int16")
] + [_case(normalized, "float32")]
INT8_NET = write_model(_case(inverted_residual, "int8").built[0])

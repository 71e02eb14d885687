"""Small models, each of which takes memory from a Cortex-M's arena in a way of its own."""

from pytflite.format.enums import TensorType as T
from pytflite.format.reader import load_model
from pytflite.format.writer import write_model
from tests.support.build import Net, const, out, rand, variable
from tests.support.cases import one_node, with_inferred_shapes

SAME, VALID = 0, 1


def weights(*shape, channels=None, axis=0):
    return const(rand("int8", shape, scale=[0.01] * (channels or 1), zero_point=0, axis=axis))


def bias(channels, type_="int32"):
    return const(rand(type_, (channels,), scale=[0.0005] * channels))


def image(*shape, type_="int8"):
    return rand(type_, (1, *shape), scale=0.05, zero_point=0)


def window(stride=1, padding=SAME):
    return {"stride_h": stride, "stride_w": stride, "padding": padding}


def conv(x, height, width, filters=8, **options):
    inputs = [x, weights(filters, height, width, x.shape[3], channels=filters)]
    inputs.append(bias(filters, "int64" if x.type == "int16" else "int32"))
    return one_node("CONV_2D", inputs, out(x.type), **options)


def depthwise(x, size, multiplier=1):
    filters = x.shape[3] * multiplier
    inputs = [x, weights(1, size, size, filters, channels=filters, axis=3), bias(filters)]
    return one_node(
        "DEPTHWISE_CONV_2D", inputs, out("int8"), depth_multiplier=multiplier, **window()
    )


def transpose_conv(channels):
    inputs = [const([1, 16, 16, 6]), weights(6, 3, 3, channels), image(8, 8, channels)]
    return one_node("TRANSPOSE_CONV", inputs, out("int8"), **window(2))


def dense(x, units, per_channel=False, **options):
    inputs = [x, weights(units, x.shape[-1], channels=units if per_channel else None), None]
    return one_node("FULLY_CONNECTED", inputs, out("int8"), **options)


def accumulator(net):
    """Two handles of one variable, which the first invoke's CALL_ONCE fills."""
    row, start = rand("float32", (300,)), Net()
    for graph in start, net:
        handle = graph.op("VAR_HANDLE", [], out("resource"), shared_name="sum", container="")
        if graph is start:
            graph.op("ASSIGN_VARIABLE", [handle, const(row)], [])
            net.op("CALL_ONCE", [], [], init_subgraph_index=1)
    total = net.op("ADD", [net.op("READ_VARIABLE", [handle], row), row], row)
    net.op("ASSIGN_VARIABLE", [handle, total], [])
    return net.model(total, callees=[start.subgraph()])


def svdf(net):
    x, state = image(40), variable("int16", (1, 64 * 8), scale=0.001)
    over_time = const(rand("int16", (64, 8), scale=0.0001))
    inputs = [x, weights(64, 40), over_time, const(rand("int32", (32,), scale=1e-7)), state]
    return net.model(net.op("SVDF", inputs, out("int8"), rank=2, fused_activation_function=1))


def branch_with_state(net):
    """Micro looks the variable's offset up among those of the first subgraph's tensors."""
    row, branch = rand("float32", (1, 16)), Net()
    state = branch.tensor(variable("float32", (1, 32)))
    inputs = [row, const(rand("float32", (16, 16))), const(rand("float32", (16, 2)))]
    inputs += const(rand("float32", (16,))), state
    callee = branch.subgraph(branch.op("SVDF", inputs, row, rank=1))
    y = staircase(net).subgraphs[0].outputs[0]
    z = net.op("IF", [rand("bool", (1,)), row], row, then_subgraph_index=1, else_subgraph_index=1)
    return net.model(y, z, callees=[callee])


def staircase(net):
    """Tensors of 3, 2, 2 and 4 KB. Placed largest first they take 8 KB, and 6 are enough."""
    y = net.input(rand("float32", (768,)))
    for size in 512, 512:
        y = net.op("SLICE", [y, const([0]), const([size])], out("float32", (size,)))
    return net.model(net.op("CONCATENATION", [y, y], out("float32", (1024,)), axis=0))


def many_small_nodes(net):
    y = net.input(rand("float32", (1,)))
    for _ in range(40):
        y = net.op("NEG", [y], out("float32"))
    return net.model(y)


SOUND = rand("int16", (3, 160), scale=None)
BUILDERS = {
    "conv": conv(image(12, 12, 5), 3, 3, **window()),
    "pointwise conv": conv(image(12, 12, 16), 1, 1, **window(2)),
    "conv of one row": conv(image(1, 40, 24), 1, 6, **window()),
    "int16 conv": conv(image(12, 12, 5, type_="int16"), 3, 3, **window()),
    "3x3 depthwise": depthwise(image(12, 12, 16), 3),
    "5x5 depthwise": depthwise(image(12, 12, 16), 5),
    "depthwise of one channel": depthwise(image(12, 12, 1), 5, multiplier=8),
    "transpose conv by rows": transpose_conv(16),
    "transpose conv by a reversed filter": transpose_conv(17),
    "dense": dense(image(64), 500),
    "dense with many scales": dense(image(4), 2000, per_channel=True),
    "dense as a conv": dense(image(6, 64), 200, keep_num_dims=True),
    "batch matmul": one_node("BATCH_MATMUL", [image(8, 64), weights(1, 64, 50)], out("int8")),
    "average pool": one_node(
        "AVERAGE_POOL_2D",
        [image(4, 4, 200)],
        out("int8", scale=0.05, zero_point=0),
        filter_height=4,
        filter_width=4,
        **window(1, VALID),
    ),
    "int16 softmax": one_node(
        "SOFTMAX", [image(10, type_="int16")], out("int16", scale=2**-15, zero_point=0), beta=1.0
    ),
    "mean": one_node("MEAN", [image(6, 6, 100), const([1, 2])], out("int8")),
    "framer": one_node(
        "SignalFramer",
        [SOUND],
        [out("int16", scale=None), out("bool")],
        frame_size=400,
        frame_step=160,
        prefill=False,
    ),
    "rfft": one_node(
        "SignalRfft", [SOUND], out("int16", scale=None), T=T.INT16.value, fft_length=256
    ),
    "svdf": svdf,
    "resource variable": accumulator,
    "branch with state": branch_with_state,
    "many small nodes": many_small_nodes,
}


def firmware_model(name):
    return load_model(write_model(with_inferred_shapes(BUILDERS[name](Net()), "micro")))

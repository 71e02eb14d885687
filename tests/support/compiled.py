"""The one table of which nodes stay on NumPy. Every other node of a case must be compiled.

It is held both ways, so compiling something new means taking its row out.
"""

import numpy as np

from pytflite.format.enums import PACKED_BITS
from pytflite.format.enums import TensorType as T
from pytflite.format.records import ABSENT
from pytflite.format.topology import callees
from pytflite.kernels.base.move import Move
from pytflite.kernels.linear.weighted_sums import (
    FloatWeightedSum,
    HybridWeightedSum,
    IntegerWeightedSum,
)
from pytflite.runtime.node import Phase

NARROW = (T.INT8, T.UINT8, T.INT16)

NEVER_COMPILED = {
    *("UNIQUE", "WHERE", "BUCKETIZE"),
    *("ATAN2", "BITCAST", "FAKE_QUANT"),
    *("CONV_3D_TRANSPOSE", "aeq.hadamard_rotation"),
    "SPARSE_TO_DENSE",
    *("EMBEDDING_LOOKUP_SPARSE", "LSH_PROJECTION", "SKIP_GRAM"),
    *("BROADCAST_ARGS", "RANGE", "REVERSE_SEQUENCE"),
    *("L2_POOL_2D", "LOCAL_RESPONSE_NORMALIZATION", "REDUCE_WINDOW"),
    "CALL_ONCE",
    *("HASHTABLE", "HASHTABLE_FIND", "HASHTABLE_IMPORT", "HASHTABLE_LOOKUP", "HASHTABLE_SIZE"),
    *("MULTINOMIAL", "RANDOM_STANDARD_NORMAL", "RANDOM_UNIFORM", "STABLEHLO_RNG_BIT_GENERATOR"),
    *("STABLEHLO_GATHER", "STABLEHLO_REDUCE_WINDOW", "STABLEHLO_SCATTER"),
    "TFLite_Detection_PostProcess",
    *("AudioSpectrogram", "BasicClassifier", "CIRCULAR_BUFFER", "Mfcc", "NumericVerify"),
    *("SignalDelay", "SignalEnergy", "SignalFftAutoScale", "SignalFramer", "SignalStacker"),
    *("SignalFilterBank", "SignalFilterBankLog", "SignalFilterBankSpectralSubtraction"),
    *("SignalFilterBankSquareRoot", "SignalIrfft", "SignalOverlapAdd", "SignalPCAN"),
    *("SignalRfft", "SignalWindow"),
}


def has_channel_scales(tensor):
    return bool(tensor.quantization) and tensor.quantization.scales.size > 1


def is_constant_zero(tensor):
    return tensor.is_constant and not tensor.data.any()


def has_unusual_quantization(node, x, y):
    if x.type is T.INT32 or y.type in PACKED_BITS or has_channel_scales(y):
        return True
    return y.type is T.INT32 and 2**16 * x.scale / y.scale + abs(y.zero_point) >= 2**22


def is_unusual_at_run_time(how):
    x, weights = how.operands.x, how.operands.weights
    if x.type is T.INT16:
        return how.largest_sum >= 2**31 or x.zero_point or weights.zero_point
    return x.type is not weights.type


def has_unusual_weights(node, x, y):
    """They come at run time or in odd blocks, or their int16 sums may pass 32 bits."""
    how = node.kernel.weighted_sum
    weights, bias = how.operands.weights, how.operands.bias
    if not weights.is_constant:
        return (
            node.op != "FULLY_CONNECTED" or node.kernel.is_shuffled or is_unusual_at_run_time(how)
        )
    if blocks := weights.record.block_quantization:
        return blocks.block_size % 8
    if type(how) is IntegerWeightedSum:
        if bias and not bias.is_constant:
            return True
        return how.is_wide and (how.largest_sum >= 2**31 or how.input_zero_point != 0)
    return type(how) not in (FloatWeightedSum, HybridWeightedSum)


def has_unusual_volumes(node, x, y):
    across = node.kernel.window[2]
    return min(across.dilation, across.taps) > 1 or has_unusual_weights(node, x, y)


def has_unusual_matrices(node, x, y):
    right, how = node.inputs[1], node.kernel.weighted_sum
    if right.is_constant and set(right.shape[:-2]) <= {1}:
        return has_unusual_weights(node, x, y)
    return is_unusual_at_run_time(how)


def has_unusual_windows(node, x, y):
    (down, across) = window = node.kernel.window
    return down.taps * across.taps > 16 or any(s.outputs * s.taps > s.size for s in window)


def has_unusual_cell(node, x, y):
    """Weights come at run time, or it is LSTM's basic kernel, or its gates have 8 bits."""
    data = {0, getattr(node.kernel, "aux_input", 0), *node.kernel.state_inputs}
    weights = [tensor for position, tensor in enumerate(node.inputs) if position not in data]
    is_rare = node.options.get("kernel_type") or len(node.intermediates) == 12
    return is_rare or not all(tensor.is_constant for tensor in weights)


def calls_uncompiled(node, x, y):
    subgraphs = [node.kernel.subgraph(index) for index in callees(node.options)]
    nodes = [n for subgraph in subgraphs for n in subgraph.nodes if n.phase is not Phase.FOLDED]
    others = set(nodes) - spliced(nodes)
    return any(t.is_dynamic for t in node.outputs) or not all(map(must_be_compiled, others))


def spliced(nodes):
    """The nodes of each splice, which are compiled in a callee that is inlined."""
    joins = [node for node in nodes if getattr(node.kernel, "splice", None)]
    cut = {tensor for node in joins for tensor in node.inputs[::2]}
    return {*joins, *(node for node in nodes if cut.intersection(node.outputs))}


# For each operator, a test of the node, its first input and its first output.
SOMETIMES_ON_NUMPY = {
    ("ADD_N",): lambda node, x, y: x.type is T.INT8,
    ("BATCH_MATMUL",): has_unusual_matrices,
    ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"): has_unusual_weights,
    ("CONV_3D",): has_unusual_volumes,
    ("TRANSPOSE_CONV", "Convolution2DTransposeBias"): has_unusual_weights,
    ("DEQUANTIZE",): lambda node, x, y: has_channel_scales(x) or not x.quantization,
    ("CUMSUM",): lambda node, x, y: x.type is T.INT8 or not node.inputs[1].is_constant,
    ("MaxPoolingWithArgmax2D",): has_unusual_windows,
    ("MaxUnpooling2D",): lambda node, x, y: y.size > 16 * x.size,
    ("CAST",): lambda node, x, y: y.type in PACKED_BITS,
    ("DIV",): lambda node, x, y: x.type in NARROW and (x.quantization or x.type is not T.INT16),
    ("FLOOR_MOD",): lambda node, x, y: x.type is T.FLOAT32,
    ("POW", "L2_NORMALIZATION", "LOG_SOFTMAX"): lambda node, x, y: x.type is not T.FLOAT32,
    ("NON_MAX_SUPPRESSION_V5",): lambda node, x, y: not is_constant_zero(node.inputs[5]),
    ("QUANTIZE",): has_unusual_quantization,
    ("REDUCE_PROD",): lambda node, x, y: x.type in NARROW and x.quantization,
    ("TOPK_V2",): lambda node, x, y: x.type is T.INT64,
    ("IF", "WHILE", "STABLEHLO_CASE", "STABLEHLO_COMPOSITE"): calls_uncompiled,
    ("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM", "BIDIRECTIONAL_SEQUENCE_LSTM"): has_unusual_cell,
    ("RNN", "UNIDIRECTIONAL_SEQUENCE_RNN", "BIDIRECTIONAL_SEQUENCE_RNN", "SVDF"): has_unusual_cell,
    ("SOFTMAX",): lambda node, x, y: x.type is T.INT16 and x.shape[-1] >= 2**15,
    ("RFFT2D",): lambda node, x, y: node.kernel.lengths[0] > 1 or node.kernel.lengths[1] > 4096,
}
_TESTS = {op: test for ops, test in SOMETIMES_ON_NUMPY.items() for op in ops}


def is_plain(tensor):
    """Whether native code can hold it."""
    if tensor.type in NARROW:
        limits = np.iinfo(tensor.dtype)
        return tensor.size > 0 and limits.min <= tensor.zero_point <= limits.max
    return tensor.size > 0 and (tensor.type is T.FLOAT32 or tensor.dtype.kind in "iub")


def takes_complex(node):
    if isinstance(node.kernel, Move):
        return node.op not in ("CONCATENATION", "PAD", "PADV2", "SLICE")
    return node.op in ("COMPLEX_ABS", "IMAG", "REAL", "RFFT2D")


def must_be_compiled(node):
    tensors = [tensor for tensor in node.inputs + node.outputs if tensor.index != ABSENT]
    no_shape = [tensor for tensor in node.kernel.inputs_that_decide_shapes(node) if not tensor.size]
    tensors = [tensor for tensor in tensors if tensor not in no_shape]
    if takes_complex(node):
        tensors = [
            tensor for tensor in tensors if tensor.type is not T.COMPLEX64 or not tensor.size
        ]
    if node.op in NEVER_COMPILED or node.phase is Phase.DYNAMIC or not all(map(is_plain, tensors)):
        return False
    x, y = (next(iter(ends), None) for ends in (node.inputs, node.outputs))
    return not (node.op in _TESTS and _TESTS[node.op](node, x, y))


def assert_compiled_as_stated(graph):
    """After an invoke on the JIT. A callee that was never compiled has nothing to check."""
    report = graph.backend.compile_report()
    for index in {0, *(subgraph for subgraph, _ in report)}:
        nodes = graph.subgraphs[index].nodes
        inlined = () if index in graph.backend.programs else spliced(nodes)
        variants = graph.backend.variants.get(index)
        twins = {twin.index: twin for v in (variants.made if variants else ()) for twin in v.nodes}
        for node in (twins.get(node.index, node) for node in nodes):
            if node.phase is not Phase.FOLDED:
                reason = report.get(node.place, "the JIT never saw it")
                if node in inlined or must_be_compiled(node):
                    assert reason is None, f"{node} was not compiled: {reason}"
                else:
                    assert reason, f"{node} was compiled, so {__name__} is out of date"

"""The one table of which nodes stay on NumPy. Every other node of a case must be compiled.

It is held both ways, so compiling something new means taking its row out.
"""

import numpy as np

from pytflite.format.enums import PACKED_BITS
from pytflite.format.enums import TensorType as T
from pytflite.format.records import ABSENT
from pytflite.format.topology import callees
from pytflite.kernels.linear.weighted_sums import (
    FloatWeightedSum,
    HybridWeightedSum,
    IntegerWeightedSum,
)
from pytflite.runtime.node import Phase

NARROW = (T.INT8, T.UINT8, T.INT16)

NEVER_COMPILED = {
    *("ARG_MAX", "ARG_MIN", "TOPK_V2", "UNIQUE", "WHERE", "BUCKETIZE"),
    *("ATAN2", "BITCAST", "BITWISE_XOR", "FAKE_QUANT", "FLOOR_DIV", "FLOOR_MOD", "RIGHT_SHIFT"),
    *("CEIL", "COS", "FLOOR", "LOGICAL_NOT", "ROUND", "SIGN", "SIN", "COMPLEX_ABS", "IMAG", "REAL"),
    *("CONV_3D", "CONV_3D_TRANSPOSE", "aeq.hadamard_rotation"),
    *("GATHER", "GATHER_ND", "SCATTER_ND", "SPARSE_TO_DENSE", "DYNAMIC_UPDATE_SLICE", "ONE_HOT"),
    *("EMBEDDING_LOOKUP", "EMBEDDING_LOOKUP_SPARSE", "LSH_PROJECTION", "SKIP_GRAM"),
    *("BROADCAST_ARGS", "RANGE", "REVERSE_SEQUENCE"),
    *("CUMSUM", "REDUCE_ALL", "REDUCE_ANY", "REDUCE_PROD", "REDUCE_WINDOW", "SEGMENT_SUM"),
    *(f"UNSORTED_SEGMENT_{kind}" for kind in ("MAX", "MIN", "PROD", "SUM")),
    *("L2_NORMALIZATION", "L2_POOL_2D", "LOCAL_RESPONSE_NORMALIZATION", "LOG_SOFTMAX"),
    *("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM", "BIDIRECTIONAL_SEQUENCE_LSTM"),
    *("RNN", "UNIDIRECTIONAL_SEQUENCE_RNN", "BIDIRECTIONAL_SEQUENCE_RNN", "SVDF"),
    "CALL_ONCE",
    *("HASHTABLE", "HASHTABLE_FIND", "HASHTABLE_IMPORT", "HASHTABLE_LOOKUP", "HASHTABLE_SIZE"),
    *("MULTINOMIAL", "RANDOM_STANDARD_NORMAL", "RANDOM_UNIFORM", "STABLEHLO_RNG_BIT_GENERATOR"),
    *("STABLEHLO_GATHER", "STABLEHLO_REDUCE_WINDOW", "STABLEHLO_SCATTER"),
    *("STABLEHLO_AND", "STABLEHLO_SHIFT_LEFT"),
    *("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5", "TFLite_Detection_PostProcess"),
    *("AudioSpectrogram", "BasicClassifier", "CIRCULAR_BUFFER", "Mfcc", "NumericVerify", "RFFT2D"),
    *("SignalDelay", "SignalEnergy", "SignalFftAutoScale", "SignalFramer", "SignalStacker"),
    *("SignalFilterBank", "SignalFilterBankLog", "SignalFilterBankSpectralSubtraction"),
    *("SignalFilterBankSquareRoot", "SignalIrfft", "SignalOverlapAdd", "SignalPCAN"),
    *("SignalRfft", "SignalWindow"),
}


def is_wide_integer(node, x, y):
    return x.type in (T.INT32, T.INT64)


def has_channel_scales(tensor):
    return bool(tensor.quantization) and tensor.quantization.scales.size > 1


def compares_scaled(node, x, y):
    types = NARROW if node.op in ("EQUAL", "NOT_EQUAL") else (T.INT8, T.UINT8)
    return x.type in types and bool(x.quantization)


def may_be_negative(node, x, y):
    return x.type in NARROW and x.zero_point > np.iinfo(x.dtype).min


def sums_plain_integers(node, x, y):
    return x.type is not T.FLOAT32 and not (x.type in NARROW and x.quantization)


def has_unusual_weights(node, x, y):
    """They come at run time or are blockwise, or their int16 sums may pass 32 bits."""
    how = node.kernel.weighted_sum
    if not all(t.is_constant for t in (how.operands.weights, how.operands.bias) if t):
        return True
    if type(how) is IntegerWeightedSum:
        return how.is_wide and (how.largest_sum >= 2**31 or how.input_zero_point != 0)
    return type(how) not in (FloatWeightedSum, HybridWeightedSum)


def has_unusual_matrices(node, x, y):
    right, how = node.inputs[1], node.kernel.weighted_sum
    if right.is_constant and set(right.shape[:-2]) <= {1}:
        return has_unusual_weights(node, x, y)
    if x.type is T.INT16:
        return how.largest_sum >= 2**31 or x.zero_point or right.zero_point
    return x.type is not right.type


def is_small_power(node):
    exponent = node.inputs[1]
    return exponent.is_constant and exponent.data.ravel().tolist() in ([2], [3], [4])


def calls_uncompiled(node, x, y):
    subgraphs = [node.kernel.subgraph(index) for index in callees(node.options)]
    nodes = [n for subgraph in subgraphs for n in subgraph.nodes if n.phase is not Phase.FOLDED]
    return any(t.is_dynamic for t in node.outputs) or not all(map(must_be_compiled, nodes))


# For each operator, a test of the node, its first input and its first output.
SOMETIMES_ON_NUMPY = {
    ("ABS", "NEG"): is_wide_integer,
    ("ADD_N",): lambda node, x, y: x.type is T.INT8,
    ("BATCH_MATMUL",): has_unusual_matrices,
    ("CAST",): lambda node, x, y: (
        y.type in (T.BOOL, *PACKED_BITS) or (x.type is T.FLOAT32 and y.type is not T.FLOAT32)
    ),
    ("CONCATENATION",): lambda node, x, y: bool(node.kernel.tables),  # it rescales
    ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"): has_unusual_weights,
    ("TRANSPOSE_CONV", "Convolution2DTransposeBias"): has_unusual_weights,
    ("DEQUANTIZE",): lambda node, x, y: has_channel_scales(x) or not x.quantization,
    ("DIV",): lambda node, x, y: x.type is not T.FLOAT32,
    ("EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL"): compares_scaled,
    ("IF", "WHILE", "STABLEHLO_CASE", "STABLEHLO_COMPOSITE"): calls_uncompiled,
    ("LOG",): lambda node, x, y: x.type is T.FLOAT32,
    ("MEAN", "SUM"): sums_plain_integers,
    ("POW",): lambda node, x, y: x.type is not T.FLOAT32 or not is_small_power(node),
    ("QUANTIZE",): lambda node, x, y: (
        x.type is T.INT32 or y.type not in NARROW or has_channel_scales(y)
    ),
    ("REDUCE_MAX", "REDUCE_MIN"): lambda node, x, y: (
        x.type is T.FLOAT32 and node.kernel.starts_from_first
    ),
    ("RSQRT", "SQRT"): may_be_negative,
    ("SOFTMAX",): lambda node, x, y: (
        x.type is T.INT16 or (x.type in NARROW and x.shape[-1] >= 4096)
    ),
}
_TESTS = {op: test for ops, test in SOMETIMES_ON_NUMPY.items() for op in ops}


def is_plain(tensor):
    """Whether native code can hold it."""
    if tensor.type in NARROW:
        limits = np.iinfo(tensor.dtype)
        return tensor.size > 0 and limits.min <= tensor.zero_point <= limits.max
    return tensor.size > 0 and (tensor.type is T.FLOAT32 or tensor.dtype.kind in "iub")


def must_be_compiled(node):
    tensors = [tensor for tensor in node.inputs + node.outputs if tensor.index != ABSENT]
    if node.op in NEVER_COMPILED or node.phase is Phase.DYNAMIC or not all(map(is_plain, tensors)):
        return False
    x, y = (next(iter(ends), None) for ends in (node.inputs, node.outputs))
    return not (node.op in _TESTS and _TESTS[node.op](node, x, y))


def assert_compiled_as_stated(graph):
    """After an invoke on the JIT. A callee that was never compiled has nothing to check."""
    report = graph.backend.compile_report()
    for index in {0, *(subgraph for subgraph, _ in report)}:
        for node in graph.subgraphs[index].nodes:
            if node.phase is not Phase.FOLDED:
                reason = report.get(node.place, "the JIT never saw it")
                if must_be_compiled(node):
                    assert reason is None, f"{node} was not compiled: {reason}"
                else:
                    assert reason, f"{node} was compiled, so {__name__} is out of date"

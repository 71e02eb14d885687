"""One folder for each family of operators. Importing this package lists them in the registry."""

import pkgutil

from pytflite.runtime.registry import REGISTRY

# The registry imports these in order, and only until it finds the operator that it needs.
_FAMILIES = (
    *("movement", "elementwise", "reduction", "linear", "indexing"),
    *("stateful", "recurrent", "detection", "signal", "stablehlo"),
)
REGISTRY.modules += [
    module.name
    for family in _FAMILIES
    for module in pkgutil.iter_modules([f"{__path__[0]}/{family}"], f"{__name__}.{family}.")
]

# It first looks here, which spares most models that search. No operator has to be listed.
_COMMON = {
    "elementwise.activations": "LOGISTIC RELU RELU6 TANH",
    "elementwise.binary": "ADD MUL SQUARED_DIFFERENCE SUB",
    "elementwise.binary_unscaled": "MAXIMUM MINIMUM POW",
    "elementwise.cast": "CAST",
    "elementwise.division": "DIV",
    "elementwise.leaky_activations": "GELU HARD_SWISH LEAKY_RELU PRELU",
    "elementwise.quantize": "DEQUANTIZE QUANTIZE",
    "elementwise.select": "SELECT SELECT_V2",
    "elementwise.unary_math": "ABS EXP LOG RSQRT SQRT",
    "detection.postprocess": "TFLite_Detection_PostProcess",
    "indexing.embedding": "EMBEDDING_LOOKUP",
    "indexing.gather": "GATHER GATHER_ND",
    "linear.batch_matmul": "BATCH_MATMUL",
    "linear.conv": "CONV_2D DEPTHWISE_CONV_2D",
    "linear.fully_connected": "FULLY_CONNECTED",
    "linear.transpose_conv": "TRANSPOSE_CONV",
    "movement.concatenate": "CONCATENATION",
    "movement.pack": "PACK UNPACK",
    "movement.pad": "PAD PADV2",
    "movement.reshape": "EXPAND_DIMS RESHAPE SQUEEZE",
    "movement.resize": "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR",
    "movement.shape": "SHAPE",
    "movement.slice": "SLICE STRIDED_SLICE",
    "movement.split": "SPLIT SPLIT_V",
    "movement.transpose": "TRANSPOSE",
    "recurrent.lstm": "UNIDIRECTIONAL_SEQUENCE_LSTM",
    "reduction.arg_min_max": "ARG_MAX",
    "reduction.pool": "AVERAGE_POOL_2D MAX_POOL_2D",
    "reduction.reduce": "MEAN REDUCE_MAX SUM",
    "reduction.softmax": "SOFTMAX",
    "stateful.control_flow": "CALL_ONCE STABLEHLO_COMPOSITE WHILE",
}
REGISTRY.homes |= {op: f"{__name__}.{home}" for home, ops in _COMMON.items() for op in ops.split()}

"""Forms of an operator that LiteRT runs, and that TFLite Micro refuses or gets wrong."""

from collections.abc import Callable, Iterator

from pytflite.format.enums import Activation
from pytflite.format.enums import TensorType as T
from pytflite.micro.operators import micro_has
from pytflite.runtime.node import Node
from pytflite.runtime.registry import declarations_of
from pytflite.runtime.tensor import Tensor

Variants = Iterator[str]

_MAX_RANKS = {"CONCATENATION": 6, "STRIDED_SLICE": 4, "TRANSPOSE": 5}
_MAX_CONCATENATED = 10
_POOL_SCALE_TOLERANCE = 1e-6
_LSTM_INPUTS = 24
_LSTM_EXTRAS = {10: "peepholes", 16: "a projection", 21: "layer normalisation"}


def missing_variants(node: Node) -> Variants:
    """Each completes the words "cannot compute this operator with"."""
    if not micro_has(node.record):
        return
    if any(t.record.sparsity or t.record.block_quantization for t in node.inputs):
        yield "sparse or blockwise weights"
    if x := node.optional(declarations_of(node.record).data_input):
        if x.ndim > _MAX_RANKS.get(node.op, x.ndim):
            yield f"more than {_MAX_RANKS[node.op]} axes"
        if node.op in _FINDERS:
            yield from _FINDERS[node.op](node, x)


def _is_per_channel(tensor: Tensor) -> bool:
    return tensor.quantization is not None and tensor.quantization.scales.size > 1


def _add_or_multiply(node: Node, x: Tensor) -> Variants:
    if x.type is T.INT16 and not x.quantization:
        yield "int16 values that have no scale"


def _concatenation(node: Node, x: Tensor) -> Variants:
    if len(node.inputs) > _MAX_CONCATENATED:
        yield f"more than {_MAX_CONCATENATED} inputs"
    if x.is_constant and not x.ndim:
        yield "scalars"


def _convolution(node: Node, x: Tensor) -> Variants:
    bias = node.optional(declarations_of(node.record).bias_input)
    if x.type is T.INT16 and bias and bias.type is T.INT32:
        yield "int16 activations and an int32 bias"


def _fully_connected(node: Node, x: Tensor) -> Variants:
    weights = node.optional(declarations_of(node.record).weights_input)
    if x.type is T.INT8 and weights and weights.type is T.INT4 and _is_per_channel(weights):
        yield "int4 weights that have a scale for each channel"


def _lstm(node: Node, x: Tensor) -> Variants:
    yield from (name for position, name in _LSTM_EXTRAS.items() if node.optional(position))
    if not node.optional(1):
        yield "no input gate"
    if (recurrent := node.optional(6)) and recurrent.ndim == 1:
        yield "diagonal recurrent weights"
    if len(node.inputs) < _LSTM_INPUTS:
        yield f"fewer than {_LSTM_INPUTS} inputs"
    if x.type is T.FLOAT32 and node.options.get("fused_activation_function") != Activation.TANH:
        yield "another activation than TANH"


def _pool(node: Node, x: Tensor) -> Variants:
    for output in node.outputs:
        if x.type in (T.INT8, T.INT16) and x.quantization and output.quantization:
            distance = abs(x.quantization.scales[0] - output.quantization.scales[0])
            if distance > _POOL_SCALE_TOLERANCE or x.zero_point != output.zero_point:
                yield "an output whose scale or zero point is not the input's"


def _quantization(node: Node, x: Tensor) -> Variants:
    if any(map(_is_per_channel, (x, *node.outputs))):
        yield "a scale for each channel"


def _strided_slice(node: Node, x: Tensor) -> Variants:
    for option in ("ellipsis_mask", "new_axis_mask", "offset"):
        if node.options.get(option):
            yield f"the option {option}"
    if (strides := node.optional(3)) and strides.is_constant and strides.size < x.ndim:
        yield "fewer entries than the input has axes"


def _svdf(node: Node, x: Tensor) -> Variants:
    if not node.optional(declarations_of(node.record).bias_input):
        yield "no bias"


def _transpose(node: Node, x: Tensor) -> Variants:
    order = node.optional(1)
    if order and order.is_constant and order.type is T.INT32 and (order.data < 0).any():
        yield "negative axes"


_FINDERS: dict[str, Callable[[Node, Tensor], Variants]] = {
    "ADD": _add_or_multiply,
    "AVERAGE_POOL_2D": _pool,
    "CONCATENATION": _concatenation,
    "DEPTHWISE_CONV_2D": _convolution,
    "DEQUANTIZE": _quantization,
    "FULLY_CONNECTED": _fully_connected,
    "MAX_POOL_2D": _pool,
    "MUL": _add_or_multiply,
    "QUANTIZE": _quantization,
    "STRIDED_SLICE": _strided_slice,
    "SVDF": _svdf,
    "TRANSPOSE": _transpose,
    "TRANSPOSE_CONV": _convolution,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": _lstm,
}

"""Which nodes LiteRT's XNNPACK delegate takes, and why it leaves the others.

The delegate chooses before any kernel is prepared. So it sees the shapes that the file stores, and
a tensor that constant folding would compute is not a constant to it.
"""

import math
from collections.abc import Callable, Collection

import numpy as np

from pytflite.arrays import Array
from pytflite.errors import Error
from pytflite.format.enums import Activation, Padding
from pytflite.format.enums import TensorType as T
from pytflite.format.packing import unpack
from pytflite.format.records import ABSENT, OperatorRecord, SubgraphRecord, TensorRecord

_MAX_RANK = 6
_FLOATS = (T.FLOAT32, T.FLOAT16)
_BYTES = (T.INT8, T.UINT8)
_SIGNED = (T.INT8, T.INT4, T.INT2)
_ANY = (*_FLOATS, *_BYTES)
_CLAMPS = (Activation.NONE, Activation.RELU, Activation.RELU_N1_TO_1, Activation.RELU6)


def reasons_to_leave(subgraph: SubgraphRecord) -> list[str | None]:
    """For each operator, why the delegate leaves it to LiteRT's own kernels, or None if it runs it.

    A reason is a clause for users, such as "its input is int16". The model may be faulty.
    """
    reasons: list[str | None] = []
    unpacked: dict[int, int] = {}  # weights that the delegate expands itself, and their producers
    handles: dict[int, int] = {}  # the same for variables
    for index, operator in enumerate(subgraph.operators):
        node = _Node(subgraph, operator, unpacked)
        try:
            if _unpacks_weights(node):
                unpacked.update(dict.fromkeys(operator.outputs, index))
            elif operator.op == "VAR_HANDLE":
                handles.update(dict.fromkeys(operator.outputs, index))
                raise _Left("no node that XNNPACK runs uses its variable")
            else:
                _need(operator.op in _RULES, "XNNPACK has no such operator")
                activation = node.option("fused_activation_function")
                _need(activation in _CLAMPS, "its fused activation is not a clamp")
                _RULES[operator.op](node)
            if operator.op in ("READ_VARIABLE", "ASSIGN_VARIABLE"):
                _need(operator.inputs[0] in handles, "its variable does not come from VAR_HANDLE")
                reasons[handles[operator.inputs[0]]] = None
            reasons.append(None)
        except _Left as left:
            reasons.append(str(left))
            for tensor in unpacked.keys() & set(operator.inputs):
                reasons[unpacked[tensor]] = "a node that XNNPACK leaves reads its output"
    return reasons


class _Left(Exception):
    """The delegate leaves the node, for the reason in the message."""


def _need(condition: object, reason: str) -> None:
    if not condition:
        raise _Left(reason)


class _Node:
    """An operator as the delegate sees it. Asking for a tensor that it lacks raises `_Left`."""

    def __init__(
        self, subgraph: SubgraphRecord, operator: OperatorRecord, unpacked: Collection[int]
    ) -> None:
        self.tensors, self.operator, self.unpacked = subgraph.tensors, operator, unpacked
        self.op = operator.op

    def option(self, name: str) -> float:
        value: float = self.operator.options.get(name, 0)
        return value

    def has_input(self, position: int) -> bool:
        return self.operator.inputs[position : position + 1] not in ((), (ABSENT,))

    def input(self, position: int = 0) -> TensorRecord:
        return self._tensor(self.operator.inputs, position)

    def output(self, position: int = 0) -> TensorRecord:
        return self._tensor(self.operator.outputs, position)

    def is_constant(self, position: int) -> bool:
        tensor = self.input(position)
        return tensor.data is not None or self.operator.inputs[position] in self.unpacked

    def integers(self, position: int, role: str, types: Collection[T] = (T.INT32,)) -> Array:
        tensor = self.input(position)
        _need(tensor.type in types, f"its {role} is {tensor.type}")
        if tensor.data is None:
            raise _Left(f"its {role} is not a constant in the file")
        try:
            return unpack(tensor, tensor.data)
        except Error as error:
            raise _Left(f"its {role} cannot be read") from error

    def need_types(self, types: Collection[T], inputs: Collection[int] = (0,)) -> None:
        """Of these inputs, and of every output."""
        for position in inputs:
            _need_type(self.input(position), "input", types)
        for position in range(len(self.operator.outputs)):
            _need_type(self.output(position), "output", types)

    def _tensor(self, indices: tuple[int, ...], position: int) -> TensorRecord:
        is_there = position < len(indices) and 0 <= indices[position] < len(self.tensors)
        _need(is_there, "it lacks an operand")
        return self.tensors[indices[position]]


def _need_type(tensor: TensorRecord, role: str, types: Collection[T]) -> None:
    _need(tensor.type in types, f"its {role} is {tensor.type}")
    if tensor.type in _BYTES:
        q = tensor.quantization
        _need(q and q.scales.size == 1 and q.axis == 0, f"its {role} does not have just one scale")


def _need_shape(tensor: TensorRecord, role: str, rank: int | None = None) -> None:
    stored = len(tensor.shape)
    _need(stored <= _MAX_RANK if rank is None else stored == rank, f"its {role} has rank {stored}")
    _need(min(tensor.shape, default=1) > 0, f"its {role} is stored as empty")


def _need_ratio(ratio: np.float32, low: float, high: float, *, closed: bool = False) -> None:
    is_inside = low <= ratio < high or (closed and ratio == high)
    _need(is_inside, f"its ratio of scales, {ratio:.3g}, is outside {low:.3g} to {high:.3g}")


def _scale(tensor: TensorRecord) -> np.float32:
    return np.float32(tensor.quantization.scales[0] if tensor.quantization else 0)


def _zero_point(tensor: TensorRecord) -> int:
    return int(tensor.quantization.zero_points[0]) if tensor.quantization else 0


def _are_normal(scales: Array) -> bool:
    return bool(np.all((scales >= np.finfo(np.float32).tiny) & (scales < math.inf)))


def _unpacks_weights(node: _Node) -> bool:
    if node.op not in ("DEQUANTIZE", "DENSIFY") or not node.is_constant(0):
        return False
    x = node.input()
    if node.op == "DENSIFY":
        return x.sparsity is not None and x.type in (*_FLOATS, T.INT8)
    return x.sparsity is None and (x.type is T.FLOAT16 or (x.type is T.INT8 and x.is_quantized))


# Elementwise operators.


def _unary(types: Collection[T]) -> Callable[[_Node], None]:
    def rule(node: _Node) -> None:
        node.need_types(types)
        _need_shape(node.input(), "input")

    return rule


@np.errstate(all="ignore")
def _leaky_relu(node: _Node) -> None:
    _unary(_ANY)(node)
    alpha = np.float32(node.option("alpha"))
    _need(_are_normal(np.abs(alpha)), f"its slope is {alpha:g}")
    if node.input().type in _BYTES:
        ratio = _scale(node.input()) / _scale(node.output())
        _need_ratio(ratio, 2**-8, 128, closed=True)
        _need_ratio(abs(ratio * alpha), 2**-8, 128 if alpha > 0 else 128 - 2**-8, closed=True)


@np.errstate(all="ignore")
def _quantize(node: _Node) -> None:
    _unary(_ANY)(node)
    x, output = node.input(), node.output()
    if x.type in _BYTES:
        _need(x.type is output.type, f"it converts {x.type} to {output.type}")
        _need_ratio(_scale(x) / _scale(output), 2**-8, 128, closed=True)


def _dequantize(node: _Node) -> None:
    _need_type(node.input(), "input", _BYTES)
    _need_shape(node.input(), "input")


@np.errstate(all="ignore")
def _binary(node: _Node) -> None:
    node.need_types(_ANY if node.op in ("ADD", "SUB", "MUL") else _FLOATS, (0, 1))
    a, b, output = node.input(0), node.input(1), node.output()
    _need_shape(a, "input")
    _need_shape(b, "input")
    _need(node.op != "PRELU" or node.is_constant(1), "its slopes are not a constant in the file")
    if a.type in _BYTES and node.op == "MUL":
        _need_ratio(_scale(a) * _scale(b) / _scale(output), 2**-16, 256)
    elif a.type in _BYTES:
        _need_ratio(_scale(a) / _scale(output), 2**-10, 256)
        _need_ratio(_scale(b) / _scale(output), 2**-10, 256)


# Weighted sums.


def _need_weights(
    node: _Node, x: TensorRecord, types: Collection[T], axis: int, *, takes_hybrid: bool = True
) -> None:
    weights = node.input(1)
    _need(weights.type in types, f"its weights are {weights.type}")
    is_hybrid = x.type in _FLOATS and weights.type in _SIGNED
    _need(
        weights.type is x.type or (takes_hybrid if is_hybrid else x.type is T.INT8),
        f"it has {weights.type} weights and a {x.type} input",
    )
    if weights.type is T.UINT8:
        _need_type(weights, "weights", types)
    if weights.type not in _FLOATS and not weights.block_quantization:
        q = weights.quantization
        _need(q and (q.scales.size == 1 or q.axis == axis), "its weights have no scale per channel")
        _need(q and _are_normal(q.scales), "a scale of its weights is zero or subnormal")


def _need_bias(node: _Node, position: int) -> None:
    bias = node.input(position)
    _need(bias.type in (*_FLOATS, T.INT32), f"its bias is {bias.type}")
    _need(node.is_constant(position), "its bias is not a constant in the file")
    if bias.type is T.INT32:
        q = bias.quantization
        _need(q and q.axis == 0, "its bias has no scales along axis 0")
        _need(q and _are_normal(q.scales), "a scale of its bias is zero or subnormal")


def _convolution(node: _Node) -> None:
    is_transposed, is_depthwise = node.op == "TRANSPOSE_CONV", node.op == "DEPTHWISE_CONV_2D"
    data, bias = (2, 3) if is_transposed else (0, 2)
    node.need_types((T.FLOAT32, *_BYTES) if is_transposed else _ANY, (data,))
    x = node.input(data)
    _need_weights(node, x, _ANY, 3 if is_depthwise else 0, takes_hybrid=not is_depthwise)
    _need(node.is_constant(1), "its weights are not a constant in the file")
    for tensor, role in ((x, "input"), (node.input(1), "filter"), (node.output(), "output")):
        _need_shape(tensor, role, 4)
    _need(node.has_input(bias) or is_transposed, "it has no bias")
    if node.has_input(bias):
        _need_bias(node, bias)
        _need_shape(node.input(bias), "bias", 1)
    if is_depthwise:
        multiplier = node.option("depth_multiplier")
        fits = multiplier > 0 and node.input(1).shape[3] % multiplier == 0
        _need(fits, f"its option depth_multiplier is {multiplier}")
    if is_transposed:
        node.integers(0, "output's shape")
        _, height, width, _ = node.input(1).shape
        has_gaps = height < node.option("stride_h") or width < node.option("stride_w")
        _need(node.option("padding") != Padding.SAME or not has_gaps, "its stride leaves gaps")


def _fully_connected(node: _Node) -> None:
    is_sparse = node.input(1).sparsity or node.operator.version == 8
    _need(not is_sparse, "its weights are sparse")
    _need(not node.option("weights_format"), "its weights are shuffled")
    node.need_types(_ANY)
    x, weights = node.input(0), node.input(1)
    _need_shape(weights, "weights", 2)
    _need_weights(node, x, (*_ANY, *_SIGNED), 0)
    _need(node.is_constant(1), "its weights are not a constant in the file")
    if node.has_input(2):
        _need_bias(node, 2)
    channels, depth = weights.shape
    is_affine = x.type is weights.type is T.INT8 and _zero_point(weights)
    _need(not is_affine, "its weights have a zero point")
    per_byte = {T.INT4: 2, T.INT2: 4}.get(weights.type, 1)
    _need(depth % per_byte == 0, "its rows of weights do not end on a byte")
    if blocks := weights.block_quantization:
        _need(blocks.block_size % 32 == 0, "its block size is not a multiple of 32")
    elif weights.type is T.INT2 and weights.quantization:
        _need(weights.quantization.scales.size == channels, "its int2 weights have one scale")


def _batch_matmul(node: _Node) -> None:
    node.need_types(_ANY)
    x, y = node.input(0), node.input(1)
    _need(min(len(x.shape), len(y.shape)) >= 2, "an input is stored with a rank below 2")
    _need_weights(node, x, _ANY, len(y.shape) - (2 if node.option("adj_y") else 1))
    if x.type in _BYTES:
        _need_type(y, "second input", _BYTES)
        _need(not _zero_point(y), "its second input has a zero point")


# Reductions.


def _pool(node: _Node) -> None:
    node.need_types(_FLOATS if node.op == "AVERAGE_POOL_2D" else (T.FLOAT32, *_BYTES))
    for stride, taps in (("stride_h", "filter_height"), ("stride_w", "filter_width")):
        _need(node.option(stride) <= node.option(taps), "its stride is longer than its window")


def _reduce(node: _Node) -> None:
    node.need_types(_ANY)
    axes = node.integers(1, "list of axes")
    _need(axes.ndim <= 1 and 0 < axes.size <= _MAX_RANK, f"it lists {axes.size} axes")
    _need(node.input().shape or axes.ravel().tolist() != [0], "its input is stored as a scalar")


def _softmax(node: _Node) -> None:
    node.need_types(_FLOATS)
    _need(node.option("beta") == 1, "its beta is not 1")


# Data movement.


def _need_same_scale(x: TensorRecord, output: TensorRecord) -> None:
    is_same = (_scale(x), _zero_point(x)) == (_scale(output), _zero_point(output))
    _need(is_same, "its input and output have different scales or zero points")


def _concatenation(node: _Node) -> None:
    count = len(node.operator.inputs)
    _need(2 <= count <= 5, f"it has {count} inputs, and XNNPACK takes 2 to 5")
    node.need_types(_ANY, range(count))
    for x in map(node.input, range(count)):
        _need(node.option("axis") < len(x.shape), "its axis is past an input's stored rank")
        if x.type is T.UINT8:
            _need_same_scale(x, node.output())


def _split(node: _Node) -> None:
    count = len(node.operator.outputs)
    _need(2 <= count <= 4, f"it has {count} outputs, and XNNPACK takes 2 to 4")
    node.need_types(_ANY, (1,))
    node.integers(0, "axis")


def _reshape(node: _Node) -> None:
    _unary(_ANY)(node)
    _need_shape(node.output(), "output")
    if node.input().type in _BYTES:
        _need_same_scale(node.input(), node.output())
    shape = node.integers(1, "shape") if node.has_input(1) else node.option("new_shape")
    _need(np.ravel(shape).tolist() not in ([-1], [0]), "its new shape is [-1] or [0]")
    _need(not node.has_input(1) or np.size(shape), "its new shape is empty")


def _pad(node: _Node) -> None:
    _unary(_ANY)(node)
    _need_shape(node.output(), "output")
    _need(node.input().shape and node.output().shape, "a tensor is stored as a scalar")
    widths = node.integers(1, "padding")
    _need(widths.min(initial=0) >= 0, "it has a negative padding")


def _transpose(node: _Node) -> None:
    _need_type(node.input(), "input", _ANY)
    _need_shape(node.input(), "input")
    _need(node.input().shape, "its input is stored as a scalar")
    node.integers(1, "permutation", (T.INT32, T.INT64))


def _slice(node: _Node) -> None:
    node.need_types(_ANY)
    node.integers(1, "start", (T.INT32, T.INT64))
    _need(node.integers(2, "size", (T.INT32, T.INT64)).all(), "one of its sizes is 0")


def _strided_slice(node: _Node) -> None:
    node.need_types(_ANY)
    masks = ("ellipsis_mask", "new_axis_mask", "shrink_axis_mask")
    _need(not any(map(node.option, masks)), "it adds, drops or skips axes")
    node.integers(1, "start")
    node.integers(2, "end")
    strides = node.integers(3, "stride")
    _need(strides.shape == (len(node.input().shape),), "it does not list every axis")
    _need(np.all(strides == 1), "it has a stride other than 1")


def _blocks(node: _Node) -> None:
    node.need_types(_ANY if node.op == "DEPTH_TO_SPACE" else (T.FLOAT32, *_BYTES))
    _need(node.option("block_size") > 1, "its block size is 1")


def _resize(node: _Node) -> None:
    node.need_types((T.FLOAT32, *_BYTES))
    _need_shape(node.input(), "input", 4)
    _need_shape(node.output(), "output", 4)
    node.integers(1, "size")


def _variable(node: _Node) -> None:
    node.input()
    if node.op == "READ_VARIABLE":
        node.need_types(_ANY, ())
        _need(node.output().shape, "its output is stored as a scalar")
    else:
        node.need_types(_ANY, (1,))


def _mediapipe(node: _Node) -> None:
    _need_type(node.input(), "input", (T.FLOAT32,))
    _need_shape(node.input(), "input", 4)
    _need_shape(node.output(), "output", 4)
    is_same = node.operator.custom_options.startswith(b"\1")
    _need(node.op != "MaxUnpooling2D" or not is_same, "its padding is SAME")


_FLOAT_FUNCTIONS = (
    *("ABS", "CEIL", "COS", "EXP", "FLOOR", "GELU", "HARD_SWISH", "LOG", "NEG", "RELU", "RELU6"),
    *("RELU_N1_TO_1", "ROUND", "RSQRT", "SIN", "SQRT", "SQUARE"),
)
_RULES: dict[str, Callable[[_Node], None]] = {
    op: rule
    for ops, rule in (
        (_FLOAT_FUNCTIONS, _unary(_FLOATS)),
        (("LOGISTIC", "TANH"), _unary(_ANY)),
        (("ELU",), _unary((*_FLOATS, T.INT8))),
        (("LEAKY_RELU",), _leaky_relu),
        (("QUANTIZE",), _quantize),
        (("DEQUANTIZE",), _dequantize),
        (("ADD", "SUB", "MUL", "DIV", "MAXIMUM", "MINIMUM"), _binary),
        (("PRELU", "SQUARED_DIFFERENCE"), _binary),
        (("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV"), _convolution),
        (("FULLY_CONNECTED",), _fully_connected),
        (("BATCH_MATMUL",), _batch_matmul),
        (("AVERAGE_POOL_2D", "MAX_POOL_2D"), _pool),
        (("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"), _reduce),
        (("SOFTMAX",), _softmax),
        (("CONCATENATION",), _concatenation),
        (("SPLIT",), _split),
        (("RESHAPE",), _reshape),
        (("PAD",), _pad),
        (("TRANSPOSE",), _transpose),
        (("SLICE",), _slice),
        (("STRIDED_SLICE",), _strided_slice),
        (("DEPTH_TO_SPACE", "SPACE_TO_DEPTH"), _blocks),
        (("RESIZE_BILINEAR",), _resize),
        (("READ_VARIABLE", "ASSIGN_VARIABLE"), _variable),
        (("Convolution2DTransposeBias", "MaxPoolingWithArgmax2D", "MaxUnpooling2D"), _mediapipe),
    )
    for op in ops
}

"""What the rows' tests ask of a node's tensors."""

import numpy as np

from pytflite.arrays import Array
from pytflite.commands.check.checked_subgraph import CheckedNode
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import require
from pytflite.kernels.base.tensor_types import QUANTIZED
from pytflite.runtime.tensor import Tensor, absent_tensor

_ABSENT = absent_tensor()
BYTES = (T.INT8, T.UINT8)


def always(node: CheckedNode) -> bool:
    return True


def operand(node: CheckedNode, position: int | None) -> Tensor:
    """An input that is left out is an empty float32 constant."""
    return node.optional(position) or _ABSENT


def data(node: CheckedNode) -> Tensor:
    return operand(node, node.declared.data_input)


def weights(node: CheckedNode) -> Tensor:
    return operand(node, node.declared.weights_input)


def bias(node: CheckedNode) -> Tensor:
    return operand(node, node.declared.bias_input)


def is_hybrid(node: CheckedNode) -> bool:
    return data(node).type is T.FLOAT32 and weights(node).dtype.kind in "iu"


def is_quantized(tensor: Tensor) -> bool:
    return tensor.type in QUANTIZED and tensor.quantization is not None


def is_per_channel(tensor: Tensor) -> bool:
    return tensor.quantization is not None and tensor.quantization.scales.size > 1


def constant(tensor: Tensor) -> Array:
    """Its values, or none at all if only a run can tell them."""
    return tensor.data if tensor.is_constant else np.empty(0, tensor.dtype)


def may_hold(tensor: Tensor, value: int) -> bool:
    return not tensor.is_constant or bool((tensor.data == value).any())


def most_steps(tensor: Tensor) -> int:
    """How far from its zero point a quantised tensor's values can be."""
    require(tensor.dtype.kind in "iu", f"{tensor} is not quantised")
    known, limits = constant(tensor), np.iinfo(tensor.dtype)
    ends = (known.min(), known.max()) if known.size else (limits.min, limits.max)
    return max(abs(int(end) - tensor.zero_point) for end in ends)


def reach(tensor: Tensor) -> float:
    """The same, as a real number."""
    return most_steps(tensor) * tensor.scale

"""Follows the zeros that a ReLU leaves. A wrong guess here can only cost time."""

from collections.abc import Set

from pytflite.format.enums import Activation
from pytflite.runtime.node import Node
from pytflite.runtime.tensor import Tensor

_RECTIFIERS = {"RELU", "RELU6", "RELU_0_TO_1"}
_KEEP_ZEROS = {
    *("CONCATENATION", "EXPAND_DIMS", "PAD", "RESHAPE", "SPLIT", "SPLIT_V", "SQUEEZE"),
    *("SLICE", "STRIDED_SLICE", "TRANSPOSE", "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"),
    *("AVERAGE_POOL_2D", "MAX_POOL_2D", "MEAN", "MUL"),
}


def gives_zeros(node: Node, rectified: Set[Tensor]) -> bool:
    """Whether many of its results should be zero, given the earlier tensors of which that holds."""
    if node.op in _KEEP_ZEROS and not rectified.isdisjoint(node.inputs):
        return True
    activation = node.record.options.get("fused_activation_function")
    return node.op in _RECTIFIERS or activation in (Activation.RELU, Activation.RELU6)

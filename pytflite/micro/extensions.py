"""What TFLite Micro runs and LiteRT does not."""

from pytflite.format.enums import TensorType as T
from pytflite.micro.operators import micro_has
from pytflite.runtime.node import Node
from pytflite.runtime.registry import declarations_of
from pytflite.runtime.tensor import Tensor

_CUSTOM_IN_BOTH = "TFLite_Detection_PostProcess"


def micro_only_feature(node: Node) -> str | None:
    """It completes the words "TFLite Micro runs"."""
    declared = declarations_of(node.record)
    if node.record.is_custom and micro_has(node.record) and node.op != _CUSTOM_IN_BOTH:
        return "this operator"
    states = filter(None, map(node.optional, declared.state_inputs))
    if node.op == "SVDF" and any(state.type is T.INT8 for state in states):
        return "an SVDF with an int8 state"
    if (bias := node.optional(declared.bias_input)) and bias.type in extra_bias_types(node):
        return f"a {node.op} with an {bias.type} bias"
    return None


def extra_bias_types(node: Node) -> tuple[T, ...]:
    """Those that the quantisation specification lacks, and that Micro widens before it adds."""
    x = node.optional(declarations_of(node.record).data_input)
    return (T.INT16,) if node.op == "TRANSPOSE_CONV" and x and x.type is T.INT16 else ()


def missing_scale_axis(tensor: Tensor) -> int | None:
    """The axis that a vector's scales name, if it is not 0, as when a bias has its weights'."""
    found = tensor.quantization
    is_per_channel = tensor.ndim == 1 and found and found.scales.size > 1
    return found.axis if found and is_per_channel and found.axis else None

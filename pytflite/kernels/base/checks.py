"""The checks of a kernel's Prepare, like TF_LITE_ENSURE. A `role` names a tensor in the error."""

import math

from pytflite.errors import OperatorError, UnsupportedError
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.tensor_types import QUANTIZED
from pytflite.runtime.node import Node
from pytflite.runtime.tensor import Tensor


def require(condition: object, fault: str) -> None:
    if not condition:
        raise OperatorError(fault)


def require_type(tensor: Tensor, role: str, *types: T) -> None:
    if tensor.type not in types:
        raise UnsupportedError(f"{role} must be {' or '.join(map(str, types))}, not {tensor.type}")


def require_same_type(first: Tensor, *others: Tensor) -> None:
    for other in others:
        if other.type is not first.type:
            raise OperatorError(
                f"tensor {other.index} is {other.type}, "
                f"and must be {first.type} as tensor {first.index} is"
            )


def same_quantization(a: Tensor, b: Tensor) -> bool:
    """Like the native runtimes, this sees only the parameters of tensors quantised as a whole."""
    return a.type not in QUANTIZED or _scale_and_zero_point(a) == _scale_and_zero_point(b)


def _scale_and_zero_point(tensor: Tensor) -> tuple[float, int]:
    if tensor.quantization is None or tensor.quantization.scales.size != 1:
        return 0.0, 0
    return float(tensor.quantization.scales[0]), tensor.zero_point


def require_same_quantization(first: Tensor, *others: Tensor) -> None:
    for other in others:
        if not same_quantization(first, other):
            raise OperatorError(
                f"tensor {other.index} has the scale and zero point {_scale_and_zero_point(other)},"
                f" and must have those of tensor {first.index}, {_scale_and_zero_point(first)}"
            )


def require_fixed_output(node: Node) -> None:
    """Refuse an output that lacks the parameters which the kernel declares in `fixed_outputs`."""
    output = node.outputs[0]
    if fixed := node.kernel.fixed_output(node.inputs[0].type, output.type):
        require(
            output.zero_point == fixed.zero_point
            and math.isclose(output.scale, fixed.scale, rel_tol=1e-3),
            f"the output must have the scale 1/{round(1 / fixed.scale)} "
            f"and the zero point {fixed.zero_point}",
        )


def require_rank(tensor: Tensor, role: str, *ranks: int) -> None:
    if tensor.ndim not in ranks:
        allowed = " or ".join(map(str, ranks))
        raise OperatorError(f"{role} must have rank {allowed}, not {tensor.ndim}")


def require_single(tensor: Tensor, role: str) -> None:
    require(tensor.size == 1, f"{role} must be one number, not {tensor.size}")

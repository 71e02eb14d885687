"""What TensorFlow Lite's quantisation specification asks of one node's tensors.

It is worked out from the kernels' declarations and the model's records alone, so it serves both
to check a conversion and to make one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pytflite.format.enums import TensorType as T
from pytflite.format.records import ABSENT, OperatorRecord, TensorRecord
from pytflite.kernels.base.tensor_types import QUANTIZED
from pytflite.runtime.declarations import Affine, input_index
from pytflite.runtime.registry import declarations_of

INT8_WEIGHT_LIMIT = 127  # on both sides: fast kernels may overflow on -128


@dataclass(frozen=True)
class IntegerLayer:
    """A convolution or a dense layer with integer activations. Tensors are given by index.

    Signed weights have the zero point 0, and one scale or one for each index along
    `channel_axis`. The bias has the zero point 0, and the input's scale times the weights'.
    """

    x: int
    weights: int
    bias: int | None
    output: int
    channel_axis: int
    bias_types: tuple[T, ...]
    accumulator_bits: int  # which every sum, with its bias, must fit


@dataclass(frozen=True)
class Constraints:
    """Tensors are given by index. An activation also has one scale, and a zero point in range."""

    same_parameters: Sequence[tuple[int, int]]  # an input and an output that must agree
    fixed_parameters: Mapping[int, Affine]
    symmetric: Sequence[int]  # int16 tensors whose zero point must be 0
    layer: IntegerLayer | None


def constraints_of(operator: OperatorRecord, tensors: Sequence[TensorRecord]) -> Constraints:
    """`tensors` are those of the subgraph, and must include all that the operator refers to."""
    operands = [index for index in (*operator.inputs, *operator.outputs) if index != ABSENT]
    needs_symmetry = declarations_of(operator).needs_symmetric_int16
    return Constraints(
        _same_parameters(operator, tensors),
        _fixed_parameters(operator, tensors),
        [index for index in operands if needs_symmetry and tensors[index].type is T.INT16],
        _integer_layer(operator, tensors),
    )


def same_scale_inputs(operator: OperatorRecord) -> list[int]:
    """The indices of the tensors whose values the operator only moves, selects or averages."""
    positions = declarations_of(operator).same_scale_inputs
    return [i for at, i in enumerate(operator.inputs) if at in positions and i != ABSENT]


def _same_parameters(
    operator: OperatorRecord, tensors: Sequence[TensorRecord]
) -> list[tuple[int, int]]:
    types = set(QUANTIZED).difference(declarations_of(operator).rescaled_types)
    sources = same_scale_inputs(operator)
    return [
        (x, output)
        for output in operator.outputs
        if tensors[output].type in types and tensors[output].quantization
        for x in sources
        if tensors[x].type is tensors[output].type
    ]


def _fixed_parameters(
    operator: OperatorRecord, tensors: Sequence[TensorRecord]
) -> dict[int, Affine]:
    declared = declarations_of(operator)
    x = input_index(operator, declared.data_input)
    if x is None or not operator.outputs:
        return {}
    output = operator.outputs[0]
    fixed = declared.fixed_output(tensors[x].type, tensors[output].type)
    return {output: fixed} if fixed else {}


def _integer_layer(
    operator: OperatorRecord, tensors: Sequence[TensorRecord]
) -> IntegerLayer | None:
    declared = declarations_of(operator)
    positions = declared.data_input, declared.weights_input, declared.bias_input
    x, weights, bias = (input_index(operator, position) for position in positions)
    if declared.channel_axis is None or x is None or weights is None or not operator.outputs:
        return None
    type_ = tensors[x].type
    is_integer = type_ in QUANTIZED and tensors[weights].type.dtype.kind in "iu"
    if not is_integer or type_ not in declared.types:
        return None
    bias_types = (T.INT64, T.INT32) if type_ is T.INT16 else (T.INT32,)
    is_wide = type_ is T.INT16 and (bias is None or tensors[bias].type is not T.INT32)
    bits = 48 if is_wide else 32  # the 64-bit MultiplyByQuantizedMultiplier has room for 48
    return IntegerLayer(
        x, weights, bias, operator.outputs[0], declared.channel_axis, bias_types, bits
    )

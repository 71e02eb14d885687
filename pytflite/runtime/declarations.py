"""What a kernel states about its operator, so that other code need not know operators by name."""

import sys
from collections.abc import Collection, Mapping, Sequence
from typing import ClassVar, NamedTuple

from pytflite.errors import OperatorError, UnsupportedError
from pytflite.format.enums import TensorType
from pytflite.format.records import ABSENT, OperatorRecord
from pytflite.runtime.tensor import Tensor

MANY = sys.maxsize  # as in `inputs = (1, MANY)`
ALL_INPUTS = range(MANY)


class Affine(NamedTuple):
    """The parameters of a tensor that is quantised as a whole: scale * (stored - zero_point)."""

    scale: float
    zero_point: int

    def __str__(self) -> str:
        return f"the scale {self.scale:.7g} and zero point {self.zero_point}"


class Declarations:
    """The class attributes of a `Kernel`. An input is named by its position among the node's.

    Ask `node.kernel`, or `registry.declarations_of(operator)` if there is only a record. Before
    Prepare, the runtime holds each node to the declared counts and types.
    """

    # The form of a node.
    inputs: ClassVar[int | tuple[int, int]] = 1  # a count, or the fewest and the most
    outputs: ClassVar[int | tuple[int, int]] = 1
    optional_inputs: ClassVar[Collection[int]] = ()  # may be absent, as may any past the fewest
    types: ClassVar[Collection[TensorType]] = ()  # of the data input; empty for any
    options: ClassVar[str] = ""  # the schema's table, such as "Conv2DOptions"

    # The roles of its operands.
    data_input: ClassVar[int] = 0  # the values that it works on, or the first of several such
    weights_input: ClassVar[int | None] = None  # of several matrices, the first that is required
    bias_input: ClassVar[int | None] = None
    state_inputs: ClassVar[Sequence[int]] = ()  # variable tensors that it reads and updates
    shape_inputs: ClassVar[Collection[int]] = ()  # their values decide the outputs' shapes
    scratch_outputs: ClassVar[Collection[int]] = ()  # LiteRT's working memory, which we leave empty
    channel_axis: ClassVar[int | None] = None  # the weights' axis of output channels, if fixed

    # What it does to quantised values. `quantization_spec` turns these into a node's constraints.
    only_converts: ClassVar[bool] = False  # the output is the same real values, stored another way
    same_scale_inputs: ClassVar[Collection[int]] = ()  # their integers reach the outputs unscaled,
    rescaled_types: ClassVar[Collection[TensorType]] = ()  # unless they have one of these types
    fixed_outputs: ClassVar[Mapping[TensorType, Affine]] = {}  # built into the formula, by type
    output_range: ClassVar[tuple[float, float] | None] = None  # real bounds, whatever the input
    needs_symmetric_int16: ClassVar[bool] = False  # an int16 operand must have the zero point 0
    reads_weight_zero_point: ClassVar[bool] = False  # of signed weights; convolutions take it as 0

    # Micro leaves the rest of the flat output as the arena had it. `prepare` sets this for a node.
    written_values = slice(None)

    # How it is scheduled.
    reads_only_shapes: ClassVar[bool] = False  # so it folds whenever those are static
    has_effects: ClassVar[bool] = False  # so it never folds
    runs_once: ClassVar[bool] = False  # later invokes leave it out
    dynamic_outputs = False  # Eval resizes the outputs; `prepare` may set this for one node

    @classmethod
    def weights_channel_axis(cls, operator: OperatorRecord, rank: int) -> int | None:
        """`channel_axis`, also where it depends on the options and on the weights' rank."""
        return cls.channel_axis

    @classmethod
    def fixed_output(cls, input_type: TensorType, output_type: TensorType) -> Affine | None:
        """The entry of `fixed_outputs`, also where it depends on the input's type."""
        return cls.fixed_outputs.get(output_type)


def input_index(operator: OperatorRecord, position: int | None) -> int | None:
    """The index of the tensor at a declared position, if there is one. `Node.optional` is alike."""
    if position is None or position >= len(operator.inputs) or operator.inputs[position] == ABSENT:
        return None
    return operator.inputs[position]


def require_as_declared(
    declared: Declarations, inputs: Sequence[Tensor], outputs: Sequence[Tensor]
) -> None:
    fewest = _require_count("inputs", len(inputs), declared.inputs)
    _require_count("outputs", len(outputs), declared.outputs)
    is_variadic = isinstance(declared.inputs, tuple) and declared.inputs[1] == MANY
    for position in range(len(inputs) if is_variadic else fewest):
        if position not in declared.optional_inputs and inputs[position].index == ABSENT:
            raise OperatorError(f"input {position} is required, and the model leaves it out")
    for typed in inputs[declared.data_input :][:1]:
        if typed.index != ABSENT and declared.types and typed.type not in declared.types:
            supported = ", ".join(map(str, declared.types))
            raise UnsupportedError(f"the type {typed.type} is not supported, only {supported}")


def _require_count(noun: str, count: int, declared: int | tuple[int, int]) -> int:
    fewest, most = (declared, declared) if isinstance(declared, int) else declared
    if not fewest <= count <= most:
        upper = "" if most == fewest else " or more" if most == MANY else f" to {most}"
        raise OperatorError(f"the number of {noun} must be {fewest}{upper}, not {count}")
    return fewest

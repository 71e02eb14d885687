"""What a kernel states about its operator, so that other code need not know operators by name."""

import sys
from collections.abc import Collection, Sequence
from typing import ClassVar

from pytflite.errors import OperatorError, UnsupportedError
from pytflite.format.enums import TensorType
from pytflite.format.records import ABSENT
from pytflite.runtime.tensor import Tensor

MANY = sys.maxsize  # as in `inputs = (1, MANY)`


class Declarations:
    """The class attributes of a `Kernel`.

    The runtime holds each node to them before Prepare, and the operator table in the docs is made
    from them.
    """

    inputs: ClassVar[int | tuple[int, int]] = 1  # a count, or the fewest and the most
    outputs: ClassVar[int | tuple[int, int]] = 1
    optional_inputs: ClassVar[Collection[int]] = ()  # may be absent, as may any past the fewest
    types: ClassVar[Collection[TensorType]] = ()  # of input `typed_input`; empty for any
    typed_input: ClassVar[int] = 0
    options: ClassVar[str] = ""  # the schema's table, such as "Conv2DOptions"

    shape_inputs: ClassVar[Collection[int]] = ()  # their values decide the outputs' shapes
    reads_only_shapes: ClassVar[bool] = False  # so it folds whenever those are static
    has_effects: ClassVar[bool] = False  # so it never folds
    runs_once: ClassVar[bool] = False  # later invokes leave it out
    dynamic_outputs = False  # Eval resizes the outputs; `prepare` may set this for one node


def require_as_declared(
    declared: Declarations, inputs: Sequence[Tensor], outputs: Sequence[Tensor]
) -> None:
    fewest = _require_count("inputs", len(inputs), declared.inputs)
    _require_count("outputs", len(outputs), declared.outputs)
    is_variadic = isinstance(declared.inputs, tuple) and declared.inputs[1] == MANY
    for position in range(len(inputs) if is_variadic else fewest):
        if position not in declared.optional_inputs and inputs[position].index == ABSENT:
            raise OperatorError(f"input {position} is required, and the model leaves it out")
    for typed in inputs[declared.typed_input :][:1]:
        if typed.index != ABSENT and declared.types and typed.type not in declared.types:
            supported = ", ".join(map(str, declared.types))
            raise UnsupportedError(f"the type {typed.type} is not supported, only {supported}")


def _require_count(noun: str, count: int, declared: int | tuple[int, int]) -> int:
    fewest, most = (declared, declared) if isinstance(declared, int) else declared
    if not fewest <= count <= most:
        upper = "" if most == fewest else " or more" if most == MANY else f" to {most}"
        raise OperatorError(f"the number of {noun} must be {fewest}{upper}, not {count}")
    return fewest

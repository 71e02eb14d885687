"""Recognises the small subgraph with which a StableHLO operator combines two elements."""

import numpy as np

from pytflite.errors import UnsupportedError
from pytflite.format.records import SubgraphRecord

_FUNCTIONS: dict[str, np.ufunc] = {
    "ADD": np.add,
    "STABLEHLO_ADD": np.add,
    "MUL": np.multiply,
    "STABLEHLO_MULTIPLY": np.multiply,
    "MAXIMUM": np.maximum,
    "STABLEHLO_MAXIMUM": np.maximum,
    "MINIMUM": np.minimum,
    "STABLEHLO_MINIMUM": np.minimum,
    "LOGICAL_AND": np.logical_and,
    "STABLEHLO_AND": np.logical_and,
    "LOGICAL_OR": np.logical_or,
}


def returns_second_input(body: SubgraphRecord) -> bool:
    return not body.operators and len(body.inputs) == 2 and body.outputs == body.inputs[1:]


def combining_function(body: SubgraphRecord) -> np.ufunc:
    """What the body computes, so that it need not be run for each element."""
    if len(body.operators) == 1 and len(body.inputs) == 2:
        (operator,) = body.operators
        is_whole_body = (
            sorted(operator.inputs) == sorted(body.inputs)
            and operator.outputs == body.outputs
            and not operator.options.get("fused_activation_function")
        )
        if is_whole_body and not operator.is_custom and operator.op in _FUNCTIONS:
            return _FUNCTIONS[operator.op]
    raise UnsupportedError(
        f"a body made of {[operator.op for operator in body.operators]} is not supported, "
        f"only one that applies one of {', '.join(_FUNCTIONS)} to its two inputs"
    )

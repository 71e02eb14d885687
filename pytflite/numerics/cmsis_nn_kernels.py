"""Which nodes a build of TFLite Micro hands to CMSIS-NN, and why it keeps its own for the others.

TFLite Micro trusts the shapes that the file stores, so the choice follows from the file alone.
"""

from pytflite.format.enums import TensorType as T
from pytflite.format.records import OperatorRecord, SubgraphRecord

# The types of output for which CMSIS-NN has a kernel.
_TYPES = dict.fromkeys(
    (
        *("ADD", "MUL", "CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "BATCH_MATMUL"),
        *("AVERAGE_POOL_2D", "MAX_POOL_2D", "SOFTMAX", "UNIDIRECTIONAL_SEQUENCE_LSTM"),
    ),
    (T.INT8, T.INT16),
) | dict.fromkeys(
    ("TRANSPOSE_CONV", "SVDF", "MAXIMUM", "MINIMUM", "PAD", "PADV2", "TRANSPOSE"), (T.INT8,)
)


def reasons_to_fall_back(subgraph: SubgraphRecord) -> list[str | None]:
    """For each operator, why it runs a reference kernel, or None if CMSIS-NN runs it."""
    return [_reason(subgraph, operator) for operator in subgraph.operators]


def _reason(subgraph: SubgraphRecord, operator: OperatorRecord) -> str | None:
    if operator.op not in _TYPES or not operator.outputs:
        return "CMSIS-NN has no such operator"
    indices = *operator.inputs, *operator.outputs
    if not all(-1 <= index < len(subgraph.tensors) for index in indices):
        return "it lacks an operand"
    if (type_ := subgraph.tensors[operator.outputs[0]].type) not in _TYPES[operator.op]:
        return f"its output is {type_}"
    if operator.op in ("ADD", "MUL"):
        shapes = [subgraph.tensors[index].shape for index in operator.inputs]
        rank = max(map(len, shapes), default=0)
        if len({(1,) * (rank - len(shape)) + shape for shape in shapes}) > 1:
            return "its inputs broadcast"
    return None

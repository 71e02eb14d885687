"""The rewrites of its graph by which XNNPACK changes an integer.

It turns MUL of a tensor by itself into a square, which it tabulates in float32. Before that, it
fuses each chain of elementwise nodes on one 8-bit value into a table, and there a MUL stays a MUL.
Its other rewrites, such as folding PAD into a convolution, keep every integer as it was.
"""

import math

from pytflite.format.records import OperatorRecord, SubgraphRecord
from pytflite.format.topology import consumers

_LONGEST_CHAIN = 10
_BINARY = ("ADD", "SUB", "MUL", "DIV", "MAXIMUM", "MINIMUM", "PRELU", "SQUARED_DIFFERENCE")
_UNARY = (
    *("LOGISTIC", "TANH", "ELU", "LEAKY_RELU", "QUANTIZE", "DEQUANTIZE", "ABS", "CEIL", "COS"),
    *("EXP", "FLOOR", "GELU", "HARD_SWISH", "LOG", "NEG", "RELU", "RELU6", "RELU_N1_TO_1"),
    *("ROUND", "RSQRT", "SIN", "SQRT", "SQUARE"),
)


def squares(subgraph: SubgraphRecord, reasons_to_leave: list[str | None]) -> set[int]:
    """The nodes that become squares, given which the delegate takes."""
    readers, outputs, found = consumers(subgraph.operators), set(subgraph.outputs), set()
    chains: dict[int, tuple[int, set[int]]] = {}  # by last tensor: its length, and all its tensors
    for index, operator in enumerate(subgraph.operators):
        if reasons_to_leave[index] or len(operator.outputs) != 1:
            continue
        (output,), varying = operator.outputs, _varying_inputs(subgraph, operator)
        length, tensors = next((chains[t] for t in varying if t in chains), (0, set()))
        if varying and varying <= tensors and length < _LONGEST_CHAIN:
            length += 1
        elif len(operator.inputs) == 2 and len(set(operator.inputs)) == 1:
            found |= {index} if operator.op == "MUL" else set()
            length, tensors = 0, set()
        else:
            starts = len(varying) == 1 and subgraph.tensors[min(varying)].type.dtype.itemsize == 1
            length, tensors = int(starts), varying if starts else set()
        if operator.op in _BINARY and operator.options.get("fused_activation_function"):
            length = length % _LONGEST_CHAIN + 1  # its clamp is a node of its own
        if length and len(set(readers.get(output, ()))) == 1 and output not in outputs:
            chains[output] = length, tensors | {output}
    return found


def _varying_inputs(subgraph: SubgraphRecord, operator: OperatorRecord) -> set[int]:
    """Those of an elementwise node that are not single constants, and none for any other node."""
    options = operator.options
    is_clamp = options.get("filter_height") == options.get("filter_width") == 1
    if operator.op not in (*_UNARY, *_BINARY) and not is_clamp:
        return set()
    tensors = {index: subgraph.tensors[index] for index in operator.inputs}
    return {
        i for i, tensor in tensors.items() if tensor.data is None or math.prod(tensor.shape) > 1
    }

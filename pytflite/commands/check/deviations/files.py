"""Ways of storing a model that one runtime reads and another does not."""

from pytflite.commands.check.checked_subgraph import CheckedNode
from pytflite.commands.check.deviations.table import GARBAGE, REFUSES, Family
from pytflite.runtime.tensor import Tensor

row = Family("How the file is stored")

_READ_SPARSE = ("DENSIFY", "FULLY_CONNECTED", "LSTM")


def _names_a_missing_axis(tensor: Tensor) -> bool:
    found = tensor.quantization
    return found is not None and (found.axis < 0 or 0 < len(tensor.record.shape) <= found.axis)


def _shares_a_zero_point(tensor: Tensor) -> bool:
    found = tensor.quantization
    return found is not None and found.stores_one_zero_point and found.scales.size > 1


def _reads_sparse(node: CheckedNode) -> bool:
    return any(tensor.record.sparsity for tensor in node.inputs)


row(
    "",
    "data that is stored after the flatbuffer, as ai-edge-quantizer writes it",
    "Save the model with its weights inside the flatbuffer.",
    micro="never reads the data",
    ours="reads it",
    when_tensor=lambda tensor: tensor.record.is_appended and tensor.record.data,
)
row(
    "",
    "custom options that are stored after the flatbuffer",
    "Save the model with its options inside the flatbuffer.",
    micro="never reads the options",
    ours="reads them",
    when=lambda node: node.record.has_appended_options,
)
row(
    "",
    "scales along an axis that the tensor lacks, as a bias has in some older models",
    "Set the tensor's quantized_dimension to 0, or check with --target micro if that is its use.",
    litert=REFUSES,
    xnnpack=REFUSES,
    ours="runs it",
    rule="micro-only",
    when_tensor=_names_a_missing_axis,
)
row(
    "",
    "one zero point for many scales",
    "Store a zero point for each scale, or check with --target micro if that is its use.",
    litert=REFUSES,
    xnnpack=REFUSES,
    ours="runs it",
    rule="micro-only",
    when_tensor=_shares_a_zero_point,
)
row(
    "",
    "a variable tensor that has data",
    "Clear the tensor's is_variable if it is a constant, or else drop its data.",
    litert=REFUSES,
    xnnpack=REFUSES,
    ours="runs it",
    when_tensor=lambda tensor: tensor.record.is_variable and tensor.record.data,
)
row(
    "",
    "a sparse input, other than of DENSIFY, FULLY_CONNECTED or LSTM",
    "Put a DENSIFY before the node, or convert without sparsity.",
    litert=GARBAGE,
    xnnpack=GARBAGE,
    when=lambda node: node.op not in _READ_SPARSE and _reads_sparse(node),
)
row(
    "",
    "sparse or blockwise weights",
    "Convert the model with dense weights that have a scale for each channel.",
    micro=GARBAGE,
    when=lambda node: _reads_sparse(node) or any(t.record.block_quantization for t in node.inputs),
)
row(
    "DENSIFY",
    "a sparse tensor that holds no values",
    "Store the tensor dense.",
    litert=REFUSES,
    when=lambda node: not node.inputs[0].record.data,
)
row(
    "DENSIFY DEQUANTIZE",
    "weights that are expanded only to be an output of the model",
    "Store that output as a plain constant.",
    xnnpack=REFUSES,
    when=lambda node: (
        node.inputs[0].is_constant and node.outputs[0].index in node.subgraph.record.outputs
    ),
)
row(
    "BROADCAST_TO",
    "version 1",
    "Set the operator's version to 2.",
    litert=REFUSES,
    when=lambda node: node.record.version == 1,
)
row(
    "",
    "an output whose stored type is not the one that the operator makes",
    litert="changes the type, or writes into it regardless",
    ours="an error",
    rule="prepare",
)
row(
    "",
    "an offline memory plan in which tensors that are in use together overlap",
    micro=GARBAGE,
    ours="plans its own memory",
    rule="micro-overlap",
)

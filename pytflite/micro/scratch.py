"""The scratch buffers that TFLite Micro's reference kernels ask for, in the order that they ask."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from pytflite.arrays import Shape
from pytflite.errors import ModelError
from pytflite.format.enums import TensorType as T
from pytflite.format.options import Options, decode_custom_options
from pytflite.format.records import OperatorRecord, TensorRecord
from pytflite.runtime.declarations import Declarations, input_index
from pytflite.runtime.registry import declarations_of

INT = 4
POINTER = 8  # as in the wheel; only ADD_N asks for pointers


@dataclass(frozen=True)
class StoredNode:
    """A node as the file stores it, which is all that Micro's Prepare sees."""

    operator: OperatorRecord
    tensors: Sequence[TensorRecord]

    @property
    def declared(self) -> type[Declarations]:
        return declarations_of(self.operator)

    def input(self, position: int | None) -> TensorRecord | None:
        index = input_index(self.operator, position)
        return None if index is None else self.tensors[index]

    def type_at(self, position: int | None) -> T | None:
        return tensor.type if (tensor := self.input(position)) else None

    def scale_count(self, position: int) -> int:
        tensor = self.input(position)
        return len(tensor.quantization.scales) if tensor and tensor.quantization else 0

    def itemsize(self, position: int) -> int:
        return self.tensors[self.operator.inputs[position]].type.dtype.itemsize

    def shape(self, position: int) -> Shape:
        return self.tensors[self.operator.inputs[position]].shape

    def size(self, position: int) -> int:
        return math.prod(self.shape(position))

    @property
    def output(self) -> TensorRecord:
        return self.tensors[self.operator.outputs[0]]

    @property
    def output_size(self) -> int:
        return math.prod(self.output.shape)

    @property
    def options(self) -> Options:
        if self.operator.is_custom:
            return decode_custom_options(self.operator.custom_options)
        return self.operator.options

    def option_at(self, position: int) -> int:
        """Micro reads a custom operator's options by their place among the sorted keys."""
        value = self.options[sorted(self.options)[position]]
        if not isinstance(value, int) or value < 0:
            raise ValueError(value)
        return value


ScratchRules = Mapping[str, Callable[[StoredNode], list[int]]]


@contextmanager
def reading_node(index: int, operator: OperatorRecord) -> Iterator[None]:
    """Nothing has validated a stored node, so a rule that fails on one has met a bad model."""
    where = f"node {index} ({operator.op!r})"
    try:
        yield
    except ModelError as error:
        raise ModelError(f"{where}: {error}") from error
    except (LookupError, TypeError, ValueError, ZeroDivisionError) as error:
        message = f"{where}: its inputs or options are not those of this operator"
        raise ModelError(message) from error


def scratch_sizes(node: StoredNode, rules: ScratchRules) -> list[int]:
    rule = rules.get(node.operator.op)
    sizes = rule(node) if rule else []
    if not all(isinstance(size, int) and size >= 0 for size in sizes):
        raise ModelError(f"its options ask for scratch buffers of {sizes} bytes")
    return sizes


def _unpacked_weights(node: StoredNode) -> list[int]:
    return [node.size(1)] if node.type_at(1) is T.INT4 else []


def _axis_counters(node: StoredNode) -> list[int]:
    return [INT * len(node.shape(0)), INT * node.size(1)]


def _sum(node: StoredNode) -> list[int]:
    sums = [INT * node.output_size] if node.type_at(0) in (T.INT8, T.INT16) else []
    return sums + _axis_counters(node)


def _transpose_conv(node: StoredNode) -> list[int]:
    given, bias = node.type_at(node.declared.data_input), node.declared.bias_input
    if given is T.INT16:
        widened_bias = [8 * node.size(bias)] if bias and node.type_at(bias) is T.INT16 else []
        return [*widened_bias, 8 * node.output_size]
    return [INT * node.output_size] if given is T.INT8 else []


def _svdf(node: StoredNode) -> list[int]:
    per_filter = INT * node.shape(0)[0] * node.shape(1)[0]
    per_unit = [per_filter // node.options["rank"]] if node.type_at(0) is T.INT8 else []
    return [per_filter, *per_unit]


def _lstm(node: StoredNode) -> list[int]:
    _, cell_state = node.declared.state_inputs
    return [node.size(cell_state) * node.itemsize(cell_state)] * 4


def _detection(node: StoredNode) -> list[int]:
    boxes, most = node.shape(0)[1], node.options["max_detections"]
    scores = math.prod(node.shape(1)[1:3])
    per_box = [1, 1, most, most, 1, most, max(node.options["num_classes"], most), min(boxes, most)]
    return [boxes, 4 * INT * boxes, INT * scores, *(INT * boxes * count for count in per_box)]


def _rfft(node: StoredNode) -> list[int]:
    fft_length = node.option_at(1)
    return [fft_length * node.itemsize(0)]


SCRATCH_RULES: ScratchRules = {
    "ADD_N": lambda node: [POINTER * len(node.operator.inputs)],
    "CONV_2D": _unpacked_weights,
    "DEPTHWISE_CONV_2D": _unpacked_weights,
    "FULLY_CONNECTED": _unpacked_weights,
    "MEAN": _sum,
    "MIRROR_PAD": lambda node: [INT * len(node.shape(0))] * 2,
    "REDUCE_ALL": _axis_counters,
    "REDUCE_MAX": _axis_counters,
    "REDUCE_MIN": _axis_counters,
    "SUM": _sum,
    "SVDF": _svdf,
    "SignalRfft": _rfft,
    "TFLite_Detection_PostProcess": _detection,
    "TRANSPOSE_CONV": _transpose_conv,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": _lstm,
}

"""The scratch buffers of a Cortex-M build, in which CMSIS-NN replaces some reference kernels.

CMSIS-NN has one set of kernels for the DSP extension and one for Helium. The sizes are those of a
build by GCC.
"""

import math
from dataclasses import dataclass
from functools import partial

from pytflite.format.enums import Padding
from pytflite.format.enums import TensorType as T
from pytflite.micro.scratch import INT, SCRATCH_RULES, ScratchRules, StoredNode
from pytflite.runtime.planner import aligned

POINTER = 4

_HELIUM_DEPTHWISE_CHANNELS = 124  # that the kernel takes at a time
_MOST_CHANNELS_TO_SCATTER = 16  # with more, TRANSPOSE_CONV convolves with a reversed filter


@dataclass(frozen=True)
class Build:
    has_helium: bool
    # Helium's dense layers need each row's sum of weights. With KERNELS_OPTIMIZED_FOR_SPEED those
    # are kept in the tail, and otherwise they are worked out in scratch at each invoke.
    is_for_speed: bool = False


def cmsis_nn_scratch(build: Build) -> ScratchRules:
    has_helium = build.has_helium
    return {
        **SCRATCH_RULES,
        "ADD_N": lambda node: [POINTER * len(node.operator.inputs)],
        "AVERAGE_POOL_2D": partial(_average_pool, has_helium),
        "BATCH_MATMUL": partial(_batch_matmul, has_helium),
        "CONV_2D": partial(_conv, has_helium),
        "DEPTHWISE_CONV_2D": partial(_depthwise_conv, has_helium),
        "FULLY_CONNECTED": partial(_fully_connected, build),
        "SVDF": lambda node: SCRATCH_RULES["SVDF"](node) + _scratch_weight_sums(build, node),
        "TRANSPOSE_CONV": partial(_transpose_conv, has_helium),
        "UNIDIRECTIONAL_SEQUENCE_LSTM": _lstm,
        "ethos-u": _ethos_u,
    }


def kept_weight_sums(build: Build, node: StoredNode) -> int:
    """The bytes of weight sums that a node works out once, in Prepare."""
    if not (build.is_for_speed and (size := _weight_sums(build, node))):
        return 0
    are_constant = all(tensor.data for tensor in filter(None, map(node.input, (1, 2))))
    return size if are_constant or node.operator.op == "SVDF" else 0


@dataclass(frozen=True)
class _Axis:
    """A convolution along its height or its width."""

    given: int
    taps: int
    made: int
    stride: int
    dilation: int
    padding: int  # before the first value

    @property
    def is_pointwise(self) -> bool:
        return (self.taps, self.dilation, self.padding) == (1, 1, 0)


def _axis(node: StoredNode, position: int, letter: str) -> _Axis:
    given, taps, options = node.shape(0)[position], node.shape(1)[position], node.options
    stride, dilation = options[f"stride_{letter}"], options[f"dilation_{letter}_factor"]
    reach = (given - 1) // stride * stride + (taps - 1) * dilation + 1
    padding = max(reach - given, 0) // 2 if options["padding"] == Padding.SAME else 0
    return _Axis(given, taps, node.output.shape[position], stride, dilation, padding)


def _unless_empty(size: int) -> list[int]:
    return [size] if size else []


def _columns(has_helium: bool, length: int) -> int:
    """im2col of int8: Helium copies four windows at a time, and DSP widens two to 16 bits."""
    return 4 * aligned(length, 16 if has_helium else 4)


def _conv(has_helium: bool, node: StoredNode) -> list[int]:
    rows, columns, channels = _axis(node, 1, "h"), _axis(node, 2, "w"), node.shape(0)[3]
    window = rows.taps * columns.taps * channels
    if node.type_at(0) is T.INT16:
        return _unless_empty(8 * aligned(window, 8) if has_helium else 4 * window)
    if node.type_at(0) is not T.INT8:
        return []
    if channels == node.shape(1)[3]:  # it has no groups
        if rows.is_pointwise and columns.is_pointwise:
            return []
        is_one_row = (rows.given, rows.taps, columns.dilation) == (1, 1, 1)
        if has_helium and is_one_row and columns.stride * channels % 4 == 0:
            return _unless_empty(_padded_ends(columns, channels))
    return _unless_empty(_columns(has_helium, window))


def _padded_ends(axis: _Axis, channels: int) -> int:
    """Helium reads one row in place, and copies only the windows that hang over its ends."""
    excess = (axis.made - 1) * axis.stride + axis.taps - axis.given
    odd = int(math.fmod(excess, 2))  # as in C, it is -1 where a stride leaves values unread
    after = axis.padding + odd
    at_start = math.ceil(axis.padding / axis.stride)
    at_end = max(math.ceil(after / axis.stride), 1) if after else 0
    if at_start + at_end > axis.made:
        return _columns(True, axis.taps * channels)
    return channels * (axis.taps + max(axis.padding, (at_end if odd else axis.padding) - 1))


def _depthwise_conv(has_helium: bool, node: StoredNode) -> list[int]:
    if node.type_at(0) is not T.INT8:
        return []
    rows, columns = _axis(node, 1, "h"), _axis(node, 2, "w")
    batch, _, _, channels = node.shape(0)
    taps, filters = rows.taps * columns.taps, node.shape(1)[3]
    is_int8 = node.type_at(1) is T.INT8
    if has_helium and is_int8 and channels == 1 < filters:  # it runs as a CONV_2D
        is_pointwise = rows.is_pointwise and columns.is_pointwise
        return [taps * filters + (0 if is_pointwise else _columns(has_helium, taps))]
    if (batch, filters, rows.dilation, columns.dilation) != (1, channels, 1, 1):
        return []
    if has_helium:
        return [4 * _HELIUM_DEPTHWISE_CHANNELS * taps]
    has_own_kernel = is_int8 and rows.taps == columns.taps == 3
    return [] if has_own_kernel else [2 * channels * taps]


def _runs_as_conv(node: StoredNode) -> bool:
    return len(node.output.shape) > 2 and node.shape(1)[-1] % 4 == 0


def _has_int8_operands(node: StoredNode) -> bool:
    return node.type_at(0) is T.INT8 and node.type_at(1) is not T.INT4


def _weight_sums(build: Build, node: StoredNode) -> int:
    if not (build.has_helium and _has_int8_operands(node)):
        return 0
    if node.operator.op == "SVDF":
        return INT * node.shape(1)[0]
    has_sums = node.operator.op == "FULLY_CONNECTED" and not _runs_as_conv(node)
    return INT * node.output.shape[-1] if has_sums else 0


def _scratch_weight_sums(build: Build, node: StoredNode) -> list[int]:
    return _unless_empty(_weight_sums(build, node) - kept_weight_sums(build, node))


def _fully_connected(build: Build, node: StoredNode) -> list[int]:
    if _has_int8_operands(node) and _runs_as_conv(node) and node.scale_count(1) <= 1:
        return [2 * INT * node.output.shape[-1]]  # its multiplier and shift, for every channel
    return _scratch_weight_sums(build, node)


def _batch_matmul(has_helium: bool, node: StoredNode) -> list[int]:
    return [INT * node.output.shape[-1]] if has_helium and node.type_at(0) is T.INT8 else []


def _average_pool(has_helium: bool, node: StoredNode) -> list[int]:
    has_sums = not has_helium and node.type_at(0) in (T.INT8, T.INT16)
    return [INT * node.shape(0)[3]] if has_sums else []


def _transpose_conv(has_helium: bool, node: StoredNode) -> list[int]:
    if node.type_at(2) is not T.INT8:
        return SCRATCH_RULES["TRANSPOSE_CONV"](node)[::-1]
    filters, height, width, channels = node.shape(1)
    down, across = node.options["stride_h"], node.options["stride_w"]
    if max(down, across) <= 2 and channels > _MOST_CHANNELS_TO_SCATTER:
        return [_columns(has_helium, height * width * channels), node.size(1)]
    row = (node.shape(2)[2] - 1) * across + max(width, down)
    return [INT * row * max(height, down) * filters, 0]  # an empty request still takes a record


def _lstm(node: StoredNode) -> list[int]:
    gates = SCRATCH_RULES["UNIDIRECTIONAL_SEQUENCE_LSTM"](node)
    return gates if node.type_at(0) is T.FLOAT32 else gates[:3]


def _ethos_u(node: StoredNode) -> list[int]:
    """A 64-bit address and a size for each operand."""
    operands = len(node.operator.inputs) + len(node.operator.outputs)
    return [8 * operands, INT * operands]

"""Operators that only move data."""

from pytflite.commands.check.checked_subgraph import CheckedNode
from pytflite.commands.check.deviations.operands import constant, data, is_quantized, operand
from pytflite.commands.check.deviations.table import (
    AN_ERROR,
    GARBAGE,
    REFUSES,
    UNWRITTEN,
    Family,
)
from pytflite.format.enums import TensorType as T

row = Family("Data movement")

_PLAINER = "Convert a plainer form of the layer."
_SAME_PARAMETERS = "Give the input and the output the same parameters."
_MICRO_RANKS = {"CONCATENATION": 6, "STRIDED_SLICE": 4, "TRANSPOSE": 5}
_MOST_CONCATENATED = 10
_ONE_PIXEL = 1 << 10  # in the fixed-point positions of ResizeBilinearInteger
_POOL_SCALE_TOLERANCE = 1e-6


def _steps_past_the_edge(node: CheckedNode) -> bool:
    x, output, options = data(node), node.outputs[0], node.options
    if x.type not in (T.INT8, T.INT16):
        return False
    for length, count in zip(x.shape[1:3], output.shape[1:3], strict=False):
        corner = bool(options.align_corners and count > 1)
        step = (_ONE_PIXEL * (length - corner) + (count - corner) // 2) // max(count - corner, 1)
        first = step // 2 - _ONE_PIXEL // 2 if options.half_pixel_centers else 0
        if first + step * (count - 1) >= _ONE_PIXEL * length:
            return True
    return False


def _drops_an_axis_backwards(node: CheckedNode) -> bool:
    strides, dropped = constant(node.inputs[3]).ravel().tolist(), node.options.shrink_axis_mask
    return any(stride < 0 and dropped >> i & 1 for i, stride in enumerate(strides))


def _offsets_to_the_first(node: CheckedNode) -> bool:
    entries = zip(
        *(constant(x).ravel().tolist() for x in node.inputs[1:]), data(node).shape, strict=False
    )
    return bool(node.options.offset) and any(
        stride < 0 and (begin + length if begin < 0 else begin) + end < 0
        for begin, end, stride, length in entries
    )


def _reverses_apart(node: CheckedNode) -> bool:
    axes = sorted(
        axis % max(data(node).ndim, 1) for axis in constant(node.inputs[1]).ravel().tolist()
    )
    return bool(axes) and axes[-1] - axes[0] >= len(axes)


def _pool_changes_parameters(node: CheckedNode) -> bool:
    x, output = data(node), node.outputs[0]
    if x.type not in (T.INT8, T.INT16):
        return False
    return abs(x.scale - output.scale) > _POOL_SCALE_TOLERANCE or x.zero_point != output.zero_point


def _changes_parameters(node: CheckedNode) -> bool:
    return is_quantized(data(node)) and not data(node).record.is_stored_like(node.outputs[0].record)


def _pads_with_other_than_zero(node: CheckedNode) -> bool:
    margins = node.inputs[2]
    has_margins = not margins.is_constant or margins.data.any()
    return is_quantized(data(node)) and bool(data(node).zero_point and has_margins)


for _op, _rank in _MICRO_RANKS.items():
    row(
        _op,
        f"more than {_rank} axes",
        "Merge some axes with a RESHAPE first.",
        micro="refuses it or crashes",
        when=lambda node: data(node).ndim > _MICRO_RANKS[node.op],
    )
row(
    "CONCATENATION",
    "more than 6 axes",
    "Merge some axes with a RESHAPE first.",
    xnnpack=REFUSES,
    when=lambda node: data(node).ndim > 6,
)
row(
    "CONCATENATION",
    f"more than {_MOST_CONCATENATED} inputs",
    "Join the inputs in two steps.",
    micro=REFUSES,
    when=lambda node: len(node.inputs) > _MOST_CONCATENATED,
)
row(
    "CONCATENATION",
    "scalars",
    "Use PACK.",
    micro=REFUSES,
    when=lambda node: data(node).is_constant and not data(node).ndim,
)
row(
    "CONCATENATION",
    "a fused activation",
    litert=REFUSES,
    xnnpack="ignores the activation",
    ours=AN_ERROR,
    rule="prepare",
)
row(
    "AVERAGE_POOL_2D MAX_POOL_2D",
    "an output whose scale or zero point is not the input's",
    _SAME_PARAMETERS,
    micro=REFUSES,
    when=_pool_changes_parameters,
)
row(
    "BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND",
    "an output whose scale or zero point is not exactly the input's",
    _SAME_PARAMETERS,
    litert=REFUSES,
    when=_changes_parameters,
)
row(
    "MAX_POOL_2D PAD TRANSPOSE",
    "an output whose scale or zero point is not exactly the input's",
    _SAME_PARAMETERS,
    xnnpack=REFUSES,
    when=_changes_parameters,
)
row(
    "PAD PADV2",
    "int8 values in 5 axes",
    "Merge some axes with a RESHAPE first.",
    cmsis_nn=GARBAGE,
    when=lambda node: data(node).type is T.INT8 and data(node).ndim > 4,
)
row(
    "PAD PADV2",
    "a scalar input",
    "Remove the node.",
    micro=REFUSES,
    when=lambda node: not node.inputs[1].size,
)
row(
    "SPACE_TO_BATCH_ND",
    "padding, and a zero point that is not 0",
    "Pad with a PAD first, or convert with a dilated convolution in its place.",
    micro="pads with a stored 0, or with what was in the arena if that did not start zeroed",
    ours="pads with the zero point",
    when=_pads_with_other_than_zero,
)
row(
    "RESIZE_BILINEAR",
    "int8 or int16 values, enlarged so much that the rounded step passes the edge",
    "Enlarge in two steps, or leave this node in float.",
    litert="reads past the row",
    micro="reads past the row",
    ours="repeats the edge",
    when=_steps_past_the_edge,
)
row(
    "RESHAPE",
    "a second input that is not a vector, which old converters wrote beside the options",
    "Store the shape as a vector.",
    xnnpack="takes the shape from that input",
    ours="takes it from the options, as LiteRT does",
    when=lambda node: (
        operand(node, 1).ndim != 1
        and tuple(constant(operand(node, 1)).flat) != tuple(node.options.new_shape)
    ),
)
row(
    "REVERSE_V2",
    "axes that are not neighbours",
    "Reverse one axis at a time.",
    litert=REFUSES,
    micro=REFUSES,
    when=_reverses_apart,
)
row(
    "STRIDED_SLICE",
    "an axis that is dropped with a negative stride",
    "Give that axis the stride 1.",
    litert=UNWRITTEN,
    when=_drops_an_axis_backwards,
)
row(
    "STRIDED_SLICE",
    "an `offset` that runs down to the first element",
    "Use end_mask for that axis.",
    litert=UNWRITTEN,
    when=_offsets_to_the_first,
)
row(
    "STRIDED_SLICE",
    "an axis that is dropped at an index past its end",
    litert=UNWRITTEN,
    ours=AN_ERROR,
    rule="prepare",
)
row(
    "STRIDED_SLICE",
    "`ellipsis_mask`, `new_axis_mask` or `offset`",
    _PLAINER,
    micro="ignores the option",
    when=lambda node: any(map(node.options.get, ("ellipsis_mask", "new_axis_mask", "offset"))),
)
row(
    "STRIDED_SLICE",
    "fewer entries than the input has axes",
    "List every axis.",
    micro=GARBAGE,
    when=lambda node: node.inputs[3].is_constant and node.inputs[3].size < data(node).ndim,
)
row(
    "TRANSPOSE",
    "negative axes",
    "Count the axes from 0.",
    micro=REFUSES,
    when=lambda node: (constant(operand(node, 1)) < 0).any(),
)
row(
    "STABLEHLO_PAD",
    "margins that crop an axis to nothing",
    "Replace the node with an empty constant.",
    litert="makes every dimension 0",
    ours="empties that axis alone",
    when=lambda node: not node.outputs[0].size and any(node.outputs[0].shape),
)

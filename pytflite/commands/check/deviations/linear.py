"""Convolutions, dense layers and matrix products."""

import numpy as np

from pytflite.commands.check.checked_subgraph import CheckedNode
from pytflite.commands.check.deviations.operands import (
    BYTES,
    always,
    bias,
    constant,
    data,
    is_hybrid,
    is_per_channel,
    is_quantized,
    weights,
)
from pytflite.commands.check.deviations.table import CRASHES, GARBAGE, REFUSES, UNWRITTEN, Family
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.fused_activation import quantized_bounds

row = Family("Convolutions, dense layers and matrix products")

_HALVES = (T.FLOAT16, T.BFLOAT16)
_INT8_WEIGHTS = "Quantise this layer's weights to int8."
_ONE_SCALE = "Quantise this layer's weights with one scale."
_IN_FLOAT = "Leave this layer in float."
_ZERO_BIAS = "Give the layer a bias of zeros."
_INT64_BIAS = "Quantise the bias to int64."
_BIAS_SCALE_TOLERANCE = 0.02  # of the output's scale, in GetQuantizedConvolutionMultipler
_LARGEST_XNNPACK_RATIO = 256


def _has_narrow_bias(node: CheckedNode) -> bool:
    return data(node).type is T.INT16 and bias(node).type is T.INT32


def _has_distant_bias_scale(node: CheckedNode) -> bool:
    """The runtimes check this even for a bias of zeros, where the weights have one scale."""
    x, matrix, offsets = data(node), weights(node), bias(node)
    is_checked = x.type is T.UINT8 or (node.op == "FULLY_CONNECTED" and is_quantized(x))
    if not is_checked or not offsets.size or is_per_channel(matrix):
        return False
    stored = offsets.scale if offsets.quantization and not is_per_channel(offsets) else 0
    return abs(x.scale * matrix.scale - stored) > _BIAS_SCALE_TOLERANCE * node.outputs[0].scale


def _has_large_ratio(node: CheckedNode) -> bool:
    x, scales = data(node), weights(node).quantization
    if x.type not in BYTES or not scales:
        return False
    return bool(x.scale * scales.scales.max() / node.outputs[0].scale >= _LARGEST_XNNPACK_RATIO)


def _has_unequal_scales(node: CheckedNode) -> bool:
    found = weights(node).quantization
    return is_quantized(data(node)) and found is not None and bool(np.ptp(found.scales))


def _strides_past_the_filter(node: CheckedNode) -> bool:
    """CMSIS-NN takes another way, which is right, for short strides over many channels."""
    across, down = node.options.stride_w, node.options.stride_h
    is_reversed = max(across, down) <= 2 and data(node).shape[3:] > (16,)
    is_past = across > max(down, *weights(node).shape[2:3], 0)
    return data(node).type is T.INT8 and is_past and not is_reversed


def _has_binding_activation(node: CheckedNode) -> bool:
    """Converters mostly give an output the activation's own range, and then it changes nothing."""
    activation = node.options.fused_activation_function
    return node.outputs[0].type is T.INT8 and quantized_bounds(node, activation) != (-128, 127)


def _stacks_twice(node: CheckedNode) -> bool:
    return sum(size > 1 for size in node.outputs[0].shape[:-2]) > 1


def _is_shuffled_for_other_batch(node: CheckedNode) -> bool:
    return bool(node.options.weights_format) and node.outputs[0].shape[:1] not in ((1,), (4,))


row(
    "DEPTHWISE_CONV_2D",
    "a float input and one scale for all channels of the weights",
    "Quantise the weights with a scale for each channel, or leave this layer in float.",
    litert="refuses it or returns garbage",
    when=lambda node: (
        is_hybrid(node) and not is_per_channel(weights(node)) and weights(node).shape[-1:] != (1,)
    ),
)
row(
    "DEPTHWISE_CONV_2D",
    "int4 weights and an input that is not int8",
    _INT8_WEIGHTS,
    litert="refuses it or returns garbage",
    when=lambda node: weights(node).type is T.INT4 and data(node).type is not T.INT8,
)
row(
    "CONV_2D DEPTHWISE_CONV_2D TRANSPOSE_CONV",
    "int2 weights",
    _INT8_WEIGHTS,
    litert="refuses it, or returns garbage or NaN",
    when=lambda node: weights(node).type is T.INT2,
)
row(
    "CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED TRANSPOSE_CONV",
    "a float32 input and weights of 16-bit floats",
    "Put a DEQUANTIZE before the weights, as the converter does.",
    litert="refuses it or returns garbage",
    when=lambda node: data(node).type is T.FLOAT32 and weights(node).type in _HALVES,
)
row(
    "CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED TRANSPOSE_CONV",
    "a float32 input and a bias of 16-bit floats",
    "Put a DEQUANTIZE before the bias, as the converter does.",
    litert=REFUSES,
    xnnpack=REFUSES,
    micro=GARBAGE,
    when=lambda node: data(node).type is T.FLOAT32 and bias(node).type in _HALVES,
)
row("CONV_2D", "no bias", _ZERO_BIAS, litert=REFUSES, when=lambda node: not node.optional(2))
row(
    "DEPTHWISE_CONV_2D",
    "a bias whose index is -1",
    _ZERO_BIAS,
    litert=REFUSES,
    micro=CRASHES,
    when=lambda node: len(node.inputs) > 2 and not node.optional(2),
)
row(
    "DEPTHWISE_CONV_2D",
    "only two inputs",
    _ZERO_BIAS,
    optimised=CRASHES,
    when=lambda node: len(node.inputs) == 2,
)
row(
    "DEPTHWISE_CONV_2D",
    "int16 activations and an int32 bias",
    _INT64_BIAS,
    litert=REFUSES,
    micro=GARBAGE,
    when=_has_narrow_bias,
)
row(
    "TRANSPOSE_CONV",
    "int16 activations and an int32 bias",
    _INT64_BIAS,
    micro=GARBAGE,
    when=_has_narrow_bias,
)
row(
    "TRANSPOSE_CONV",
    "int8 values, and a fused activation that is narrower than the output's range",
    "Apply the activation as a node of its own.",
    cmsis_nn="ignores the activation",
    when=_has_binding_activation,
)
row(
    "TRANSPOSE_CONV",
    "int8 values, and a stride across that is larger than the filter's width and the stride down",
    "Widen the filter with zeros.",
    cmsis_nn=GARBAGE,
    when=_strides_past_the_filter,
)
row(
    "CONV_2D",
    "int16 activations and groups",
    "Split the layer into one for each group.",
    cmsis_nn=GARBAGE,
    when=lambda node: (
        data(node).type is T.INT16 and data(node).shape[3:] != weights(node).shape[3:]
    ),
)
row(
    "TRANSPOSE_CONV",
    "an int16 bias",
    "Quantise the bias to int64, or check with --target micro if that is its use.",
    litert=REFUSES,
    rule="micro-only",
    when=lambda node: bias(node).type is T.INT16,
)
row(
    "CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED",
    "one scale for uint8 or dense weights, and a bias whose scale is far from theirs times the "
    "input's",
    "Give the bias that scale, even if it holds only zeros.",
    litert=REFUSES,
    micro=REFUSES,
    when=_has_distant_bias_scale,
)
row(
    "CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED TRANSPOSE_CONV",
    f"8-bit scales whose ratio is {_LARGEST_XNNPACK_RATIO} or more",
    "Calibrate on data that reaches this layer.",
    xnnpack=REFUSES,
    when=_has_large_ratio,
)
row(
    "FULLY_CONNECTED",
    "int4 weights that have a scale for each channel",
    _ONE_SCALE,
    micro=REFUSES,
    when=lambda node: weights(node).type is T.INT4 and is_per_channel(weights(node)),
)
row(
    "FULLY_CONNECTED",
    "int16 activations and a scale for each channel",
    _ONE_SCALE,
    cmsis_nn=REFUSES,
    when=lambda node: data(node).type is T.INT16 and is_per_channel(weights(node)),
)
row(
    "FULLY_CONNECTED",
    "int16 activations and an int32 bias",
    _INT64_BIAS,
    cmsis_nn="reads the bias as int64",
    when=_has_narrow_bias,
)
row(
    "FULLY_CONNECTED",
    "a scale for each channel of the weights",
    "Update TFLite Micro, or convert with one scale for each dense layer "
    "(_experimental_disable_per_channel_quantization_for_dense_layers).",
    micro="used only the first scale before December 2024",
    depends_on_values=True,
    rule="micro-old-release",
    when=_has_unequal_scales,
)
row(
    "FULLY_CONNECTED",
    "blockwise weights",
    "Quantise the weights with a scale for each channel.",
    reference=REFUSES,
    when=lambda node: weights(node).record.block_quantization,
)
row(
    "FULLY_CONNECTED",
    "a float input and a weight of -128, which converters avoid",
    "Quantise the weights to -127..127.",
    litert="can get the product wrong",
    depends_on_values=True,
    when=lambda node: (
        is_hybrid(node) and constant(weights(node)).view(np.int8).min(initial=0) < -127
    ),
)
row(
    "FULLY_CONNECTED",
    "shuffled weights and a batch other than 1 or 4",
    "Store the weights in the plain format.",
    litert=UNWRITTEN,
    when=_is_shuffled_for_other_batch,
)
row(
    "FULLY_CONNECTED",
    "rows of no values, and a bias",
    "Replace the layer with its bias.",
    litert="returns zeros",
    ours="the bias",
    when=lambda node: weights(node).shape[1:] == (0,) and bias(node).size,
)
row(
    "BATCH_MATMUL",
    "rows of no values",
    "Replace the product with zeros.",
    xnnpack=REFUSES,
    when=lambda node: not data(node).size and node.outputs[0].size,
)
row(
    "BATCH_MATMUL",
    "more than 4 axes",
    "Merge some axes with a RESHAPE first.",
    cmsis_nn=REFUSES,
    when=lambda node: any(x.ndim > 4 for x in node.inputs),
)
row(
    "BATCH_MATMUL",
    "integer inputs and a scale for each column",
    _ONE_SCALE,
    litert="returns zeros",
    micro=GARBAGE,
    when=lambda node: is_quantized(data(node)) and is_per_channel(weights(node)),
)
row(
    "BATCH_MATMUL",
    "a float input, integer weights and two stacking axes",
    _IN_FLOAT,
    litert=GARBAGE,
    when=lambda node: is_hybrid(node) and _stacks_twice(node),
)
row(
    "BATCH_MATMUL",
    "a float input that is quantised asymmetrically, and integer weights that change",
    _IN_FLOAT,
    litert="keeps the sums of the first weights",
    when=lambda node: (
        is_hybrid(node)
        and node.options.asymmetric_quantize_inputs
        and not weights(node).is_constant
    ),
)
row(
    "BATCH_MATMUL",
    "a float input and integer weights that change",
    _IN_FLOAT,
    xnnpack=GARBAGE,
    when=lambda node: is_hybrid(node) and not weights(node).is_constant,
)
row(
    "Convolution2DTransposeBias",
    "any operands",
    "Replace it with TRANSPOSE_CONV, or register MediaPipe's kernel and name it with --ops.",
    litert="has no kernel for it",
    when=always,
)
row(
    "Convolution2DTransposeBias",
    "weights or a bias that are computed",
    "Freeze the weights and the bias.",
    xnnpack=REFUSES,
    when=lambda node: not (weights(node).is_constant and bias(node).is_constant),
)
row(
    "aeq.hadamard_rotation",
    "any operands",
    "Quantise the model without the rotation.",
    reference="has no kernel for it",
    when=always,
)
row(
    "aeq.hadamard_rotation",
    "a rank other than 2 or 3",
    "Reshape the input to rank 2 or 3.",
    optimised=GARBAGE,
    when=lambda node: data(node).ndim not in (2, 3),
)

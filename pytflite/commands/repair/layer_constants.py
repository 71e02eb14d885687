"""Which of a layer's constants a plan changes, and what they become."""

import numpy as np

from pytflite.arrays import Array
from pytflite.commands.repair import constants
from pytflite.commands.repair.forms import FLOAT, Form, form_of
from pytflite.commands.repair.network import Layer, Network
from pytflite.commands.repair.plan import Plan
from pytflite.format.enums import PACKED_BITS
from pytflite.format.enums import TensorType as T
from pytflite.format.records import TensorRecord
from pytflite.kernels.quantization_spec import IntegerLayer

Changed = dict[int, TensorRecord]  # by position


def changed_constants(
    network: Network, plan: Plan, layer: Layer, forms: dict[int, Form]
) -> Changed:
    """`forms` are those of the values that it reads, and of constants that must share one."""
    type_ = plan.type_of(layer)
    if type_ is None:
        return {}
    if type_ is T.FLOAT32:
        return _of_float_layer(plan, layer)
    spec = network.constraints(layer, type_).layer
    changed = _of_integer_layer(plan, layer, spec, forms) if spec else {}
    for at, stored in layer.stored.items():
        if (spec and at in (spec.weights, spec.bias)) or not stored.is_quantized:
            continue
        is_stale = _is_stale(plan, layer, at) or type_ is not layer.type
        if at in forms and (is_stale or form_of(stored) != forms[at]):
            changed[at] = constants.in_form(stored, plan.constant(layer, at), forms[at])
        elif is_stale:
            kept = _kept_type(plan, layer, stored) if type_ is layer.type else type_
            changed[at] = constants.quantized_constant(layer, at, plan.constant(layer, at), kept)
    return changed


def _is_stale(plan: Plan, layer: Layer, position: int) -> bool:
    return layer in plan.requantized or layer in plan.widened or (layer, position) in plan.factors


def _kept_type(plan: Plan, layer: Layer, stored: TensorRecord) -> T:
    return T.INT8 if layer in plan.widened and stored.type in PACKED_BITS else stored.type


def _of_float_layer(plan: Plan, layer: Layer) -> Changed:
    changed = {}
    for at, stored in layer.stored.items():
        is_float = stored.type.dtype.kind == "f"
        if layer in plan.types or (is_float and (layer, at) in plan.factors):
            changed[at] = constants.in_form(stored, plan.constant(layer, at), FLOAT)
        elif _is_stale(plan, layer, at) and not is_float:
            type_ = T.INT8 if stored.block_quantization else _kept_type(plan, layer, stored)
            changed[at] = constants.quantized_constant(layer, at, plan.constant(layer, at), type_)
    return changed


def _of_integer_layer(
    plan: Plan, layer: Layer, spec: IntegerLayer, forms: dict[int, Form]
) -> Changed:
    x = forms.get(spec.x) or form_of(layer.stored[spec.x])
    assert x is not None and x.affine is not None
    at_bias, stored_bias = layer.declared.bias_input, layer.stored.get(spec.bias or -1)
    is_retyped = x.type is not layer.type
    bias_type = spec.bias_types[0]
    if stored_bias and not is_retyped and stored_bias.type in spec.bias_types:
        bias_type = stored_bias.type
    bias = plan.constant(layer, spec.bias) if spec.bias and stored_bias else np.zeros(1, np.float32)
    bits = 32 if bias_type is T.INT32 else spec.accumulator_bits
    least = constants.least_weight_scales(bias, x.affine.scale, bits)
    changed: Changed = {}
    if weights := layer.stored.get(spec.weights):
        type_ = T.INT8 if is_retyped else _kept_type(plan, layer, weights)
        is_stale = _is_stale(plan, layer, spec.weights) or type_ is not weights.type
        if is_stale or not _can_stay(weights, spec, least):
            values = plan.constant(layer, spec.weights)
            weights = constants.quantized_constant(layer, spec.weights, values, type_, least)
            changed[spec.weights] = weights
    else:
        weights = forms[spec.weights].given_to(TensorRecord("", x.type, ()))
    scales = constants.bias_scales(x.affine.scale, weights)
    if at_bias is None:
        return changed
    if stored_bias:
        is_stale = (
            bool(changed) or _is_stale(plan, layer, at_bias) or bias_type is not stored_bias.type
        )
        if is_stale or not constants.has_scales(stored_bias, scales):
            changed[at_bias] = constants.quantized_bias(stored_bias, bias, scales, bias_type)
    elif is_retyped and x.type is T.INT16 and weights.shape:
        # With no bias, LiteRT sums the products of a dense layer in 32 bits.
        like = TensorRecord(f"{weights.name}/bias", bias_type, (weights.shape[spec.channel_axis],))
        changed[at_bias] = constants.quantized_bias(like, np.zeros(like.shape), scales, bias_type)
    return changed


def _can_stay(weights: TensorRecord, spec: IntegerLayer, least_scales: Array) -> bool:
    """Whether they keep to the specification, and leave room for the bias."""
    found = weights.quantization
    if found is None or (found.scales.size > 1 and found.axis != spec.channel_axis):
        return False
    is_centred = weights.type is T.UINT8 or not found.zero_points.any()
    return is_centred and bool(np.all(2 * found.scales >= least_scales))

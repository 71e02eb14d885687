"""Weights and biases quantised again from the float model's, with a scale for each channel."""

import numpy as np

from pytflite.commands.repair import constants
from pytflite.commands.repair.network import Layer, Network
from pytflite.commands.repair.plan import Change, Plan
from pytflite.commands.repair.trials import Trials
from pytflite.format.enums import TensorType as T

_CLEARLY_WORSE = 1.3  # times the squared error that quantising afresh leaves
_BIAS_STEPS = 2


def fresh_weights(trials: Trials) -> list[Change]:
    network = trials.network
    stale = [layer for layer in network.layers.values() if _is_stale(network, layer)]
    layers = trials.supported(stale, lambda layers: Plan(requantized=set(layers)))
    return [Change("weights", layers, Plan(requantized=set(layers)))] if layers else []


def signed_layers(trials: Trials) -> list[Change]:
    """Weights in uint8 can have only one scale, so such layers gain by becoming int8."""
    unsigned = [layer for layer in trials.network.layers.values() if layer.type is T.UINT8]
    if all(layer.weights is None for layer in unsigned):
        return []
    layers = trials.supported(unsigned, lambda layers: Plan(types=dict.fromkeys(layers, T.INT8)))
    return (
        [Change("int8", layers, Plan(types=dict.fromkeys(layers, T.INT8)), 1.0)] if layers else []
    )


def _is_stale(network: Network, layer: Layer) -> bool:
    if layer.type is None or any(record.block_quantization for record in layer.stored.values()):
        return False
    for at, stored in layer.stored.items():
        if stored.quantization is None or not stored.is_quantized:
            continue
        wanted, got = layer.constants[at], constants.real_values(stored)
        if at == layer.declared.bias_input:
            tolerance = _BIAS_STEPS * stored.quantization.scales + 1e-5 * np.abs(wanted).ravel()
            if np.any(np.abs(got - wanted).ravel() > tolerance):
                return True
        elif len(shared := network.shared_inputs(layer, layer.type)) < 2 or at not in shared:
            fresh = constants.quantized_constant(layer, at, wanted, stored.type)
            errors = [np.square(v - wanted).sum() for v in (got, constants.real_values(fresh))]
            if errors[0] > _CLEARLY_WORSE * errors[1] + 1e-12 * np.square(wanted).sum():
                return True
    return False

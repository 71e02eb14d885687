"""Gives each layer its constants as the float model has them, and refuses another network."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pytflite.arrays import Array
from pytflite.commands.compare.metrics import dot
from pytflite.commands.compare.pairing.pairing import Pair
from pytflite.commands.compare.sides.side import SideTensor
from pytflite.commands.compare.sides.tflite_side import InterpretedSide
from pytflite.commands.repair.constants import real_values
from pytflite.commands.repair.network import Layer, Network
from pytflite.errors import BadValueError
from pytflite.format.options import Options
from pytflite.inputs.shapes import squeezed
from pytflite.numerics.affine import real_units
from pytflite.runtime.node import Node

_ALIKE = 0.7  # the cosine of weights before and after even the coarsest quantisation
_ACTIVATION = "fused_activation_function"

Constants = dict[int, Array]  # by position


def different_networks(reason: str) -> BadValueError:
    return BadValueError(f"the two models are not the same network: {reason}")


def adopt_originals(
    network: Network, reference: InterpretedSide, pairs: Mapping[SideTensor, Pair]
) -> None:
    """Fill in `Layer.constants`. One that the float model lacks keeps the values that it has."""
    nodes = reference.entry.subgraph.nodes
    partners = {t.index: p.reference for t, p in pairs.items() if t.subgraph == network.subgraph}
    by_operator = defaultdict(list)
    for node in nodes:
        by_operator[node.op].append(node)
    weighted, strangers = 0, 0
    network.has_all_originals = not reference.has_reduced_weights
    for layer in network.layers.values():
        own = {at: real_values(record) for at, record in layer.stored.items()}
        partner = _node_behind(partners.get(next(iter(layer.writes.values()), -1)), layer)
        found = {} if partner is None else _constants_of(nodes[partner], layer)
        if partner is not None:
            _adopt_activation(layer, nodes[partner])
        if (at := layer.weights) is not None:
            if _cosine(own[at], found.get(at)) < _ALIKE:
                # Damaged values can mislead the pairing of siblings, whose weights still tell.
                others = [_constants_of(node, layer) for node in by_operator[layer.operator.op]]
                best = max([found, *others], key=lambda c: _cosine(own[at], c.get(at)))
                is_alike = _cosine(own[at], best.get(at)) >= _ALIKE
                found, strangers = best if is_alike else found, strangers + (not is_alike)
            weighted += 1
        layer.constants = own | found
        network.has_all_originals &= len(found) == len(own)
        if any(r.block_quantization and at not in found for at, r in layer.stored.items()):
            layer.type = None
    if 2 * strangers > weighted:
        raise different_networks(
            f"the weights of {strangers} of the {weighted} quantised layers resemble none of "
            "the float model's"
        )


def _node_behind(tensor: SideTensor | None, layer: Layer) -> int | None:
    """The partner may be the last of several nodes that the layer has fused."""
    while tensor and tensor.op != layer.operator.op:
        tensor = tensor.reads[0] if len(tensor.reads) == 1 else None
    return tensor.node if tensor else None


def _constants_of(node: Node, layer: Layer) -> Constants:
    """Those that fit the layer's. A converter may exchange two operands that have no roles."""
    theirs = {
        at: tensor
        for at, tensor in enumerate(node.inputs)
        if tensor.is_constant and (tensor.dtype.kind == "f" or tensor.record.is_quantized)
    }
    if layer.declared.weights_input is None and len(theirs) == len(layer.stored) == 1:
        theirs = dict(zip(layer.stored, theirs.values(), strict=True))
    return {
        at: np.asarray(real_units(tensor.record, tensor.data), np.float32).reshape(record.shape)
        for at, record in layer.stored.items()
        if (tensor := theirs.get(at)) and np.squeeze(tensor.data).shape == squeezed(record.shape)
    }


def _adopt_activation(layer: Layer, partner: Node) -> None:
    """A converter may drop a fused RELU that the output's range implies, and ranges may change."""
    options, activation = layer.operator.options, partner.options.get(_ACTIVATION)
    if activation and options.get(_ACTIVATION) == 0:
        options = Options(options.table, **{**options, _ACTIVATION: activation})
        layer.operator = replace(layer.operator, options=options)


def _cosine(a: Array, b: Array | None) -> float:
    if b is None:
        return -1.0
    norms = math.sqrt(dot(a, a) * dot(b, b))
    return dot(a, b) / norms if norms else 0.0

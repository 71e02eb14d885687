"""Decides how each layer's operands are stored, so that the specification is kept."""

import math
from collections.abc import Mapping

from pytflite.commands.repair.forms import FLOAT, Form, Range, form_for, form_of
from pytflite.commands.repair.network import Layer, Network
from pytflite.commands.repair.plan import Plan
from pytflite.format.enums import TensorType as T

Forms = dict[int, Form]


class LayerForms:
    """Ask `of` for each layer in running order. `observed` has the values' ranges on the samples.

    A layer that only moves one value stores it as it came. One that joins several has a form of
    its own, as an output has, and each asks the layers before it to write in that form if they can.
    """

    def __init__(self, network: Network, plan: Plan, observed: Mapping[int, Range]) -> None:
        self._network, self._plan, self._observed = network, plan, observed
        self._written = {index: self.of_end(index) for index in network.inputs}
        self._asked: Forms = {}
        for index in network.outputs:
            value = network.value_of[index]
            if value == index or not network.readers[value]:
                self._asked.setdefault(value, self.of_end(index))
        for layer in reversed(network.layers.values()):
            self._ask_sources(layer)

    def of_end(self, index: int) -> Form:
        return self._plan.ends.get(index) or self._network.form(index)

    def of(self, layer: Layer) -> tuple[Forms, Forms]:
        """The forms of its inputs and of its outputs, by position."""
        reads, writes = self._decide(layer, self._plan.type_of(layer))
        self._written |= {layer.writes[at]: form for at, form in writes.items()}
        return reads, writes

    def _decide(self, layer: Layer, type_: T | None) -> tuple[Forms, Forms]:
        network, operator = self._network, layer.operator
        if type_ is None:
            reads = {at: network.form(operator.inputs[at]) for at in layer.reads}
            return reads, {at: network.form(value) for at, value in layer.writes.items()}
        if type_ is T.FLOAT32:
            return dict.fromkeys(layer.reads, FLOAT), dict.fromkeys(layer.writes, FLOAT)
        reads = {
            at: self._written[value].as_type(type_) or self._own(value, type_)
            for at, value in layer.reads.items()
        }
        if shared := network.shared_inputs(layer, type_):
            if len(shared) > 1:
                form = self._wanted(layer.writes[0], type_)
            else:
                form = reads.get(shared[0]) or self._of_table(layer, shared[0], type_)
            return reads | dict.fromkeys(shared, form), dict.fromkeys(layer.writes, form)
        fixed = network.constraints(layer, type_).fixed_parameters
        return reads, {
            at: Form(type_, affine)
            if (affine := fixed.get(len(operator.inputs) + at))
            else self._wanted(value, type_)
            for at, value in layer.writes.items()
        }

    def _ask_sources(self, layer: Layer) -> None:
        network, type_ = self._network, self._plan.type_of(layer)
        if type_ is None or not (shared := network.shared_inputs(layer, type_)):
            return
        result = layer.writes[0]
        for source in (layer.reads[at] for at in shared if at in layer.reads):
            if len(network.readers[source]) > 1 or source in network.end_values:
                continue
            sizes = {math.prod(network.tensors[value].shape) for value in (source, result)}
            # An average or a slice may have a narrower range than its source needs.
            if len(shared) > 1 or (result in self._asked and len(sizes) == 1):
                self._asked[source] = self._wanted(result, type_)

    def _wanted(self, value: int, type_: T) -> Form:
        asked = self._asked.get(value)
        return (asked and asked.as_type(type_)) or self._own(value, type_)

    def _own(self, value: int, type_: T) -> Form:
        if value in self._plan.ranges:
            return form_for(self._plan.ranges[value], type_)
        held = (self._network.form(index).as_type(type_) for index in self._network.holders[value])
        return next(filter(None, held), None) or form_for(self._observed[value], type_)

    def _of_table(self, layer: Layer, position: int, type_: T) -> Form:
        """Of a constant from which the layer picks. The samples need not reach all of it."""
        stored = form_of(layer.stored[position])
        if stored and stored.type is type_ and layer not in self._plan.requantized:
            return stored
        return form_for(Range.of(layer.constants[position]), type_, headroom=1)

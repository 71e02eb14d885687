"""A quantised subgraph as what it computes: layers, and the real values between them.

A *value* is what a layer gives or the model takes, however it is stored. It goes by the index of
the tensor that first holds it. The QUANTIZE and DEQUANTIZE nodes between layers are left out,
because building puts them wherever two neighbours then differ.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from pytflite.arrays import Array
from pytflite.commands.repair.forms import FLOAT, Form, form_of
from pytflite.format.enums import TensorType as T
from pytflite.format.records import ABSENT, Model, OperatorRecord, TensorRecord
from pytflite.format.topology import producers
from pytflite.kernels.quantization_spec import Constraints, constraints_of
from pytflite.runtime.declarations import Affine, Declarations
from pytflite.runtime.registry import declarations_of

_ANY_PARAMETERS = Affine(1.0, 0)
_Declared = type[Declarations]


@dataclass(eq=False)
class Layer:
    """Any node but a conversion. Operands go by their positions among its inputs or outputs."""

    node: int
    operator: OperatorRecord
    reads: dict[int, int]  # values
    writes: dict[int, int]
    stored: dict[int, TensorRecord]  # constants that stand for real numbers, as the file has them
    type: T | None = None  # of all its values; None if it can only stay as it is
    constants: dict[int, Array] = field(default_factory=dict)  # the float model's, for `stored`

    @property
    def declared(self) -> _Declared:
        return declarations_of(self.operator)

    @property
    def weights(self) -> int | None:
        """The position of the constant weights of a weighted sum."""
        return None if self.channel_axis is None else self.declared.weights_input

    @property
    def channel_axis(self) -> int | None:
        """The weights' axis of output channels."""
        if (position := self.declared.weights_input) not in self.stored:
            return None
        return self.declared.weights_channel_axis(self.operator, len(self.stored[position].shape))

    @property
    def is_reduced(self) -> bool:
        """Whether it could be more precise."""
        types = {self.type, *(record.type for record in self.stored.values())}
        return self.type is not None and types != {T.FLOAT32}

    def alone(
        self, records: Mapping[int, TensorRecord]
    ) -> tuple[OperatorRecord, list[TensorRecord]]:
        """Its operator over tensors of its own: the inputs by position, and then the outputs."""
        inputs, outputs = self.operator.inputs, self.operator.outputs
        operator = replace(
            self.operator,
            inputs=tuple(ABSENT if index == ABSENT else at for at, index in enumerate(inputs)),
            outputs=tuple(range(len(inputs), len(inputs) + len(outputs))),
        )
        unused = TensorRecord("", T.FLOAT32, ())
        return operator, [records.get(index, unused) for index in (*inputs, *outputs)]


class Network:
    """The layers of one subgraph, in running order. `originals` fills in their constants."""

    def __init__(self, model: Model, subgraph: int) -> None:
        self.model, self.subgraph = model, subgraph
        self.graph = graph = model.subgraphs[subgraph]
        self.tensors = graph.tensors
        signed = [i for s in model.signatures if s.subgraph == subgraph for i in s.outputs.values()]
        self._results = dict.fromkeys([*graph.outputs, *signed])
        held = (*graph.inputs, *producers(graph.operators))
        self.value_of = {i: i for i in held if form_of(self.tensors[i])}  # by tensor
        self.holders: dict[int, list[int]] = defaultdict(list)  # each value's tensors
        self.constant_conversions: dict[int, OperatorRecord] = {}  # by the tensor that they write
        self.layers: dict[int, Layer] = {}
        for node, operator in enumerate(graph.operators):
            if not self._absorb_conversion(operator):
                self.layers[node] = self._layer(node, operator)
        for index, value in self.value_of.items():
            self.holders[value].append(index)
        self.inputs = [index for index in graph.inputs if index in self.value_of]
        self.outputs = [index for index in self._results if index in self.value_of]
        self.end_values = {self.value_of[index] for index in (*self.inputs, *self.outputs)}
        self.writer = {v: layer for layer in self.layers.values() for v in layer.writes.values()}
        self.readers: dict[int, list[Layer]] = defaultdict(list)
        for layer in self.layers.values():
            for value in dict.fromkeys(layer.reads.values()):
                self.readers[value].append(layer)
        self.has_all_originals = True  # so that in float it should equal the float model
        self._constraints: dict[tuple[Layer, T], Constraints] = {}

    def form(self, index: int) -> Form:
        """How the file stores a tensor that holds a value."""
        form = form_of(self.tensors[index])
        assert form is not None
        return form

    def constraints(self, layer: Layer, type_: T) -> Constraints:
        """What the specification asks of the layer in this type, by `Layer.alone`'s indices."""
        if (layer, type_) not in self._constraints:
            operator = layer.operator
            records = {i: self.tensors[i] for i in (*operator.inputs, *operator.outputs)}
            real = [operator.inputs[at] for at in (*layer.reads, *layer.stored)]
            form = Form(type_, None if type_ is T.FLOAT32 else _ANY_PARAMETERS)
            records |= {i: form.given_to(records[i]) for i in (*real, *layer.writes.values())}
            self._constraints[layer, type_] = constraints_of(*layer.alone(records))
        return self._constraints[layer, type_]

    def shared_inputs(self, layer: Layer, type_: T | None) -> list[int]:
        """The positions of the inputs that must be stored as the layer's outputs are."""
        pairs = () if type_ is None else self.constraints(layer, type_).same_parameters
        return list(dict.fromkeys(position for position, _ in pairs))

    def _absorb_conversion(self, operator: OperatorRecord) -> bool:
        if not declarations_of(operator).only_converts:
            return False
        source, result = operator.inputs[0], operator.outputs[0]
        if self._constant(source) and result not in self._results:
            self.constant_conversions[result] = operator
            self.value_of.pop(result, None)
            return True
        if source not in self.value_of or result not in self.value_of:
            return False
        value = self.value_of[source]
        if result in self._results and self.form(result) == FLOAT:
            # No node copies floats, so one value cannot be two float ends.
            ends = (*self.graph.inputs, *self._results)
            if any(self.value_of.get(end) == value and self.form(end) == FLOAT for end in ends):
                return False
        self.value_of[result] = value
        return True

    def _constant(self, index: int) -> TensorRecord | None:
        while index in self.constant_conversions:
            index = self.constant_conversions[index].inputs[0]
        record = self.tensors[index]
        return record if index != ABSENT and record.data and not record.is_variable else None

    def _layer(self, node: int, operator: OperatorRecord) -> Layer:
        inputs, bias = dict(enumerate(operator.inputs)), declarations_of(operator).bias_input
        layer = Layer(
            node,
            operator,
            reads={at: self.value_of[i] for at, i in inputs.items() if i in self.value_of},
            writes={at: i for at, i in enumerate(operator.outputs) if i in self.value_of},
            stored={
                at: record
                for at, index in inputs.items()
                if (record := self._constant(index)) and _is_real(record, at == bias)
            },
        )
        held = [*(inputs[at] for at in layer.reads), *layer.writes.values()]
        types = {self.tensors[index].type for index in held}
        if len(types) == 1 and self._can_change(layer, *types):
            layer.type = types.pop()
        return layer

    def _can_change(self, layer: Layer, type_: T) -> bool:
        operator, declared = layer.operator, layer.declared
        if declared is Declarations or declared.has_effects or declared.only_converts:
            return False
        if T.FLOAT32 not in (declared.types or [T.FLOAT32]):
            return False
        if operator.options.get("weights_format"):
            return False
        if type_ is T.FLOAT32:
            return True
        known = {*layer.reads, *layer.stored}
        others = [i for at, i in enumerate(operator.inputs) if at not in known and i != ABSENT]
        others += [index for index in operator.outputs if index not in layer.writes.values()]
        has_hidden_scales = operator.intermediates or any(
            self.tensors[index].is_quantized and not self.tensors[index].data for index in others
        )
        # Weights that are computed would need a symmetric form, and a bias one of its own.
        computed = {declared.bias_input}
        computed |= set() if declared.reads_weight_zero_point else {declared.weights_input}
        return not (has_hidden_scales or declared.state_inputs or computed & layer.reads.keys())


def _is_real(constant: TensorRecord, is_bias: bool) -> bool:
    if constant.type.dtype.kind == "f" or constant.block_quantization:
        return True
    return constant.is_quantized and (is_bias or constant.type.dtype.itemsize <= 2)

"""Makes the model that a plan describes, as edits of the quantised one."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

from pytflite.commands.repair.forms import FLOAT, Form, Range, form_of
from pytflite.commands.repair.layer_constants import changed_constants
from pytflite.commands.repair.layer_forms import LayerForms
from pytflite.commands.repair.network import Layer, Network
from pytflite.commands.repair.plan import Plan
from pytflite.format import edit
from pytflite.format.enums import TensorType as T
from pytflite.format.options import Options
from pytflite.format.records import ABSENT, Model, OperatorRecord, TensorRecord

# Options that were set for a layer's old type. With these values it follows its tensors.
_TYPE_OPTIONS = {"quantized_bias_type": 0, "pot_scale_int16": False}


@dataclass(frozen=True)
class Built:
    model: Model
    nodes: dict[Layer, int]
    layers: list[Layer | None]  # for each node: its layer, or the one that a conversion serves


def build(network: Network, plan: Plan, observed: Mapping[int, Range]) -> Built:
    """`observed` has the values' ranges on the samples, for those that get a new type."""
    return _Builder(network, plan, LayerForms(network, plan, observed)).build()


class _Builder:
    """Writes the layers in order, each after the conversions that it needs.

    A tensor keeps its index and its name if it can, so that the models are easy to compare.
    """

    def __init__(self, network: Network, plan: Plan, forms: LayerForms) -> None:
        self.network, self.plan, self.forms = network, plan, forms
        self.tensors = list(network.tensors)
        self.operators: list[OperatorRecord] = []
        self.served: list[Layer | None] = []
        self.ends = {index: forms.of_end(index) for index in (*network.inputs, *network.outputs)}
        for index, form in self.ends.items():
            self.tensors[index] = form.given_to(self.tensors[index])
        # The tensors that hold each value so far, starting with the one that its layer writes.
        self.held: dict[int, dict[Form, int]] = defaultdict(dict)
        self.held |= {index: {self.ends[index]: index} for index in network.inputs}
        self.written = set(network.inputs)
        graph = network.graph
        self.uses = Counter([*graph.outputs, *(i for o in graph.operators for i in o.inputs)])
        self.buffers: dict[memoryview, memoryview] = {}

    def build(self) -> Built:
        network, nodes = self.network, {}
        for layer in network.layers.values():
            self._add(self._operator(layer), layer)
            nodes[layer] = len(self.operators) - 1
        for index in network.outputs:
            value = network.value_of[index]
            if index not in self.written:
                self._convert(value, index, network.writer.get(value))
        return Built(self._model(), nodes, self.served)

    def _model(self) -> Model:
        model, at, old = self.network.model, self.network.subgraph, self.network.graph
        model = edit.replace_tensors(model, at, dict(enumerate(self.tensors[: len(old.tensors)])))
        if added := self.tensors[len(old.tensors) :]:
            model, _ = edit.insert_tensors(model, at, added)
        if tuple(self.operators) != old.operators:
            emptied = dict.fromkeys(range(len(old.operators)), ())
            model = edit.replace_operators(model, at, {**emptied, 0: self.operators})
        return edit.prune(edit.update_versions(model, at))

    def _add(self, operator: OperatorRecord, layer: Layer | None) -> None:
        self.operators.append(operator)
        self.served.append(layer)
        self.written.update(operator.outputs)

    def _operator(self, layer: Layer) -> OperatorRecord:
        operator, (reads, writes) = layer.operator, self.forms.of(layer)
        inputs, outputs = dict(enumerate(operator.inputs)), list(operator.outputs)
        changed = changed_constants(self.network, self.plan, layer, reads)
        for at, index in inputs.items():
            if at in layer.reads:
                inputs[at] = self._read(layer.reads[at], reads[at], layer)
            elif at not in changed:
                self._keep_constant(index, layer)
        for at, record in changed.items():
            inputs[at] = self._replace_constant(inputs.get(at, ABSENT), record, layer)
        for at, value in layer.writes.items():
            outputs[at] = self.held[value][writes[at]] = self._tensor_for(value, writes[at])
        options = operator.options
        if self.plan.type_of(layer) is not layer.type:
            values = {name: _TYPE_OPTIONS.get(name, value) for name, value in options.items()}
            options = Options(options.table, **values)
        return replace(
            operator, inputs=tuple(inputs.values()), outputs=tuple(outputs), options=options
        )

    def _read(self, value: int, form: Form, layer: Layer | None) -> int:
        if form not in self.held[value]:
            self._convert(value, self._tensor_for(value, form), layer)
        return self.held[value][form]

    def _convert(self, value: int, target: int, layer: Layer | None) -> None:
        (source, index), form = next(iter(self.held[value].items())), form_of(self.tensors[target])
        assert form is not None
        self.written.add(target)
        # Every runtime converts between int8 and the other types, but not all between those.
        is_direct = T.INT8 in (source.type, form.type) or self._were_converted(index, target)
        if not is_direct and {source.type, form.type} > {T.UINT8}:
            through = source.as_type(T.INT8) or form.as_type(T.INT8)
            assert through is not None
            index = self._read(value, through, layer)
        op = "DEQUANTIZE" if form == FLOAT else "QUANTIZE"
        self._add(OperatorRecord(op, (index,), (target,)), layer)
        self.held[value].setdefault(form, target)

    def _were_converted(self, *indices: int) -> bool:
        """Whether the file itself has both tensors, in these types."""
        old = self.network.tensors
        return all(i < len(old) and old[i].type is self.tensors[i].type for i in indices)

    def _tensor_for(self, value: int, form: Form) -> int:
        free = [index for index in self.network.holders[value] if index not in self.written]
        for index in free:
            if self.ends.get(index) == form:
                return index
        for index in free:
            if index not in self.ends and (index == value or self.tensors[index].type is form.type):
                self.tensors[index] = form.given_to(self.tensors[index])
                return index
        like = self.network.tensors[value]
        return self._append(replace(form.given_to(like), name=f"{like.name}_{form.type}"))

    def _append(self, record: TensorRecord) -> int:
        self.tensors.append(record)
        return len(self.tensors) - 1

    def _keep_constant(self, index: int, layer: Layer) -> None:
        conversion = self.network.constant_conversions.get(index)
        if conversion and index not in self.written:
            self._keep_constant(conversion.inputs[0], layer)
            self._add(conversion, layer)

    def _replace_constant(self, index: int, record: TensorRecord, layer: Layer) -> int:
        assert record.data is not None
        record = replace(record, data=self.buffers.setdefault(record.data, record.data))
        is_converted = index in self.network.constant_conversions
        if is_converted and record.is_quantized and self.tensors[index].type is T.FLOAT32:
            source, result = self._append(record), self._append(self.tensors[index])
            self._add(OperatorRecord("DEQUANTIZE", (source,), (result,)), layer)
            return result
        if index == ABSENT or is_converted or self.uses[index] > 1:
            return self._append(record)
        self.tensors[index] = record
        return index

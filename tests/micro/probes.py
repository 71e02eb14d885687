"""One-node models, made from the kernels' cases, that ask the Micro wheel what it really runs."""

import os
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from tempfile import TemporaryFile

import numpy as np

import pytflite
from pytflite.format.enums import BUILTIN_CODES
from pytflite.format.enums import TensorType as T
from pytflite.format.packing import pack, unpack
from pytflite.format.records import Model, OperatorRecord, Quantization, SubgraphRecord
from pytflite.format.writer import write_model
from pytflite.kernels.base.tensor_types import QUANTIZED
from pytflite.runtime.registry import REGISTRY, declarations_of
from tests.kernels.cases import collect
from tests.support.build import const, given, out, rand
from tests.support.cases import assert_same, case
from tests.support.forks import in_forks
from tests.support.wheels import drive

TYPES = (*QUANTIZED, T.FLOAT32, T.FLOAT16, T.FLOAT64, T.INT32, T.INT64, T.UINT32, T.BOOL)

X, Y = rand("float32", (2, 4), low=0), out("float32")
CASTS = ("float32", "int8", "uint8", "int16", "int32", "uint32", "int64", "bool")
# Where the kernels' cases have no plain use of an operator, or too few of its types.
PLAIN_CASES = [
    case("BROADCAST_ARGS", [given("int32", [2, 1]), given("int32", [3])], out("int32")),
    case("BROADCAST_TO", [X, const([3, 2, 4])], Y),
    case("EMBEDDING_LOOKUP", [given("int32", [1, 0]), const(X)], Y),
    case("EXPAND_DIMS", [X, const([1])], Y),
    case("FILL", [const([2, 3]), given("float32", 1.0)], Y),
    case("GATHER", [X, const([1, 0], "int64")], Y, wheels=()),
    case("SLICE", [X, const([0, 1]), const([2, 2])], Y),
    case("SPLIT", [const(1), X], [Y, Y], num_splits=2),
    case("ZEROS_LIKE", [X], Y),
    *(
        case("CAST", [given(a, [0, 1, 1], scale=None)], out(b, scale=None), wheels=())
        for a in CASTS
        for b in CASTS
    ),
]


@dataclass
class Probe:
    model: Model
    feed: list
    is_plain: bool = False  # Micro is meant to run it, so others may be made from it

    @property
    def graph(self):
        return self.model.subgraphs[0]

    @property
    def operator(self):
        return self.graph.operators[0]

    @property
    def type(self):
        position = declarations_of(self.operator).data_input
        return self.graph.tensors[self.operator.inputs[position]].type

    @property
    def signature(self):
        """The types of its inputs and its first output."""
        indices = [i for i in self.operator.inputs if i >= 0]
        inputs = dict.fromkeys(self.graph.tensors[i].type for i in indices)
        return *inputs, self.graph.tensors[self.operator.outputs[0]].type

    @cached_property
    def question(self):
        """The file with its shapes filled in, a feed, and our answer. None if we refuse it."""
        try:
            interpreter = pytflite.Interpreter(
                model_content=write_model(self.model), numerics="micro", backend="numpy"
            )
            answer = drive(interpreter, [self.feed])
        except pytflite.Error:
            return None
        tensors = tuple(
            replace(record, shape=tuple(details["shape"].tolist()))
            for record, details in zip(
                self.graph.tensors, interpreter.get_tensor_details(), strict=True
            )
        )
        return write_model(self._with(tensors=tensors)), self.feed, answer

    def retyped(self, new):
        tensors, feed = list(self.graph.tensors), list(self.feed)
        for index, record in enumerate(self.graph.tensors):
            if record.type is self.type:
                data = record.data and pack(_cast(unpack(record, record.data), new), new)
                unit = Quantization(np.float32([0.5]), np.int64([0])) if new in QUANTIZED else None
                tensors[index] = replace(record, type=new, data=data, quantization=unit)
                if index in self.graph.inputs:
                    position = self.graph.inputs.index(index)
                    feed[position] = _cast(feed[position], new)
        return Probe(self._with(tensors=tuple(tensors)), feed)

    def with_run_time_input(self, position):
        index, tensors = self.operator.inputs[position], list(self.graph.tensors)
        values = np.array(unpack(tensors[index], tensors[index].data))
        tensors[index] = replace(tensors[index], data=None)
        model = self._with(tensors=tuple(tensors), inputs=(*self.graph.inputs, index))
        return Probe(model, [*self.feed, values])

    def _with(self, **fields):
        return replace(self.model, subgraphs=(replace(self.graph, **fields),))


def _cast(values, type_):
    return np.asarray(np.abs(np.nan_to_num(values)).clip(0, 100)).astype(type_.dtype)


@cache
def probes_by_op():
    found = {}
    for example in (*PLAIN_CASES, *collect("CASES").values()):
        model, feeds = example.built
        [first, *others] = model.subgraphs[0].operators or [None]
        if first and first.inputs and first.outputs and not others and len(model.subgraphs) == 1:
            probe = Probe(model, feeds[0], is_plain="micro" in example.wheels)
            found.setdefault(first.op, []).append(probe)
    return {op: sorted(probes, key=lambda p: not p.is_plain) for op, probes in found.items()}


def type_probes(op):
    """For each combination of types, a few probes. Types without a case get one made for them."""
    probes = list(probes_by_op().get(op, ()))
    covered = {probe.type for probe in probes if probe.is_plain}
    templates = [probe for probe in probes if probe.type in (T.FLOAT32, T.INT8)]
    for template in templates[:1]:
        probes += [template.retyped(new) for new in TYPES if new not in covered]
    groups = {}
    for probe in probes:
        group = groups.setdefault(probe.signature, [])
        if len(group) < 4 and not any(known.is_plain for known in group) and probe.question:
            group.append(probe)
    return {signature: group for signature, group in groups.items() if group}


def run_time_probes(op):
    """For each input that decides a shape, a probe that Micro runs until that is not constant."""
    found = {}
    for position in REGISTRY[op].kernel.shape_inputs:
        for probe in probes_by_op().get(op, ()):
            inputs = probe.operator.inputs
            is_held = [i >= 0 and bool(probe.graph.tensors[i].data) for i in inputs]
            deciding = [p for p in REGISTRY[op].kernel.shape_inputs if p < len(inputs)]
            if probe.is_plain and position in deciding and all(is_held[p] for p in deciding):
                found.setdefault(position, probe.with_run_time_input(position))
    return found


def micro_answers(questions):
    """Whether the wheel runs each, and gives our answer."""
    return _in_forks(_is_right, questions)


def micro_registers(ops):
    """Whether the wheel has a kernel for each. It says so before it looks at a node's tensors."""
    return [not is_lacking for is_lacking in _in_forks(_is_lacking, [(op,) for op in ops])]


def _is_right(runtime, content, feed, answer):
    try:
        interpreter = runtime.Interpreter.from_bytes(content, arena_size=1 << 20)
        for position, value in enumerate(feed):
            interpreter.set_input(value, position)
        interpreter.invoke()
        outputs = [np.array(interpreter.get_output(i)) for i in range(len(answer[0]))]
        assert_same([outputs], answer)
    except (RuntimeError, ValueError, AssertionError):
        return False
    return True


def _is_lacking(runtime, op):
    """A second node that it is sure to lack stops the wheel before it prepares the first."""
    nodes = [OperatorRecord(o, (), (), is_custom=o not in BUILTIN_CODES) for o in (op, "LSTM")]
    content = write_model(Model((SubgraphRecord((), tuple(nodes), (), ()),)))
    with TemporaryFile() as log:
        os.dup2(log.fileno(), 2)
        try:
            runtime.Interpreter.from_bytes(content, arena_size=1 << 16)
        except RuntimeError:
            log.seek(0)
            return f"from op code {op if op in BUILTIN_CODES else 'CUSTOM'}".encode() in log.read()
    raise AssertionError("the wheel took an LSTM")


def _in_forks(ask, questions):
    from tflite_micro import runtime

    return in_forks(partial(ask, runtime), questions)

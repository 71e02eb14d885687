"""Resource variables: values that last across invokes, and that nodes reach through a handle."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from pytflite.arrays import Array
from pytflite.errors import OperatorError
from pytflite.format.enums import TensorType as T
from pytflite.format.records import ABSENT, Model, OperatorRecord, SubgraphRecord, TensorRecord
from pytflite.kernels.base.checks import require, require_type
from pytflite.numerics.profile import Profile
from pytflite.runtime.budget import Budget
from pytflite.runtime.context import Shared
from pytflite.runtime.node import Kernel, Node
from pytflite.runtime.registry import register
from pytflite.runtime.tensor import Tensor

Name = tuple[bytes, bytes]


@dataclass
class _Uses:
    """What the file says about one variable, in all of its subgraphs."""

    assigned: list[TensorRecord] = field(default_factory=list)
    read: list[TensorRecord] = field(default_factory=list)
    escapes: bool = False  # its handle is passed on, so there may be uses that are not listed


class Variable:
    """If `is_fixed`, then `data` is one array for good, and is only ever written in place."""

    data: Array

    def __init__(self, label: str, uses: _Uses, budget: Budget) -> None:
        self.label = label
        self.budget = budget
        self.type: T | None = None  # until it has a value
        self.is_ever_assigned = bool(uses.assigned)  # as far as the file and the runs so far show
        records = uses.assigned + uses.read
        agree = len({(record.type, record.shape) for record in records}) == 1
        is_declared = bool(uses.read) and all(map(_has_known_shape, uses.read))
        self.is_fixed = agree and is_declared and not uses.escapes
        if agree:
            self._take_form(Tensor(ABSENT, records[0]))
            self.clear()

    def assign(self, value: Tensor) -> None:
        if self.type is not value.type or self.data.shape != value.shape:
            self._take_form(value)
        self.data[...] = value.data
        self.is_ever_assigned = True

    def clear(self) -> None:
        if self.type is not None:
            self.data[...] = self._zero

    def _take_form(self, tensor: Tensor) -> None:
        self.data = self.budget.zeros(tensor.shape, tensor.dtype, f"variable {self.label}")
        self.type = tensor.type
        zero_point = tensor.zero_point if tensor.type in (T.INT8, T.UINT8) else 0
        self._zero = b"" if tensor.type is T.STRING else np.array(zero_point).astype(tensor.dtype)


class Variables(Shared):
    """A handle's value is its variable's number."""

    def __init__(self, model: Model, budget: Budget) -> None:
        uses: defaultdict[Name, _Uses] = defaultdict(_Uses)
        for subgraph in model.subgraphs:
            _collect_uses(subgraph, uses)
        self._budget = budget
        self._numbers = {name: number for number, name in enumerate(uses)}
        self._variables = {
            number: Variable(repr(name[1].decode(errors="replace")), uses[name], budget)
            for name, number in self._numbers.items()
        }

    def number(self, name: Name) -> int:
        """A name is new only to `check`, which prepares a faulty model's nodes on their own."""
        return self._numbers.setdefault(name, len(self._numbers))

    def __getitem__(self, number: int) -> Variable:
        if number not in self._variables:  # old converters wrote numbers in the place of handles
            self._variables[number] = Variable(str(number), _Uses(), self._budget)
        return self._variables[number]

    def reset(self, profile: Profile) -> None:
        if profile.reset_clears_resources:
            self.restart()

    def restart(self) -> None:
        for variable in self._variables.values():
            variable.clear()


def _name(handle: OperatorRecord) -> Name:
    return handle.options.get("container") or b"", handle.options.get("shared_name") or b""


def _has_known_shape(record: TensorRecord) -> bool:
    """A tensor of unknown rank is stored with a scalar's shape."""
    return (bool(record.shape) or record.has_rank) and -1 not in (record.shape_signature or ())


def _collect_uses(subgraph: SubgraphRecord, uses: defaultdict[Name, _Uses]) -> None:
    handles: dict[int, _Uses] = {}
    for operator in subgraph.operators:
        passed_on = operator.inputs
        match operator.op, operator.inputs, operator.outputs:
            case "VAR_HANDLE", (), (handle,):
                handles[handle] = uses[_name(operator)]
            case "READ_VARIABLE", (handle,), (value,) if handle in handles:
                handles[handle].read.append(subgraph.tensors[value])
                passed_on = ()
            case "ASSIGN_VARIABLE", (handle, value), () if handle in handles:
                handles[handle].assigned.append(subgraph.tensors[value])
                passed_on = (value,)
        for index in handles.keys() & passed_on:
            handles[index].escapes = True
    for index in handles.keys() & subgraph.outputs:
        handles[index].escapes = True


@register("VAR_HANDLE")
class VarHandle(Kernel):
    inputs = 0
    options = "VarHandleOptions"

    def prepare(self, node: Node) -> None:
        _require_handle(node.outputs[0])

    def eval(self, node: Node) -> None:
        node.outputs[0].data[...] = node.context.shared(Variables).number(_name(node.record))


def _require_handle(tensor: Tensor) -> None:
    require_type(tensor, "the handle", T.RESOURCE, T.INT32)
    require(tensor.size == 1, f"the handle must be one value, not {list(tensor.shape)}")


class _Access(Kernel):
    """The node is static only if its handle is constant and its variable is fixed."""

    shape_inputs = (0,)
    has_effects = True

    def prepare(self, node: Node) -> None:
        _require_handle(node.inputs[0])
        self.variable = node.context.shared(Variables)[node.inputs[0].data.item()]
        self.dynamic_outputs = not self.variable.is_fixed


@register("READ_VARIABLE")
class ReadVariable(_Access):
    def prepare(self, node: Node) -> None:
        super().prepare(node)
        # A read with no value fails only when it runs: it may be on a branch that is never taken.
        self.dynamic_outputs |= not self._has_value(node)
        if not self.dynamic_outputs:
            self._size_output(node.outputs[0])

    def _has_value(self, node: Node) -> bool:
        return self.variable.is_ever_assigned or node.profile.unassigned_variables_are_zero

    def eval(self, node: Node) -> None:
        variable, (output,) = self.variable, node.outputs
        if self.dynamic_outputs:
            if not self._has_value(node):
                raise OperatorError(
                    f"the variable {variable.label} is read before it is assigned: "
                    "nothing in the model has given it a value"
                )
            if variable.type is not output.type or variable.data.shape != output.shape:
                self._size_output(output)
        output.data[...] = variable.data

    def _size_output(self, output: Tensor) -> None:
        label, type_ = self.variable.label, self.variable.type
        require(type_ is not None, f"the variable {label} is read before it is assigned")
        require(type_ is output.type, f"the variable {label} holds {type_}, not {output.type}")
        output.resize(self.variable.data.shape)


@register("ASSIGN_VARIABLE")
class AssignVariable(_Access):
    inputs = 2
    outputs = 0

    def prepare(self, node: Node) -> None:
        super().prepare(node)
        variable, value = self.variable, node.inputs[1]
        if variable.is_fixed and (variable.type, variable.data.shape) != (value.type, value.shape):
            raise OperatorError(
                f"the model declares the variable {variable.label} as {variable.type}"
                f"{list(variable.data.shape)}, so it cannot take {value.type}{list(value.shape)}"
            )

    def eval(self, node: Node) -> None:
        self.variable.assign(node.inputs[1])

"""Calling a model through one of its named entry points."""

from typing import Protocol

from numpy import ndarray
from numpy.typing import ArrayLike

from pytflite.arrays import Array
from pytflite.errors import BadValueError
from pytflite.format.entry_points import find_signature
from pytflite.interpreter.caches import Lender
from pytflite.interpreter.details import Details, tensor_details
from pytflite.runtime.entry import Entry
from pytflite.runtime.graph import Graph
from pytflite.runtime.tensor import Tensor
from pytflite.runtime.values import copy


class _Interpreter(Protocol):
    _graph: Graph

    @property
    def experimental_compress_quantization_zero_points(self) -> bool: ...


class SignatureRunner:
    def __init__(
        self, interpreter: _Interpreter | None = None, signature_key: str | None = None
    ) -> None:
        if interpreter is None or signature_key is None:
            raise BadValueError("a SignatureRunner needs an interpreter and a signature key")
        signature = find_signature(interpreter._graph.model, signature_key)
        self._entry = Entry(interpreter._graph, signature_key)
        self._subgraph = self._entry.subgraph
        self._compress_zero_points = interpreter.experimental_compress_quantization_zero_points
        self._inputs, self._outputs = (
            {name: self._subgraph.tensors[index] for name, index in sorted(side.items())}
            for side in (signature.inputs, signature.outputs)
        )
        self._lender = Lender(list(dict.fromkeys(self._outputs.values())))
        self._has_caches = any(tensor.is_movable for tensor in self._outputs.values())

    def __call__(self, /, **kwargs: ArrayLike) -> dict[str, Array]:
        """Run on inputs given by name, resizing and allocating as needed."""
        if kwargs.keys() != self._inputs.keys():
            raise BadValueError(
                f"the signature takes the inputs {list(self._inputs)}, not {list(kwargs)}"
            )
        with self._subgraph.guard:
            if self._has_caches or not self._set_as_they_are(kwargs):
                values = {self._inputs[name]: value for name, value in kwargs.items()}
                if self._has_caches:
                    return self._call_with_caches(values)
                self._entry.feed_tensors(values)
            self._subgraph.invoke()
            return {name: copy(tensor.data) for name, tensor in self._outputs.items()}

    def _set_as_they_are(self, given: dict[str, ArrayLike]) -> bool:
        """The usual call, whose arrays need no conversion and no resize. It sets all or none."""
        if not self._subgraph.is_ready:
            return False
        for name, value in given.items():
            tensor = self._inputs[name]
            if type(value) is not ndarray or value.dtype is not tensor.dtype:
                return False
            if value.shape != tensor.shape or tensor.is_constant or value.dtype.hasobject:
                return False
        for name, value in given.items():
            self._inputs[name].data[...] = value
        return True

    def _call_with_caches(self, values: dict[Tensor, ArrayLike]) -> dict[str, Array]:
        lent = self._lender.choose_inputs(values)
        self._entry.feed_tensors({t: value for t, value in values.items() if t not in lent})
        with self._lender.lending(lent) as results:
            self._subgraph.invoke()
        return {
            name: results.pop(tensor) if tensor in results else copy(tensor.data)
            for name, tensor in self._outputs.items()
        }

    def get_input_details(self) -> dict[str, Details]:
        return self._details(self._inputs)

    def get_output_details(self) -> dict[str, Details]:
        return self._details(self._outputs)

    def _details(self, tensors: dict[str, Tensor]) -> dict[str, Details]:
        return {
            name: tensor_details(self._subgraph, tensor, self._compress_zero_points)
            for name, tensor in tensors.items()
        }

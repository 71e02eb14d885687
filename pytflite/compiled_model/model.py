"""LiteRT's CompiledModel, as a shell over an `Entry` for each signature."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self, TypeVar

from pytflite.compiled_model.options import Environment, HardwareAccelerator, Options, profile_for
from pytflite.compiled_model.signature import Signature, byte_size, signatures_of
from pytflite.compiled_model.tensor_buffer import TensorBuffer
from pytflite.errors import BadStateError, BadTypeError, BadValueError, ModelError
from pytflite.files import FilePath
from pytflite.format.reader import load_model
from pytflite.interpreter.custom import CustomOps
from pytflite.interpreter.details import Details
from pytflite.interpreter.options import run_options
from pytflite.interpreter.resizing import resize
from pytflite.limits import Limits
from pytflite.runtime.graph import Graph
from pytflite.runtime.tensor import Tensor

T = TypeVar("T")

_HOST_MEMORY = 1  # of LiteRT's types of buffer


class LoadError(ModelError, RuntimeError):
    """This API raises RuntimeError for a bad file."""


class UnknownNameError(BadValueError, BadStateError):
    """LiteRT raises ValueError for some wrong names and positions, and RuntimeError for others."""


class CompiledModel:
    """Runs a model on tensor buffers, and gives XNNPACK's integers as LiteRT's class does.

    Make one with `from_file` or `from_buffer`. They also take `Interpreter`'s keywords
    `numerics`, `backend`, `custom_ops` and `limits`.
    """

    def __init__(
        self,
        model: FilePath | bytes,
        hardware_accel: HardwareAccelerator | None = None,
        environment: Environment | None = None,
        options: Options | None = None,
        *,
        numerics: str | None = None,
        backend: str = "auto",
        custom_ops: CustomOps | None = None,
        limits: Limits | None = None,
    ) -> None:
        if hardware_accel is not None:
            if options is not None:
                raise BadValueError("give either options or hardware_accel")
            options = Options(hardware_accel)
        options = options or Options()
        profile, threads = profile_for(options), max(options.cpu_options.num_threads, 1)
        running = run_options(numerics, backend, threads, custom_ops=custom_ops, limits=limits)
        try:
            graph = Graph(
                load_model(model), running if numerics else replace(running, profile=profile)
            )
            graph.require_runnable()
            self._open: list[Signature] | None = signatures_of(graph)
        except ModelError as error:
            raise LoadError(*error.args) from error
        self.environment = environment or Environment.create()

    @classmethod
    def from_file(cls, model_path: FilePath, *arguments: Any, **keywords: Any) -> Self:
        return cls(model_path, *arguments, **keywords)

    @classmethod
    def from_buffer(cls, model_data: bytes, *arguments: Any, **keywords: Any) -> Self:
        if not isinstance(model_data, bytes):
            raise BadTypeError(f"model_data takes bytes, not {type(model_data).__name__}")
        return cls(model_data, *arguments, **keywords)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Free the model's memory. Its buffers stay usable."""
        self._open = None

    # Describing.

    def get_num_signatures(self) -> int:
        return len(self._signatures)

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {s.key: {"inputs": [*s.inputs], "outputs": [*s.outputs]} for s in self._signatures}

    def get_signature_by_index(self, index: int) -> Details:
        signature = self._numbered(index)
        return {
            "key": signature.key,
            "inputs": [*signature.inputs],
            "outputs": [*signature.outputs],
        }

    def get_signature_index(self, key: str) -> int:
        """-1 if there is no such signature. An empty key stands for the first."""
        return next((i for i, s in enumerate(self._signatures) if key in (s.key, "")), -1)

    def get_input_tensor_details(self, signature_key: str) -> dict[str, Details]:
        return _details(self._keyed(signature_key).inputs)

    def get_output_tensor_details(self, signature_key: str) -> dict[str, Details]:
        return _details(self._keyed(signature_key).sized_outputs())

    def get_input_buffer_requirements(self, input_index: int, signature_index: int = 0) -> Details:
        inputs = self._numbered(signature_index).inputs
        return _requirements(_at("input", [*inputs.values()], input_index))

    def get_output_buffer_requirements(
        self, output_index: int, signature_index: int = 0
    ) -> Details:
        outputs = self._numbered(signature_index).sized_outputs()
        return _requirements(_at("output", [*outputs.values()], output_index))

    def is_fully_accelerated(self) -> bool:
        """Whether XNNPACK would take every node."""
        entries = [signature.entry for signature in self._signatures]
        delegate = entries[0].graph.options.profile.delegate
        return delegate is not None and not any(
            any(delegate.reasons_to_leave(entry.subgraph.record)) for entry in entries
        )

    # Making buffers.

    def create_input_buffers(self, signature_index: int) -> list[TensorBuffer]:
        signature = self._numbered(signature_index)
        return [signature.buffer_for(tensor) for tensor in signature.inputs.values()]

    def create_output_buffers(self, signature_index: int) -> list[TensorBuffer]:
        signature = self._numbered(signature_index)
        return [signature.buffer_for(tensor) for tensor in signature.sized_outputs().values()]

    def create_input_buffer_by_name(self, signature_key: str, input_name: str) -> TensorBuffer:
        signature = self._keyed(signature_key)
        return signature.buffer_for(_named("input", signature.inputs, input_name))

    def create_output_buffer_by_name(self, signature_key: str, output_name: str) -> TensorBuffer:
        signature = self._keyed(signature_key)
        return signature.buffer_for(_named("output", signature.sized_outputs(), output_name))

    # Resizing and running.

    def resize_input_tensor(
        self, input_index: int, dims: Sequence[int], signature_index: int = 0, strict: bool = True
    ) -> None:
        signature = self._numbered(signature_index)
        tensor = _at("input", [*signature.inputs.values()], input_index)
        resize(signature.entry.subgraph, tensor, list(dims), strict)

    def resize_input_tensor_by_name(
        self, signature_key: str, input_name: str, dims: Sequence[int], strict: bool = True
    ) -> None:
        signature = self._keyed(signature_key)
        tensor = _named("input", signature.inputs, input_name)
        resize(signature.entry.subgraph, tensor, list(dims), strict)

    def run_by_index(
        self,
        signature_index: int,
        input_buffers: Sequence[TensorBuffer],
        output_buffers: Sequence[TensorBuffer],
    ) -> None:
        signature = self._numbered(signature_index)
        inputs = _by_name("inputs", signature.inputs, input_buffers)
        signature.run(inputs, _by_name("outputs", signature.outputs, output_buffers))

    def run_by_name(
        self,
        signature_key: str,
        input_map: Mapping[str, TensorBuffer],
        output_map: Mapping[str, TensorBuffer],
    ) -> None:
        """An input that is left out keeps its last values. Every output needs a buffer."""
        signature = self._keyed(signature_key)
        if signature.inputs.keys() - input_map.keys():
            for name in input_map:  # a stray name is then probably a misspelt one
                _named("input", signature.inputs, name)
        if missing := [name for name in signature.outputs if name not in output_map]:
            raise BadStateError(f"there are no buffers for the outputs {missing}")
        signature.run(input_map, output_map)

    @property
    def _signatures(self) -> list[Signature]:
        if self._open is None:
            raise BadStateError("the CompiledModel has been closed")
        return self._open

    def _numbered(self, index: int) -> Signature:
        return _at("signature", self._signatures, index)

    def _keyed(self, key: str) -> Signature:
        signatures = {signature.key: signature for signature in self._signatures}
        return _named("signature", signatures, key) if key else self._numbered(0)


def _details(tensors: Mapping[str, Tensor]) -> dict[str, Details]:
    return {
        name: {"name": t.name, "index": t.index, "dtype": str(t.type), "shape": list(t.shape)}
        for name, t in tensors.items()
    }


def _requirements(tensor: Tensor) -> Details:
    return {"buffer_size": byte_size(tensor), "supported_types": [_HOST_MEMORY]}


def _by_name(
    noun: str, tensors: Mapping[str, Tensor], buffers: Sequence[TensorBuffer]
) -> dict[str, TensorBuffer]:
    if len(buffers) != len(tensors):
        raise BadStateError(f"the {noun} are {list(tensors)}, and there are {len(buffers)} buffers")
    return dict(zip(tensors, buffers, strict=True))


def _at(noun: str, items: Sequence[T], index: int) -> T:
    if not 0 <= index < len(items):
        raise UnknownNameError(f"there is no {noun} {index}: there are {len(items)}")
    return items[index]


def _named(noun: str, items: Mapping[str, T], name: str) -> T:
    if name not in items:
        raise UnknownNameError(f"there is no {noun} {name!r}: the names are {list(items)}")
    return items[name]

"""The interface of `tflite_micro.runtime`, over pytflite's own interpreter."""

import operator
import os
import sys
from collections.abc import Sequence
from enum import Enum
from typing import Any, Self, TypeVar

from numpy.typing import ArrayLike

from pytflite.arrays import Array
from pytflite.errors import (
    BadIndexError,
    BadStateError,
    BadTypeError,
    BadValueError,
    LimitError,
    UnsupportedError,
)
from pytflite.format.containers.opening import model_bytes
from pytflite.format.reader import load_model
from pytflite.interpreter.custom import CustomOps
from pytflite.interpreter.details import Details, tensor_details
from pytflite.interpreter.options import run_options
from pytflite.micro.plan import plan_head
from pytflite.numerics.profile import PROFILES
from pytflite.runtime import values
from pytflite.runtime.entry import Entry
from pytflite.runtime.graph import Graph
from pytflite.runtime.tensor import Tensor

__all__ = ["Interpreter", "InterpreterConfig"]

Item = TypeVar("Item")

_OK, _STOPPED_EARLY = 0, 15  # Micro's status codes


class InterpreterConfig(Enum):
    kAllocationRecording = 0
    kPreserveAllTensors = 1


class Interpreter:
    """Runs a model with TFLite Micro's integers. Inputs and outputs go by position.

    `arena_size` is held against the head of Micro's own arena. `intrepreter_config` is spelt as
    Micro spells it. `numerics` names the build: "micro" for the reference kernels, or "cmsis-nn"
    and its kin for a Cortex-M. `backend` and `custom_ops` are those of `pytflite.Interpreter`.
    """

    def __init__(
        self,
        model_data: bytes,
        custom_op_registerers: list[str],
        arena_size: int | None,
        intrepreter_config: InterpreterConfig = InterpreterConfig.kAllocationRecording,
        alt_decompression_memory_size: int = 0,
        *,
        numerics: str = "micro",
        backend: str = "auto",
        custom_ops: CustomOps | None = None,
    ) -> None:
        if model_data is None:
            raise BadValueError("the model must not be None")
        _refuse_registerers(custom_op_registerers)
        # By name, so that a member of Micro's own enumeration will do.
        config = getattr(intrepreter_config, "name", None)
        if config not in InterpreterConfig.__members__:
            raise BadValueError(f"{intrepreter_config!r} is not an InterpreterConfig")
        self._preserves = config == InterpreterConfig.kPreserveAllTensors.name
        if not isinstance(model_data, bytes):
            raise BadTypeError(f"model_data takes bytes, not {type(model_data).__name__}")
        builds = [name for name, profile in PROFILES.items() if profile.runtime == "micro"]
        if numerics not in builds:
            raise BadValueError(f"numerics must be one of {', '.join(builds)}, not {numerics!r}")
        options = run_options(
            numerics, backend, custom_ops=custom_ops, preserve_all=self._preserves
        )
        entry = Entry(Graph(load_model(model_data), options))
        entry.allocate()
        self._graph, self._main = entry.graph, entry.subgraph
        if arena_size is not None:
            self._require_room(_natural("arena_size", arena_size))

    @classmethod
    def from_file(
        cls,
        model_path: str | os.PathLike[str],
        custom_op_registerers: list[str] | None = None,
        arena_size: int | None = None,
        intrepreter_config: InterpreterConfig = InterpreterConfig.kAllocationRecording,
        alt_decompression_memory_size: int = 0,
        **keywords: Any,
    ) -> Self:
        if not isinstance(model_path, str | bytes | os.PathLike):
            raise BadValueError(f"model_path takes a path, not {type(model_path).__name__}")
        content = model_bytes(os.fsdecode(model_path))
        return cls.from_bytes(
            content, custom_op_registerers, arena_size, intrepreter_config, **keywords
        )

    @classmethod
    def from_bytes(
        cls,
        model_data: bytes,
        custom_op_registerers: list[str] | None = None,
        arena_size: int | None = None,
        intrepreter_config: InterpreterConfig = InterpreterConfig.kAllocationRecording,
        alt_decompression_memory_size: int = 0,
        **keywords: Any,
    ) -> Self:
        registerers = [] if custom_op_registerers is None else custom_op_registerers
        return cls(model_data, registerers, arena_size, intrepreter_config, **keywords)

    def set_input(self, input_data: ArrayLike, index: int) -> None:
        if input_data is None:
            raise BadValueError("the input must not be None")
        with self._main.guard:
            values.write(_at("input", self._main.inputs, index), input_data)

    def invoke(self) -> int:
        """0, or 15 if a CIRCULAR_BUFFER is waiting for more input before the rest can run."""
        return _OK if self._main.invoke() else _STOPPED_EARLY

    def get_output(self, index: int) -> Array:
        with self._main.guard:
            return values.copy(_at("output", self._main.outputs, index).data)

    def reset(self) -> int:
        self._graph.reset()
        return _OK

    def get_input_details(self, index: int) -> Details:
        return self._details(_at("input", self._main.inputs, index))

    def get_output_details(self, index: int) -> Details:
        return self._details(_at("output", self._main.outputs, index))

    def GetTensor(self, tensor_index: int, subgraph_index: int) -> Details:
        if not self._preserves:
            raise BadStateError("GetTensor needs InterpreterConfig.kPreserveAllTensors")
        subgraph = _at("subgraph", self._graph.subgraphs, subgraph_index)
        tensor = _at("tensor", subgraph.tensors, tensor_index)
        details, data = self._details(tensor), values.copy(values.view(subgraph, tensor))
        return {"dtype": details["dtype"], "shape": details["shape"], "tensor_data": data}

    def print_allocations(self) -> None:
        """Print the head's size to standard error, in the line that scripts look for."""
        if self._preserves:
            raise BadValueError("print_allocations needs InterpreterConfig.kAllocationRecording")
        head = plan_head(self._graph.model).size
        print(f"[RecordingMicroAllocator] Arena allocation head {head} bytes", file=sys.stderr)
        print("The tail and the total are left out: they depend on the device.", file=sys.stderr)

    def _require_room(self, arena_size: int) -> None:
        head = plan_head(self._graph.model)
        unshared = sum(block.request.size for block in head.blocks)
        needed = unshared if self._preserves else head.size
        if arena_size < needed:
            raise LimitError(
                f"arena_size is {arena_size}, and TFLite Micro needs {needed} bytes for the head "
                "of its arena, besides a tail that depends on the device"
            )

    def _details(self, tensor: Tensor) -> Details:
        details = tensor_details(self._main, tensor, compress_zero_points=False)
        del details["quantization_parameters"]["block_size"]
        return {key: details[key] for key in ("dtype", "shape", "quantization_parameters")}


def _refuse_registerers(names: object) -> None:
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise BadValueError("custom_op_registerers must be a list of strings")
    if names:
        raise UnsupportedError(
            f"pytflite cannot load the native operators of {names[0]!r}: "
            "write them in Python, for custom_ops="
        )


def _natural(name: str, value: int | None) -> int:
    try:
        number = -1 if value is None else operator.index(value)
    except TypeError:
        raise BadTypeError(f"{name} must be an integer, not {type(value).__name__}") from None
    if number < 0:
        raise BadValueError(f"{name} must be 0 or more, not {value}")
    return number


def _at(noun: str, items: Sequence[Item], index: int) -> Item:
    if _natural(f"the {noun} index", index) >= len(items):
        raise BadIndexError(f"there is no {noun} {index}: there are {len(items)}")
    return items[index]

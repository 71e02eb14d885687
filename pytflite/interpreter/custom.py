"""Operators that users write in Python."""

import os
import sys
from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar

import numpy as np

from pytflite.errors import BadTypeError, BadValueError, OperatorError
from pytflite.files import FilePath
from pytflite.format.enums import TensorType
from pytflite.interpreter.views import Node, converted
from pytflite.runtime import node as runtime
from pytflite.runtime.declarations import MANY
from pytflite.runtime.registry import REGISTRY
from pytflite.runtime.tensor import Storage

_OPS_MODULE = "_pytflite_custom_ops"


class Kernel:
    """The base of a custom operator. Each node gets an instance, made with no arguments."""

    inputs: ClassVar[int | tuple[int, int] | None] = None  # a count, the fewest and most, or any
    outputs: ClassVar[int | tuple[int, int] | None] = None
    shape_inputs: ClassVar[Collection[int]] = ()  # `prepare` reads their values
    dynamic_outputs = False  # `eval` resizes the outputs

    def prepare(self, node: Node) -> None:
        """Resize the outputs and ask for buffers. It runs again when an input changes shape."""

    def eval(self, node: Node) -> None:
        """Fill the outputs' `data`."""
        raise NotImplementedError(f"{type(self).__name__} has no `eval` method")


CustomOps = Mapping[str, type[Kernel] | Callable[..., Any]]
OpsSource = CustomOps | FilePath


def runtime_kernels(source: OpsSource | None) -> dict[str, type[runtime.Kernel]]:
    """The user's operators, as the runtime takes them."""
    if isinstance(source, str | os.PathLike):
        return _KernelsOfAFile(os.fspath(source))
    if source is None:
        return {}
    if not isinstance(source, Mapping) or not all(isinstance(op, str) for op in source):
        raise BadTypeError("custom_ops takes a dict whose keys are operators' names")
    return {op: _adapt(op, _as_kernel(op, given)) for op, given in source.items()}


class _KernelsOfAFile(dict[str, type[runtime.Kernel]]):
    """It is pickled as its path, so that another process loads the file for itself."""

    def __init__(self, path: str) -> None:
        super().__init__(runtime_kernels(_load_file(path)))
        self._path = path

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return type(self), (self._path,)


def _load_file(path: str) -> CustomOps:
    """The `CUSTOM_OPS` that a Python file defines."""
    try:
        code = Path(path).read_bytes()
    except OSError as error:
        raise BadValueError(f"could not read {path!r}: {error.strerror}") from error
    module = sys.modules[_OPS_MODULE] = ModuleType(_OPS_MODULE)  # where dataclasses look for it
    module.__file__ = path
    try:
        exec(compile(code, path, "exec"), vars(module))
    except Exception as error:
        error.add_note(f"while loading the operators in {path!r}")
        raise
    if not isinstance(operators := getattr(module, "CUSTOM_OPS", None), Mapping):
        raise BadValueError(f'{path!r} must define a dict, as in CUSTOM_OPS = {{"Name": kernel}}')
    return operators


def _as_kernel(op: str, given: Callable[..., Any]) -> type[Kernel]:
    if isinstance(given, type) and issubclass(given, Kernel):
        return given
    if isinstance(given, type) or not callable(given):
        raise BadTypeError(
            f"the operator {op!r} must be a subclass of pytflite.Kernel or a function, "
            f"not {given!r}"
        )

    class Function(Kernel):
        dynamic_outputs = True

        def eval(self, node: Node) -> None:
            _store(given(*(view and view.data for view in node.inputs)), node)

    return Function


def _store(returned: Any, node: Node) -> None:
    count = len(node.outputs)
    is_sequence = isinstance(returned, tuple | list)
    if count == 1:  # a list may be that output's own elements, as strings often are
        is_sequence = is_sequence and any(isinstance(item, np.ndarray) for item in returned)
    results = returned if is_sequence else [] if returned is None else [returned]
    if len(results) != count:
        raise OperatorError(f"the function must return {count} arrays, not {len(results)}")
    for view, result in zip(node.outputs, results, strict=True):
        array = converted(result, view._tensor)
        view.resize(array.shape)
        view.data[...] = array


def _adapt(op: str, kind: type[Kernel]) -> type[runtime.Kernel]:
    def count(declared: int | tuple[int, int] | None) -> int | tuple[int, int]:
        return (0, MANY) if declared is None else declared

    class Adapter(runtime.Kernel):
        inputs, outputs = count(kind.inputs), count(kind.outputs)
        optional_inputs = range(MANY if kind.inputs is None else 0)
        shape_inputs = kind.shape_inputs
        options = REGISTRY[op].kernel.options if op in REGISTRY else ""
        has_effects = True  # for all that is known of the code

        @cached_property
        def user_kernel(self) -> Kernel:
            """Made during Prepare, so that an exception in its `__init__` names the node."""
            return kind()

        def prepare(self, node: runtime.Node) -> None:
            self.view = Node(node)
            self.user_kernel.prepare(self.view)
            self.dynamic_outputs = self.user_kernel.dynamic_outputs

        def eval(self, node: runtime.Node) -> None:
            for output in node.outputs:  # or what the kernel leaves out would show other tensors
                if output.storage is Storage.ARENA and not output.dtype.hasobject:
                    output.data[...] = 0
            self.user_kernel.eval(self.view)
            for output in node.outputs:
                if output.type is TensorType.STRING:  # its array takes any object
                    output.data[...] = converted(output.data, output)

    return Adapter

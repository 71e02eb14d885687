"""The interpreter that users hold."""

import operator
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from numpy import ndarray
from numpy.typing import ArrayLike

from pytflite.arrays import Array
from pytflite.errors import BadStateError, BadTypeError, BadValueError, UnsupportedError
from pytflite.format.entry_points import find_signature
from pytflite.format.identify import IDENTIFIER
from pytflite.format.reader import load_model
from pytflite.format.records import Model
from pytflite.interpreter.custom import CustomOps
from pytflite.interpreter.delegates import Delegate, DelegateError, OpResolverType
from pytflite.interpreter.details import Details, operator_details, tensor_details
from pytflite.interpreter.options import run_options
from pytflite.interpreter.resizing import ResizeError, resize
from pytflite.interpreter.signature import SignatureRunner
from pytflite.interpreter.steps import Step, steps
from pytflite.limits import Limits
from pytflite.runtime import values
from pytflite.runtime.entry import Entry
from pytflite.runtime.graph import Graph
from pytflite.runtime.guard import BUSY
from pytflite.runtime.subgraph import Subgraph
from pytflite.runtime.tensor import Tensor


class Interpreter:
    """Runs a .tflite model. It takes all of LiteRT's arguments and has all of its methods.

    `numerics` names the runtime whose integers it gives, such as "litert" or "micro". With none it
    gives LiteRT's reference integers, and the true value where those are wrong. `backend` is
    "numpy", "jit", or "auto", which is "jit" where that may pay. With `arena_size`,
    allocation fails, saying what is needed, if the memory plan takes more bytes than that.
    With `scratch_limit`, large layers run slice by slice in that many bytes of working memory.
    `custom_ops` maps an operator's name, custom or builtin, to a Kernel subclass or a function.
    `limits` bounds the memory, the nesting and the loops that the model may ask for.
    """

    def __init__(
        self,
        model_path: str | os.PathLike[str] | None = None,
        model_content: bytes | None = None,
        experimental_delegates: Sequence[Delegate] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: OpResolverType = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        experimental_disable_delegate_clustering: bool = False,
        experimental_default_delegate_latest_features: bool = False,
        experimental_compress_quantization_zero_points: bool = False,
        experimental_disable_delegate_node_fusion: bool = False,
        experimental_force_delegate_node_profiling: bool = False,
        *,
        numerics: str | None = None,
        backend: str = "auto",
        custom_ops: CustomOps | None = None,
        arena_size: int | None = None,
        scratch_limit: int | None = None,
        limits: Limits | None = None,
    ) -> None:
        if experimental_delegates:
            raise DelegateError
        # By name, so that a member of LiteRT's own enumeration will do.
        if getattr(experimental_op_resolver_type, "name", None) not in OpResolverType.__members__:
            raise BadValueError(f"{experimental_op_resolver_type!r} is not an OpResolverType")
        options = run_options(
            numerics,
            backend,
            num_threads,
            custom_ops=custom_ops,
            preserve_all=experimental_preserve_all_tensors,
            arena_size=arena_size,
            scratch_limit=scratch_limit,
            limits=limits,
        )
        self._graph = Graph(_load(model_path, model_content), options)
        self._entry = Entry(self._graph)
        self._main, self._guard = self._entry.subgraph, self._graph.guard
        self._lock = self._guard.lock
        self._compress_zero_points = experimental_compress_quantization_zero_points
        # By index, so that the calls made for every inference skip the general checks.
        self._ends = {tensor.index: tensor for tensor in self._main.inputs + self._main.outputs}
        self._inputs = {t.index: t for t in self._main.inputs if not t.dtype.hasobject}

    def run(self, /, *inputs: ArrayLike, **named_inputs: ArrayLike) -> list[Array]:
        """Set the inputs, by position or by name, then allocate, invoke, and copy the outputs.

        A name is an input tensor's or the signature's. An input of another shape is resized.
        """
        with self._guard:
            self._entry.feed_tensors(self._bind(inputs, named_inputs))
            self.invoke()
            return [tensor.data.copy() for tensor in self._main.outputs]

    def allocate_tensors(self) -> None:
        self._entry.allocate()

    def invoke(self) -> None:
        self._main.invoke()

    def steps(self) -> Iterator[Step]:
        """An invoke that yields after each node. Writing to an output changes what follows."""
        if not self._main.is_ready:
            raise BadStateError("steps() needs a model that is ready: call allocate_tensors()")
        return steps(self._graph, self._main)

    def reset_all_variables(self) -> None:
        self._graph.reset()

    def set_tensor(self, tensor_index: int, value: ArrayLike) -> None:
        try:  # as `Guard` explains
            if not self._lock.acquire(False):
                raise BadStateError(BUSY)
            if type(tensor_index) is int and type(value) is ndarray and self._main.is_ready:
                tensor = self._inputs.get(tensor_index)
                if tensor and value.dtype is tensor.dtype and value.shape == tensor.shape:
                    tensor.data[...] = value
                    return
            values.write(self._tensor(tensor_index), value)
        finally:
            try:  # noqa: SIM105
                self._lock.release()
            except RuntimeError:
                pass

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> Array:
        """A copy of the tensor's values. As in LiteRT, rank 0 gives a NumPy scalar."""
        try:  # as `Guard` explains
            if not self._lock.acquire(False):
                raise BadStateError(BUSY)
            if type(tensor_index) is int and subgraph_index == 0 and self._main.is_ready:
                tensor = self._ends.get(tensor_index)
                if tensor is not None and tensor.shape:
                    return tensor.data.copy()
            tensor = self._tensor(tensor_index, subgraph_index)
            return values.copy(values.view(self._subgraph(subgraph_index), tensor))
        finally:
            try:  # noqa: SIM105
                self._lock.release()
            except RuntimeError:
                pass

    def tensor(self, tensor_index: int) -> Callable[[], Array]:
        """A function that gives a view of the tensor's present memory."""
        return lambda: values.view(self._main, self._tensor(tensor_index))

    def resize_tensor_input(
        self, input_index: int, tensor_size: ArrayLike, strict: bool = False
    ) -> None:
        """Give the input with this tensor index a new shape. `strict` allows only its -1 axes."""
        try:
            tensor = self._tensor(input_index)
        except ValueError as error:
            raise ResizeError(f"cannot resize: {error}") from None
        resize(self._main, tensor, tensor_size, strict)

    def get_input_details(self) -> list[Details]:
        return [self._get_tensor_details(tensor.index) for tensor in self._main.inputs]

    def get_output_details(self) -> list[Details]:
        return [self._get_tensor_details(tensor.index) for tensor in self._main.outputs]

    def get_tensor_details(self, subgraph_index: int = 0) -> list[Details]:
        tensors = self._subgraph(subgraph_index).tensors
        return [self._get_tensor_details(tensor.index, subgraph_index) for tensor in tensors]

    def num_subgraphs(self) -> int:
        return len(self._graph.subgraphs)

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {
            key: {side: list(names) for side, names in signature.items()}
            for key, signature in self._get_full_signature_list().items()
        }

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        return SignatureRunner(self, find_signature(self._graph.model, signature_key).key)

    @property
    def experimental_compress_quantization_zero_points(self) -> bool:
        return self._compress_zero_points

    # Private in LiteRT, and widely used all the same.

    def _get_full_signature_list(self) -> dict[str, dict[str, dict[str, int]]]:
        return {
            s.key: {
                "inputs": dict(sorted(s.inputs.items())),
                "outputs": dict(sorted(s.outputs.items())),
            }
            for s in self._graph.model.signatures
        }

    def _get_ops_details(self) -> list[Details]:
        return [self._get_op_details(i) for i in range(len(self._main.record.operators))]

    def _get_op_details(self, op_index: int) -> Details:
        index = _index("operator", op_index, len(self._main.record.operators))
        return operator_details(self._main, index)

    def _get_tensor_details(self, tensor_index: int, subgraph_index: int = 0) -> Details:
        tensor = self._tensor(tensor_index, subgraph_index)
        return tensor_details(self._subgraph(subgraph_index), tensor, self._compress_zero_points)

    # Our own.

    def _repr_html_(self) -> str:
        from pytflite.render.notebook import subgraph_html  # only a notebook pays for the import

        return "".join(
            subgraph_html(graph.index, graph.tensors, graph.record.inputs, graph.record.operators)
            for graph in self._graph.subgraphs
        )

    def _subgraph(self, index: int) -> Subgraph:
        return self._graph.subgraphs[_index("subgraph", index, len(self._graph.subgraphs))]

    def _tensor(self, index: int, subgraph_index: int = 0) -> Tensor:
        tensors = self._subgraph(subgraph_index).tensors
        return tensors[_index("tensor", index, len(tensors))]

    def _bind(
        self, positional: Sequence[ArrayLike], named: dict[str, ArrayLike]
    ) -> dict[Tensor, ArrayLike]:
        inputs = self._main.inputs
        by_name = {tensor.name: tensor for tensor in inputs}
        for signature in self._graph.model.signatures:
            if signature.subgraph == 0:
                by_name |= {name: self._main.tensors[i] for name, i in signature.inputs.items()}
        if unknown := sorted(named.keys() - by_name.keys()):
            raise BadValueError(f"there is no input {unknown[0]!r}: the names are {list(by_name)}")
        bound = dict(zip(inputs, positional, strict=False))
        bound |= {by_name[name]: value for name, value in named.items()}
        if len(positional) + len(named) != len(inputs) or bound.keys() != set(inputs):
            raise BadValueError(
                f"give each of the model's {len(inputs)} inputs once: {[t.name for t in inputs]}"
            )
        return bound


class InterpreterWithCustomOps(Interpreter):
    """LiteRT's way to load native operators, which pytflite cannot run."""

    def __init__(
        self, custom_op_registerers: Sequence[object] | None = None, **kwargs: Any
    ) -> None:
        if custom_op_registerers:
            raise UnsupportedError(
                "pytflite cannot load native operators: write them in Python, for custom_ops="
            )
        super().__init__(**kwargs)


def _load(path: object, content: object) -> Model:
    if content is not None and not isinstance(content, bytes):
        raise BadTypeError(f"model_content takes bytes, not {type(content).__name__}")
    if path is not None and not isinstance(path, str | bytes | os.PathLike):
        raise BadTypeError(f"model_path takes a path, not {type(path).__name__}")
    if isinstance(path, bytes) and path[4:8] == IDENTIFIER:
        raise BadValueError("model_path takes a path: pass a model's bytes as model_content")
    if path and not content:
        return load_model(os.fsdecode(path))
    if content is not None and not path:
        return load_model(content)
    raise BadValueError("give either model_path or model_content")


def _index(noun: str, index: int, count: int) -> int:
    try:
        index = operator.index(index)
    except TypeError:
        given = type(index).__name__
        raise BadTypeError(f"the {noun} index must be an integer, not {given}") from None
    if not 0 <= index < count:
        raise BadValueError(f"there is no {noun} {index}: there are {count}")
    return index

"""One operator in a subgraph, and the kernel that prepares and runs it."""

from collections.abc import Hashable, Iterable, Iterator
from enum import Enum
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pytflite.arrays import Array, Shape
from pytflite.errors import Error, LimitError
from pytflite.format.options import Options, decode_custom_options, zeroed_options
from pytflite.format.records import ABSENT, OperatorRecord
from pytflite.limits import refusal
from pytflite.numerics.profile import Profile
from pytflite.runtime.buffer import Buffer, BufferKind
from pytflite.runtime.context import Context
from pytflite.runtime.declarations import Declarations, input_index, require_as_declared
from pytflite.runtime.tensor import MAX_RANK, Storage, Tensor

T = TypeVar("T")

_TENSORS_IN_A_MESSAGE = 6
_LONGEST_KEY = 2 * MAX_RANK  # elements of a tensor that decides shapes; a longer one is data
_MOST_REMEMBERED = 16  # results of one dynamic node's Prepare
_MOST_REMEMBERED_BYTES = 2**18  # of each


class Kernel(Declarations):
    """One operator, as in TfLiteRegistration. Each node gets an instance of its own.

    Prepare decides, and keeps what it derives on `self`. Eval only computes. Either raises an
    error that states the fault, and the node adds where it happened.
    """

    def prepare(self, node: "Node") -> None:
        """Validate, resize the outputs, derive parameters and ask for buffers.

        Only constant inputs and `shape_inputs` have data here. It runs again for new shapes. It
        must then replace attributes and not change them in place, as the old may be used again.
        """

    def inputs_that_decide_shapes(self, node: "Node") -> list[Tensor]:
        """Those of `shape_inputs` whose values this node's Prepare reads."""
        return [tensor for at in self.shape_inputs if (tensor := node.optional(at))]

    def shapes_for_any_values(self, node: "Node") -> list[Shape] | None:
        """The shapes of a dynamic node's outputs, if they are known even so. Prepare must agree."""
        return None

    def eval(self, node: "Node") -> None:
        """Fill the outputs' `data`."""
        raise NotImplementedError


class EarlyStop(Exception):
    """Raised by an Eval that has finished, to skip the rest of this invoke of its subgraph."""

    def __init__(self, node_index: int) -> None:
        self.node_index = node_index


class Phase(Enum):
    FOLDED = "folded"  # ran at Prepare; its outputs are constants
    STATIC = "static"  # prepared once; its outputs are in the arena
    DYNAMIC = "dynamic"  # its outputs are sized during each invoke


class _Prepared(NamedTuple):
    """What a dynamic node's Prepare left behind."""

    attributes: dict[str, object]  # the kernel's
    buffers: list[Buffer]
    shapes: list[Shape]


def can_be_key(tensors: Iterable[Tensor]) -> bool:
    """Whether their bytes are few, and say what their values are."""
    return all(tensor.size <= _LONGEST_KEY and not tensor.dtype.hasobject for tensor in tensors)


class Node:
    """One use of an operator: its tensors, its options, its kernel and that kernel's buffers.

    `schedule` comes first, and again after any input is resized. `run` may then be called any
    number of times, once the arena is in place. `tensors` are all those of its subgraph.
    """

    def __init__(
        self,
        context: Context,
        subgraph_index: int,
        index: int,
        record: OperatorRecord,
        kernel: Kernel,
        tensors: dict[int, Tensor],
    ) -> None:
        self.context = context
        self.subgraph_index = subgraph_index
        self.index = index
        self.place = subgraph_index, index
        self.record = record
        self.op = record.op
        self.kernel = kernel
        self.tensors = tensors
        self.inputs = [tensors[i] for i in record.inputs]
        self.outputs = [tensors[i] for i in record.outputs]
        self.intermediates = [tensors[i] for i in record.intermediates]
        self.phase = Phase.STATIC
        self.buffers: list[Buffer] = []
        self.deciding: list[Tensor] = []  # inputs that decide shapes, and are not constant
        self._remembered: dict[Hashable, _Prepared] = {}
        self._prepared_for: list[Shape] | None = None

    def __repr__(self) -> str:
        subgraph = f" of subgraph {self.subgraph_index}" if self.subgraph_index else ""
        return f"node {self.index} ({repr(self.op)[1:-1]}){subgraph}"

    # What kernels use.

    @property
    def options(self) -> Options:
        if self.record.is_custom:
            return self._custom_options
        if self.kernel.options not in ("", self.record.options.table):
            return zeroed_options(self.kernel.options)
        return self.record.options

    @cached_property
    def _custom_options(self) -> Options:
        return decode_custom_options(self.record.custom_options)

    @property
    def profile(self) -> Profile:
        return self.context.profile_of(self.place)

    def optional(self, position: int | None) -> Tensor | None:
        """An input that the model may leave out, or whose role the kernel may not have."""
        index = input_index(self.record, position)
        return None if index is None else self.tensors[index]

    def scratch(self, shape: Iterable[int], dtype: DTypeLike) -> Buffer:
        """Working memory for one Eval."""
        return self._add(Buffer(BufferKind.SCRATCH, tuple(map(int, shape)), np.dtype(dtype)))

    def persistent(self, values: ArrayLike) -> Buffer:
        """Keep what Prepare derived."""
        return self._add_filled(BufferKind.PERSISTENT, np.asarray(values))

    def state(self, initial: ArrayLike) -> Buffer:
        """Memory that lasts across invokes, and that a reset returns to `initial`."""
        return self._add_filled(BufferKind.STATE, np.asarray(initial))

    def count_call(self) -> None:
        """Refuse to run a subgraph too often. Counts span the invoke, as nested loops multiply."""
        counts = self.context.call_counts
        counts[self.place] = count = counts.get(self.place, 0) + 1
        if count > self.context.limits.iterations:
            raise self.too_many_calls()

    def too_many_calls(self) -> LimitError:
        limits = self.context.limits
        return refusal(limits, "iterations", f"it has run its body {limits.iterations:,} times")

    def _add_filled(self, kind: BufferKind, values: Array) -> Buffer:
        self.context.budget.require(values.nbytes, f"its {kind.value} memory")
        initial = self.context.budget.count(values.copy("K"), values.nbytes)
        return self._add(Buffer(kind, initial.shape, initial.dtype, initial))

    def _add(self, buffer: Buffer) -> Buffer:
        self.buffers.append(buffer)
        return buffer

    # What the runtime uses.

    @property
    def has_state(self) -> bool:
        """Whether it has state buffers, or writes a variable tensor."""
        return bool(self._buffers_of(BufferKind.STATE)) or self._own_outputs() != self.outputs

    @np.errstate(all="ignore")
    def schedule(self) -> None:
        """Decide whether the node is folded, static or dynamic, and prepare it if that can be."""
        kernel = self.kernel
        try:
            require_as_declared(kernel, self.inputs, self.outputs)
            self.buffers, self._prepared_for, self._remembered = [], None, {}
            for output in self._own_outputs():
                output.release()
            self.deciding = [t for t in kernel.inputs_that_decide_shapes(self) if not t.is_constant]
            if self.deciding or Storage.DYNAMIC in [tensor.storage for tensor in self.inputs]:
                self._make_dynamic(kernel.shapes_for_any_values(self))
                return
            self._prepare()
            if self._can_fold():
                self._fold()
            elif kernel.dynamic_outputs:
                self._make_dynamic()
                self._allocate_buffers()
            else:
                self.phase = Phase.STATIC
        except Exception as error:
            self.locate(error)
            raise

    @np.errstate(all="ignore")  # overflow and NaN are results, as in the native runtimes
    def run(self) -> None:
        try:
            if self.phase is Phase.DYNAMIC:
                self._prepare_if_stale()
            self.kernel.eval(self)
        except Exception as error:
            self.locate(error)
            raise

    def stepped(self, evaluation: Iterator[T]) -> Iterator[T]:
        """Like `run`, for an Eval that is a generator and has not yet begun."""
        try:
            if self.phase is Phase.DYNAMIC:
                self._prepare_if_stale()
            yield from evaluation
        except Exception as error:
            self.locate(error)
            raise

    def _prepare(self) -> None:
        self.buffers, self._prepared_for = [], None
        for tensor in self.inputs:
            if tensor.storage in (Storage.ARENA, Storage.STATE) or 0 in tensor.shape:
                tensor.require_possible()
        self.kernel.prepare(self)
        self._prepared_for = [tensor.shape for tensor in self.inputs]

    def _prepare_if_stale(self) -> None:
        shapes = [tensor.shape for tensor in self.inputs]
        if shapes == self._prepared_for and not (self.deciding or self._remembered):
            return
        key = *shapes, *[tensor.data.tobytes() for tensor in self.deciding]
        if prepared := self._remembered.get(key):
            self.kernel.__dict__, self.buffers = prepared.attributes, prepared.buffers
            self._prepared_for = None
            for output, shape in zip(self.outputs, prepared.shapes, strict=True):
                if output.shape != shape:
                    output.resize(shape)
        else:
            self._prepare_again(key)

    def _prepare_again(self, key: Hashable) -> None:
        self.kernel.__dict__ = dict(vars(self.kernel))  # as the old attributes may be remembered
        old_state = self._buffers_of(BufferKind.STATE)
        self._prepare()
        self._allocate_buffers()
        for old, new in zip(old_state, self._buffers_of(BufferKind.STATE), strict=False):
            if (old.shape, old.dtype) == (new.shape, new.dtype):
                new.data = old.data
        is_pure = not (self.kernel.has_effects or self.kernel.dynamic_outputs or self.has_state)
        if is_pure and can_be_key(self.deciding):
            self._remember(key)

    def _remember(self, key: Hashable) -> None:
        """Always the latest, and a few before it if they hold little."""
        weights = self.optional(self.kernel.weights_input)  # of which a kernel may keep a wide copy
        nbytes = sum(buffer.nbytes for buffer in self.buffers)
        if nbytes + (8 * weights.size if weights else 0) > _MOST_REMEMBERED_BYTES:
            self._remembered.clear()
        elif len(self._remembered) == _MOST_REMEMBERED:
            del self._remembered[next(iter(self._remembered))]
        shapes = [output.shape for output in self.outputs]
        self._remembered[key] = _Prepared(vars(self.kernel), self.buffers, shapes)

    def _can_fold(self) -> bool:
        inputs_known = self.kernel.reads_only_shapes or all(t.is_constant for t in self.inputs)
        return inputs_known and not self.has_state and not self.kernel.has_effects

    def _fold(self) -> None:
        self._make_dynamic()
        self._allocate_buffers()
        self.kernel.eval(self)
        self.phase, self.buffers = Phase.FOLDED, []
        for output in self.outputs:
            output.storage = Storage.FOLDED
            output.data.setflags(write=False)

    def _make_dynamic(self, known_shapes: list[Shape] | None = None) -> None:
        self.phase = Phase.DYNAMIC
        for position, output in enumerate(self.outputs):
            output.resize(known_shapes[position]) if known_shapes else output.make_dynamic()

    def _allocate_buffers(self) -> None:
        for buffer in self.buffers:
            buffer.allocate(self.context.budget)

    def _buffers_of(self, kind: BufferKind) -> list[Buffer]:
        return [buffer for buffer in self.buffers if buffer.kind is kind]

    def _own_outputs(self) -> list[Tensor]:
        return [output for output in self.outputs if output.storage is not Storage.STATE]

    def locate(self, error: Exception) -> None:
        """Kernels state the fault, and this says where. Foreign errors keep their own message."""
        lines = [f"\n  {role} {_list(tensors)}" for role, tensors in self._ends() if tensors]
        if isinstance(error, MemoryError):
            raise LimitError(f"{self}: the system is out of memory. {error}") from error
        if isinstance(error, Error):
            error.args = (f"{self}: {error}{''.join(lines)}",)
        else:
            error.add_note(f"in {self}{''.join(lines)}")

    def _ends(self) -> list[tuple[str, list[Tensor]]]:
        return [("reads ", [t for t in self.inputs if t.index != ABSENT]), ("writes", self.outputs)]


def _list(tensors: list[Tensor]) -> str:
    shown = [repr(tensor) for tensor in tensors[:_TENSORS_IN_A_MESSAGE]]
    if hidden := len(tensors) - len(shown):
        shown.append(f"and {hidden} more")
    return "\n         ".join(shown)

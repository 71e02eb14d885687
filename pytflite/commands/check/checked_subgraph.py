"""A subgraph, loaded and prepared as far as its faults allow. The rules of `check` read this."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import Enum
from functools import cached_property
from itertools import islice

import numpy as np

from pytflite.arrays import Array
from pytflite.commands.check.checked_model import CheckedModel, NeedsWholeModel
from pytflite.errors import Error, LimitError, ModelError, UnsupportedError
from pytflite.format.records import ABSENT
from pytflite.kernels.base.tensor_types import QUANTIZED
from pytflite.kernels.quantization_spec import Constraints, constraints_of
from pytflite.numerics.profile import Delegate
from pytflite.runtime.declarations import Affine, Declarations, require_as_declared
from pytflite.runtime.node import Node
from pytflite.runtime.registry import declarations_of
from pytflite.runtime.support import tensor_gap, unexcused_order_faults
from pytflite.runtime.tensor import Storage, Tensor, absent_tensor
from pytflite.runtime.wiring import index_faults


class Blame(Enum):
    """Whose fault it is that Prepare failed."""

    MODEL = "model"
    OPEN_AXES = "open axes"  # perhaps; their stored sizes are placeholders
    LIMIT = "limit"


class CheckedNode(Node):
    """A node whose tensors all exist, with what came of preparing it."""

    subgraph: "CheckedSubgraph"
    is_prepared = False
    refusal: str | None = None  # why Prepare failed
    blame: Blame | None = None
    kernel_warnings: Sequence[str] = ()

    @cached_property
    def present_inputs(self) -> list[Tensor]:
        return [tensor for tensor in self.inputs if tensor.index != ABSENT]

    @property
    def declared(self) -> type[Declarations]:
        """The operator's roles, even if its version is too new or a user's kernel replaces ours."""
        return declarations_of(self.record)

    @cached_property
    def is_well_formed(self) -> bool:
        """Whether it has a kernel, and sound operands that the kernel has not refused."""
        if self.is_prepared or self.blame is Blame.MODEL:
            return self.is_prepared
        try:
            require_as_declared(self.kernel, self.inputs, self.outputs)
        except Error:
            return False
        return self.subgraph.has_sound_operands(self)

    @cached_property
    def constraints(self) -> Constraints:
        subgraph = self.context.model.subgraphs[self.subgraph_index]
        return constraints_of(self.record, subgraph.tensors)


class CheckedSubgraph:
    """A subgraph's tensors and nodes, each loaded or prepared unless a fault prevents it.

    No fault raises. After a node that cannot be prepared, the next go on from the stored shapes.
    """

    def __init__(self, parent: CheckedModel, index: int) -> None:
        self.parent = parent
        self.index = index
        self.record = parent.model.subgraphs[index]
        self.wiring_faults = [
            *index_faults(self.record),
            *unexcused_order_faults(self.record, parent.custom_ops),
        ]
        budget = parent.context.budget
        self.tensors = [Tensor(i, record, budget) for i, record in enumerate(self.record.tensors)]
        self.invalid: dict[Tensor, str] = {}  # records that make no sense, and why
        self.unreadable: dict[Tensor, Error] = {}  # constants that could not be loaded
        inputs = {self.tensors[i] for i in self.record.inputs if 0 <= i < len(self.tensors)}
        is_entry = parent.is_entry(index)
        # Tensors whose shapes are as stored, since no Prepare has worked them out.
        self._unverified = set() if is_entry else inputs
        # Tensors whose shapes may follow from the placeholder that is stored for an open axis.
        self._open = {t for t in inputs if has_open_axes(t, has_batch=is_entry)}
        self._reasons_to_leave: dict[Delegate, list[str | None]] = {}
        self.nodes = list(self._make_nodes())
        self.writer = {tensor: node for node in reversed(self.nodes) for tensor in node.outputs}
        self.readers: dict[Tensor, list[CheckedNode]] = defaultdict(list)
        for node in self.nodes:
            for tensor in node.present_inputs:
                self.readers[tensor].append(node)
        for tensor in self.tensors:
            self._load(tensor)
        self._miswired = {fault.node for fault in self.wiring_faults}
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
            for node in self.nodes:
                self._prepare(node)
                node.kernel_warnings = [str(warning.message) for warning in caught]
                caught.clear()

    def node_of(self, tensor: Tensor) -> CheckedNode | None:
        """The node at which to report a tensor's fault: its writer, or else its first reader."""
        return self.writer.get(tensor) or next(iter(self.readers[tensor]), None)

    def origin(self, tensor: Tensor) -> CheckedNode | None:
        """The node that computes the tensor's values, before any that only move or convert them."""
        node = self.writer.get(tensor)
        while node and (
            node.declared.only_converts or tuple(islice(node.declared.same_scale_inputs, 2)) == (0,)
        ):
            source = node.optional(0)
            earlier = self.writer.get(source) if source else None
            node = earlier if earlier and earlier.index < node.index else None
        return node

    def reasons_to_leave(self, delegate: Delegate) -> list[str | None]:
        """For each operator, why the delegate does not run it, or None if it does."""
        if delegate not in self._reasons_to_leave:
            self._reasons_to_leave[delegate] = delegate.reasons_to_leave(self.record)
        return self._reasons_to_leave[delegate]

    def has_sure_shape(self, tensor: Tensor) -> bool:
        """Whether no run and no resize of an open axis can give it another shape."""
        return not (tensor.is_dynamic or tensor in self._unverified or tensor in self._open)

    def has_sound_operands(self, node: CheckedNode) -> bool:
        is_runnable = not (self.parent.gap(node.record) or node.index in self._miswired)
        tensors = *node.present_inputs, *node.outputs, *node.intermediates
        return is_runnable and all(map(self.is_sound, tensors))

    def is_sound(self, tensor: Tensor) -> bool:
        """Whether a rule may compute with the tensor's shape, scales and data."""
        is_faulty = tensor in self.invalid or tensor in self.unreadable
        return not is_faulty and not tensor_gap(tensor.record) and not unusable_scales(tensor).size

    def affine(self, tensor: Tensor) -> Affine | None:
        """The parameters of a sound activation that is quantised as a whole."""
        found = tensor.quantization
        if tensor.type in QUANTIZED and found and found.scales.size == 1 and self.is_sound(tensor):
            return Affine(tensor.scale, tensor.zero_point)
        return None

    def _make_nodes(self) -> Iterator[CheckedNode]:
        tensors = dict(enumerate(self.tensors)) | {ABSENT: absent_tensor()}
        broken = {fault.node for fault in index_faults(self.record)}
        for index, operator in enumerate(self.record.operators):
            if index not in broken:
                kernel = self.parent.kernel_for(operator)
                node = CheckedNode(
                    self.parent.context, self.index, index, operator, kernel, tensors
                )
                node.subgraph = self
                yield node

    def _load(self, tensor: Tensor) -> None:
        if tensor.record.damage:
            self.invalid[tensor] = tensor.record.damage
            return
        try:
            tensor.validate()
        except ModelError as error:
            self.invalid[tensor] = str(error)
            return
        record = tensor.record
        is_written = tensor in self.writer or tensor.index in self.record.inputs
        if record.is_variable or tensor_gap(record):
            return
        if record.data or record.sparsity or (tensor.size == 0 and not is_written):
            try:
                tensor.load_constant(record.data or memoryview(b""))
            except Error as error:
                self.unreadable[tensor] = error

    def _prepare(self, node: CheckedNode) -> None:
        if any(tensor in self._open or has_open_axes(tensor) for tensor in node.present_inputs):
            self._open.update(node.outputs)
        if self._can_prepare(node):
            try:
                node.schedule()
            except NeedsWholeModel:
                pass
            except Error as error:
                node.refusal = str(error).removeprefix(f"{node}: ").partition("\n")[0]
                node.blame = self._blame_for(node, error)
            else:
                node.is_prepared = True
                if self._unverified.intersection(node.present_inputs):
                    self._unverified.update(t for t in node.outputs if t.is_dynamic)
                return
        for output in node.outputs:
            if output.storage not in (Storage.CONSTANT, Storage.STATE):
                output.release()
                self._unverified.add(output)

    def _blame_for(self, node: CheckedNode, error: Error) -> Blame:
        if isinstance(error, LimitError):
            return Blame.LIMIT
        is_open = self._open.intersection(node.outputs) and not isinstance(error, UnsupportedError)
        can_resize = node.context.profile.runtime != "micro"
        return Blame.OPEN_AXES if is_open and can_resize else Blame.MODEL

    def _can_prepare(self, node: CheckedNode) -> bool:
        return (
            self.has_sound_operands(node)
            and all(map(self._has_known_shape, node.present_inputs))
            and not self._unverified.intersection(map(node.optional, node.kernel.shape_inputs))
        )

    def _has_known_shape(self, tensor: Tensor) -> bool:
        """A stored shape may be missing, or hold a 1 for a size that the converter did not know."""
        is_vague = not (tensor.shape or tensor.record.has_rank) or has_open_axes(tensor)
        return not (tensor in self._unverified and is_vague)


def has_open_axes(tensor: Tensor, has_batch: bool = True) -> bool:
    """Whether an axis other than the batch is resizable. Its size is stored as a placeholder, 1."""
    signature = tensor.record.shape_signature or ()
    return -1 in (signature[1:] if has_batch and len(signature) > 1 else signature)


def unusable_scales(tensor: Tensor) -> Array:
    """The positions of an integer tensor's scales that are not positive numbers."""
    if tensor.quantization is None or tensor.dtype.kind not in "iu":
        return np.empty(0, np.intp)
    scales = tensor.quantization.scales
    return np.flatnonzero(~(np.isfinite(scales) & (scales > 0)))

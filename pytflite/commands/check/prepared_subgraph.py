"""A subgraph, loaded and prepared as far as its faults allow. The rules of `check` read this."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum

import numpy as np

from pytflite.arrays import Array
from pytflite.commands.check.checked_model import OutOfReach, Subject
from pytflite.errors import Error, LimitError, ModelError, UnsupportedError
from pytflite.format.records import ABSENT
from pytflite.runtime.node import Node
from pytflite.runtime.support import tensor_gap
from pytflite.runtime.tensor import Storage, Tensor, absent_tensor
from pytflite.runtime.wiring import index_faults, order_faults


class Blame(Enum):
    """Whose fault it is that Prepare failed."""

    MODEL = "model"
    OPEN_AXES = "open axes"  # perhaps; their stored sizes are placeholders
    LIMIT = "limit"


@dataclass(eq=False)
class Site:
    """A node whose tensors all exist."""

    node: Node
    is_prepared: bool = False
    refusal: str | None = None  # why Prepare failed
    blame: Blame | None = None
    cautions: list[str] = field(default_factory=list)  # what its kernel warned of

    @property
    def index(self) -> int:
        return self.node.index

    @property
    def op(self) -> str:
        return self.node.op

    @property
    def inputs(self) -> list[Tensor]:
        return [tensor for tensor in self.node.inputs if tensor.index != ABSENT]

    @property
    def outputs(self) -> list[Tensor]:
        return self.node.outputs


class Survey:
    """Where a node cannot be prepared, the next ones go on from its outputs' stored shapes."""

    def __init__(self, subject: Subject, index: int) -> None:
        self.subject = subject
        self.index = index
        self.record = subject.model.subgraphs[index]
        self.wiring_faults = [*index_faults(self.record), *order_faults(self.record)]
        budget = subject.context.budget
        self.tensors = [Tensor(i, record, budget) for i, record in enumerate(self.record.tensors)]
        self.invalid: dict[Tensor, str] = {}  # records that make no sense, and why
        self.unreadable: dict[Tensor, Error] = {}  # constants that could not be loaded
        inputs = {self.tensors[i] for i in self.record.inputs if 0 <= i < len(self.tensors)}
        is_entry = subject.is_entry(index)
        # Tensors with nothing but the file's word for their shapes.
        self._guessed = set() if is_entry else inputs
        # Tensors whose shapes may follow from the placeholder that is stored for an open axis.
        self._open = {t for t in inputs if has_open_axes(t, has_batch=is_entry)}
        self.sites = list(self._make_sites())
        self.writer = {tensor: site for site in reversed(self.sites) for tensor in site.outputs}
        self.readers: dict[Tensor, list[Site]] = defaultdict(list)
        for site in self.sites:
            for tensor in site.inputs:
                self.readers[tensor].append(site)
        for tensor in self.tensors:
            self._load(tensor)
        self._miswired = {fault.node for fault in self.wiring_faults}
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
            for site in self.sites:
                self._prepare(site)
                site.cautions = [str(warning.message) for warning in caught]
                caught.clear()

    def site_of(self, tensor: Tensor) -> Site | None:
        """The node at which to report a tensor's fault: its writer, or else its first reader."""
        return self.writer.get(tensor) or next(iter(self.readers[tensor]), None)

    def is_sound(self, tensor: Tensor) -> bool:
        """Whether a rule may compute with the tensor's shape, scales and data."""
        is_faulty = tensor in self.invalid or tensor in self.unreadable
        return not is_faulty and not tensor_gap(tensor.record) and not unusable_scales(tensor).size

    def _make_sites(self) -> Iterator[Site]:
        tensors = dict(enumerate(self.tensors)) | {ABSENT: absent_tensor()}
        broken = {fault.node for fault in index_faults(self.record)}
        for index, operator in enumerate(self.record.operators):
            if index not in broken:
                kernel = self.subject.kernel_for(operator)
                yield Site(Node(self.subject.context, self.index, index, operator, kernel, tensors))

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

    def _prepare(self, site: Site) -> None:
        if any(tensor in self._open or has_open_axes(tensor) for tensor in site.inputs):
            self._open.update(site.outputs)
        if self._can_prepare(site):
            try:
                site.node.schedule()
            except OutOfReach:
                pass
            except Error as error:
                site.refusal = str(error).removeprefix(f"{site.node}: ").partition("\n")[0]
                site.blame = self._blame_for(site, error)
            else:
                site.is_prepared = True
                if self._guessed.intersection(site.inputs):
                    self._guessed.update(t for t in site.outputs if t.is_dynamic)
                return
        for output in site.outputs:
            if output.storage not in (Storage.CONSTANT, Storage.STATE):
                output.release()
                self._guessed.add(output)

    def _blame_for(self, site: Site, error: Error) -> Blame:
        if isinstance(error, LimitError):
            return Blame.LIMIT
        is_open = self._open.intersection(site.outputs) and not isinstance(error, UnsupportedError)
        return Blame.OPEN_AXES if is_open else Blame.MODEL

    def _can_prepare(self, site: Site) -> bool:
        node = site.node
        return (
            not (self.subject.gap(node.record) or site.index in self._miswired)
            and all(map(self.is_sound, (*site.inputs, *site.outputs, *node.intermediates)))
            and all(map(self._has_known_shape, site.inputs))
            and not self._guessed.intersection(map(node.optional, node.kernel.shape_inputs))
        )

    def _has_known_shape(self, tensor: Tensor) -> bool:
        """A stored shape may be missing, or hold a 1 for a size that the converter did not know."""
        is_vague = not (tensor.shape or tensor.record.has_rank) or has_open_axes(tensor)
        return not (tensor in self._guessed and is_vague)


def has_open_axes(tensor: Tensor, has_batch: bool = True) -> bool:
    """Besides the batch's. They are stored as 1, which seldom suits a height or a length."""
    signature = tensor.record.shape_signature or ()
    return -1 in (signature[1:] if has_batch and len(signature) > 1 else signature)


def unusable_scales(tensor: Tensor) -> Array:
    """The positions of an integer tensor's scales that are not positive numbers."""
    if tensor.quantization is None or tensor.dtype.kind not in "iu":
        return np.empty(0, np.intp)
    scales = tensor.quantization.scales
    return np.flatnonzero(~(np.isfinite(scales) & (scales > 0)))

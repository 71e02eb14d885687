"""Runs a model once or on a stream, and records what every node gave."""

import hashlib
import zipfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from pytflite.arrays import Array
from pytflite.commands.debug.statistics import summarize
from pytflite.commands.debug.trace.manifest import write_manifest
from pytflite.commands.debug.trace.records import (
    NonFinite,
    Trace,
    TracedInvoke,
    TracedNode,
    TracedTensor,
)
from pytflite.commands.info.info import quantization_info
from pytflite.files import FilePath, write_whole
from pytflite.format.containers.opening import model_bytes
from pytflite.format.enums import TensorType
from pytflite.format.records import ABSENT
from pytflite.inputs.front_end import request_front_end
from pytflite.inputs.readers.trace_files import write_tensor
from pytflite.inputs.request import Inputs, files_of
from pytflite.inputs.streams import load_invokes
from pytflite.interpreter.custom import OpsSource
from pytflite.interpreter.options import run_options
from pytflite.runtime.budget import Budget
from pytflite.runtime.entry import Entry, ModelSource
from pytflite.runtime.node import Node
from pytflite.runtime.tensor import Storage, Tensor

# The most that a record takes, which is while the trace is being turned into JSON.
_RECORD_BYTES, _BYTES_PER_NUMBER, _COPIES_OF_TEXT = 3000, 128, 4


def trace(
    model: ModelSource,
    inputs: Inputs,
    *,
    output: FilePath | None = None,
    front_end: ModelSource | None = None,
    hop: int | None = None,
    stream: bool = False,
    numerics: str | None = None,
    backend: str = "auto",
    threads: int = 1,
    signature: str | None = None,
    custom_ops: OpsSource | None = None,
) -> Trace:
    """Statistics of every node's outputs. With `output`, their values go to that .npz file.

    `front_end`, `hop` and `stream` are as for `run`.
    """
    content = model_bytes(model)
    options = run_options(
        numerics, backend, threads, signature, custom_ops, invokes=None if stream else 1
    )
    entry, request = Entry.open(content, options), request_front_end(front_end, hop, options)
    digest = hashlib.sha256(content).hexdigest()
    with ExitStack() as stack:
        archive = None
        read = [model, front_end, custom_ops, *files_of(inputs)]
        if file := stack.enter_context(write_whole(output, ".npz", inputs=read)):
            archive = stack.enter_context(zipfile.ZipFile(file, "w"))
        recorder, start = _Recorder(archive, entry.graph.context.budget), entry.subgraph.index
        invokes: list[TracedInvoke] = []
        nodes: list[TracedNode] = []
        for arrays in load_invokes(inputs, entry.inputs, request, stream, may_guess=True):
            entry.feed({name: array.values for name, array in arrays.items()})
            given = {name: recorder.keep(start, tensor) for name, tensor in entry.inputs.items()}
            nodes += [recorder.visit(node, len(invokes)) for node, _ in entry.subgraph.steps()]
            gave = {name: recorder.latest(start, t) for name, t in entry.outputs.items()}
            invokes.append(TracedInvoke(given, gave))
        result = Trace(
            model_sha256=digest,
            numerics=entry.graph.options.profile.name,
            signature=entry.signature,
            subgraph=start,
            inputs=invokes[0].inputs,
            outputs=invokes[-1].outputs,
            nodes=nodes,
            first_non_finite=recorder.first_non_finite,
            path=None if output is None else Path(output).resolve(),
            invokes=invokes if stream else [],
        )
        if archive:
            write_manifest(archive, result)
    return result


def describe(tensor: Tensor, values: Array, key: str | None = None) -> TracedTensor:
    return TracedTensor(
        index=tensor.index,
        name=tensor.name,
        type=str(tensor.type),
        shape=values.shape,
        quantization=quantization_info(tensor.record),
        statistics=summarize(tensor.record, values),
        key=key,
    )


def _record_size(tensor: Tensor) -> int:
    numbers = tensor.ndim + (2 * tensor.quantization.scales.size if tensor.quantization else 0)
    return _RECORD_BYTES + _BYTES_PER_NUMBER * numbers + _COPIES_OF_TEXT * len(ascii(tensor.name))


class _Recorder:
    """Each tensor goes to the archive as soon as it exists, so memory holds only statistics."""

    def __init__(self, archive: zipfile.ZipFile | None, budget: Budget) -> None:
        self.archive, self._budget = archive, budget
        self._held = 0
        self.first_non_finite: NonFinite | None = None
        self._counts: Counter[tuple[Node, int] | Tensor] = Counter()
        self._latest: dict[Tensor, TracedTensor] = {}

    def visit(self, node: Node, invoke: int) -> TracedNode:
        variables = [tensor for tensor in node.inputs if tensor.storage is Storage.STATE]
        written = dict.fromkeys(node.outputs + variables)
        self._held += _RECORD_BYTES + _BYTES_PER_NUMBER * len(node.inputs)
        self._held += sum(map(_record_size, written))
        self._budget.require(self._held, "the trace of every pass so far")
        outputs = [self.keep(node.subgraph_index, tensor) for tensor in written]
        visit = self._count((node, invoke))
        traced = TracedNode(
            node.subgraph_index, node.index, node.op, visit, node.record.inputs, outputs, invoke
        )
        is_finite = all(t.statistics.is_finite for t in outputs if t.statistics)
        if not is_finite and self.first_non_finite is None:
            read = [describe(t, t.data) for t in node.inputs if t.index != ABSENT]
            self.first_non_finite = NonFinite(traced, read)
        return traced

    def keep(self, subgraph: int, tensor: Tensor) -> TracedTensor:
        key = None
        if self.archive and tensor.type is not TensorType.VARIANT:
            key = f"s{subgraph}_t{tensor.index}_{self._count(tensor)}"
            write_tensor(self.archive, key, tensor.data)
        self._latest[tensor] = describe(tensor, tensor.data, key)
        return self._latest[tensor]

    def latest(self, subgraph: int, tensor: Tensor) -> TracedTensor:
        return self._latest.get(tensor) or self.keep(subgraph, tensor)

    def _count(self, item: tuple[Node, int] | Tensor) -> int:
        self._counts[item] += 1
        return self._counts[item] - 1

"""Writes some nodes as a model of their own, beside their real inputs and outputs."""

import zipfile
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from pytflite.arrays import Shape
from pytflite.errors import BadValueError
from pytflite.files import FilePath, Outputs
from pytflite.format import edit
from pytflite.format.archives import ZIP_DAMAGE
from pytflite.format.entry_points import unique_names
from pytflite.format.enums import TensorType
from pytflite.format.packing import pack
from pytflite.format.records import Model, TensorRecord
from pytflite.format.topology import called_subgraphs, consumers, producers
from pytflite.format.writer import write_model
from pytflite.inputs.load import load_inputs
from pytflite.inputs.request import Inputs, files_of
from pytflite.interpreter.custom import OpsSource
from pytflite.interpreter.options import run_options
from pytflite.runtime.entry import Entry, ModelSource
from pytflite.runtime.subgraph import Subgraph
from pytflite.runtime.tensor import Storage, Tensor
from pytflite.saved_arrays import saved_names, write_npz

_MARK = "Extracted by pytflite"


@dataclass(frozen=True)
class ExtractedTensor:
    name: str  # in the new model, and in the .npz file
    index: int  # in the original model
    type: str
    shape: Shape


@dataclass(frozen=True)
class Extract:
    model: str
    arrays: str
    nodes: list[int]
    inputs: list[ExtractedTensor]
    outputs: list[ExtractedTensor]


def extract(
    model: ModelSource,
    inputs: Inputs,
    *,
    nodes: slice,
    output: FilePath,
    numerics: str | None = None,
    backend: str = "auto",
    threads: int = 1,
    signature: str | None = None,
    custom_ops: OpsSource | None = None,
) -> Extract:
    """Write `nodes` to the .tflite file `output`, and their tensors to a .npz of the same stem."""
    options = run_options(
        numerics, backend, threads, signature, custom_ops, invokes=1, preserve_all=True
    )
    entry = Entry.open(model, options)
    subgraph, count = entry.subgraph, len(entry.subgraph.record.operators)
    span = range(count)[nodes]
    if not span or span.step != 1:
        raise BadValueError(f"--nodes must choose one or more in a row of the nodes 0:{count}")
    with Outputs(inputs=[model, custom_ops, *files_of(inputs)]) as outputs:
        file = outputs.file(output, ".tflite")
        arrays_path = Path(output).with_suffix(".npz")
        arrays = outputs.companion(arrays_path, _is_an_extracts)
        entry.feed(load_inputs(inputs, entry.inputs))
        fed = {t.index: t.data.copy() for t in subgraph.inputs}  # a node may update a variable
        sources, results = _ends(subgraph, span)
        _require_separable(entry.graph.model, subgraph, span, sources, results)
        if not any(node is subgraph.nodes[span[-1]] for node, _ in subgraph.steps()):
            raise BadValueError(f"a streaming operator ends this invoke before node {span[-1]}")
        named = unique_names(subgraph.record, [tensor.index for tensor in sources + results], {})
        # The part's tensors take the names of their arrays, so that any program can pair them.
        names = {named[name]: key for name, key in saved_names(named).items()}
        part = _part(entry.graph.model, subgraph, span, sources, results, names)
        file.write(write_model(part))
        values = {name: fed.get(i, subgraph.tensors[i].data) for i, name in names.items()}
        write_npz(arrays, values, _MARK.encode())
    given, expected = (
        [ExtractedTensor(names[t.index], t.index, str(t.type), t.shape) for t in side]
        for side in (sources, results)
    )
    return Extract(str(output), str(arrays_path), list(span), given, expected)


def _is_an_extracts(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.comment == _MARK.encode()
    except ZIP_DAMAGE:
        return False


def _ends(subgraph: Subgraph, span: range) -> tuple[list[Tensor], list[Tensor]]:
    """What the nodes need from outside, and what they give that is not used up among them."""
    nodes = subgraph.nodes[span.start : span.stop]
    read = dict.fromkeys(tensor for node in nodes for tensor in node.inputs)
    written = dict.fromkeys(tensor for node in nodes for tensor in node.outputs)
    needed = {t for node in subgraph.nodes[span.stop :] for t in node.inputs} | {*subgraph.outputs}
    held = {t for t in read if t.is_constant or t.storage is Storage.STATE} - {*subgraph.inputs}
    sources = [t for t in read if t not in written and t not in held]
    results = [t for t in written if (t in needed or t not in read) and not t.type.is_opaque]
    return sources, results


def _require_separable(
    model: Model, subgraph: Subgraph, span: range, sources: list[Tensor], results: list[Tensor]
) -> None:
    nodes = subgraph.nodes[span.start : span.stop]
    used = {tensor for node in nodes for tensor in node.inputs + node.outputs}
    earlier = {t for node in subgraph.nodes[: span.start] for t in node.inputs + node.outputs}
    callees = [model.subgraphs[i] for i in called_subgraphs(model, [n.record for n in nodes])]
    records = [t.record for t in used] + [t for callee in callees for t in callee.tensors]
    if (
        (span.start and any(record.type is TensorType.RESOURCE for record in records))
        or any(tensor.storage is Storage.STATE for tensor in used & earlier)
        or any(tensor.type.is_opaque for tensor in sources)
    ):
        raise BadValueError(
            f"nodes {span.start}:{span.stop} use a variable, table or list that earlier nodes set "
            f"up, and that no input can carry: leave those nodes out, or take 0:{span.stop}"
        )
    if not results:
        raise BadValueError(f"nodes {span.start}:{span.stop} give no tensor to be an output")


def _part(
    model: Model,
    subgraph: Subgraph,
    span: range,
    sources: Collection[Tensor],
    results: Collection[Tensor],
    names: Mapping[int, str],
) -> Model:
    """A model of only these nodes, with their tensors as they were in this invoke."""
    operators = subgraph.record.operators[span.start : span.stop]
    given = consumers(operators).keys() - producers(operators).keys()

    def record(tensor: Tensor) -> TensorRecord:
        name = names.get(tensor.index, tensor.name)
        fixed = replace(tensor.record, name=name, shape=tensor.shape, shape_signature=None)
        if fixed.quantization and tensor.ndim == 1:  # LiteRT refuses the axis of old biases
            fixed = replace(fixed, quantization=replace(fixed.quantization, axis=0))
        if tensor.storage is Storage.FOLDED and tensor.index in given:
            return replace(fixed, data=pack(tensor.data, tensor.type))
        return fixed

    main, others = subgraph.index, (n.index for n in subgraph.nodes if n.index not in span)
    model = edit.replace_operators(model, main, dict.fromkeys(others, ()))
    model = edit.replace_tensors(model, main, dict(enumerate(map(record, subgraph.tensors))))
    model = edit.replace_ends(model, main, [t.index for t in sources], [t.index for t in results])
    model = edit.renumber_subgraphs(model, [main, *called_subgraphs(model, operators)])
    part = replace(edit.strip(model), signatures=(), description=_MARK)
    return edit.prune(part)

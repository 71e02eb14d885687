"""Describes a model from its file alone, so it works on models that cannot be run."""

from collections import Counter
from dataclasses import dataclass

import pytflite.kernels  # noqa: F401  (registers the built-in operators)
from pytflite.arrays import Shape
from pytflite.errors import BadValueError
from pytflite.format.attachments import attached_sizes
from pytflite.format.containers.opening import model_bytes
from pytflite.format.enums import TensorType
from pytflite.format.reader import load_model
from pytflite.format.records import (
    NO_CARD,
    ModelCard,
    Signature,
    SubgraphRecord,
    TensorCard,
    TensorRecord,
)
from pytflite.render.notebook import subgraph_html
from pytflite.runtime.entry import ModelSource
from pytflite.runtime.support import operator_gap, tensor_gap
from pytflite.runtime.wiring import require_sound_indices


@dataclass(frozen=True)
class QuantizationInfo:
    scales: list[float]
    zero_points: list[int]
    axis: int


@dataclass(frozen=True)
class TensorInfo:
    index: int
    name: str
    type: str
    shape: Shape
    shape_signature: Shape  # -1 marks a dimension that may be resized
    quantization: QuantizationInfo | None
    constant_bytes: int
    is_state: bool  # a variable, or the handle of a resource: it outlives an invoke
    card: TensorCard | None


@dataclass(frozen=True)
class NodeInfo:
    index: int
    op: str
    version: int
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


@dataclass(frozen=True)
class SubgraphInfo:
    index: int
    name: str
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    tensors: list[TensorInfo]
    nodes: list[NodeInfo]


@dataclass(frozen=True)
class OperatorInfo:
    op: str
    version: int
    count: int
    is_supported: bool


@dataclass(frozen=True)
class MetadataInfo:
    name: str
    bytes: int
    text: str | None  # if it is printable ASCII


@dataclass(frozen=True)
class ModelInfo:
    description: str
    file_bytes: int
    signatures: list[Signature]
    subgraphs: list[SubgraphInfo]
    operators: list[OperatorInfo]  # commonest first
    unsupported: list[str]
    metadata: list[MetadataInfo]
    card: ModelCard | None
    attached_files: dict[str, int]  # their unpacked sizes
    metadata_faults: list[str]

    def _repr_html_(self) -> str:
        return "".join(subgraph_html(g.index, g.tensors, g.inputs, g.nodes) for g in self.subgraphs)


def info(model: ModelSource) -> ModelInfo:
    """What a model file holds. Nothing is prepared or run."""
    content = model_bytes(model)
    record = load_model(content)
    require_sound_indices(record)
    operators = [operator for graph in record.subgraphs for operator in graph.operators]
    tensors = [tensor for graph in record.subgraphs for tensor in graph.tensors]
    counts = Counter((o.op, o.version, operator_gap(o) is None) for o in operators)
    gaps = (*map(operator_gap, operators), *map(tensor_gap, tensors))
    attached, faults = {}, [record.card_damage] if record.card_damage else []
    try:
        attached = attached_sizes(record)
    except BadValueError as error:
        faults.append(str(error))
    return ModelInfo(
        description=record.description,
        file_bytes=len(content),
        signatures=list(record.signatures),
        subgraphs=[_subgraph(index, graph) for index, graph in enumerate(record.subgraphs)],
        operators=[OperatorInfo(op, v, count, ok) for (op, v, ok), count in counts.most_common()],
        unsupported=list(dict.fromkeys(filter(None, gaps))),
        metadata=[_metadata(name, value) for name, value in record.metadata.items()],
        card=record.card,
        attached_files=attached,
        metadata_faults=faults,
    )


def _subgraph(index: int, graph: SubgraphRecord) -> SubgraphInfo:
    tensors = [_tensor(i, tensor) for i, tensor in enumerate(graph.tensors)]
    nodes = [
        NodeInfo(i, o.op, o.version, o.inputs, o.outputs) for i, o in enumerate(graph.operators)
    ]
    return SubgraphInfo(index, graph.name, graph.inputs, graph.outputs, tensors, nodes)


def quantization_info(tensor: TensorRecord) -> QuantizationInfo | None:
    q = tensor.quantization
    return QuantizationInfo(q.scales.tolist(), q.zero_points.tolist(), q.axis) if q else None


def _tensor(index: int, tensor: TensorRecord) -> TensorInfo:
    return TensorInfo(
        index=index,
        name=tensor.name,
        type=str(tensor.type),
        shape=tensor.shape,
        shape_signature=tensor.shape_signature or tensor.shape,
        quantization=quantization_info(tensor),
        constant_bytes=tensor.data.nbytes if tensor.data else 0,
        is_state=tensor.is_variable or tensor.type is TensorType.RESOURCE,
        card=None if tensor.card is NO_CARD else tensor.card,
    )


def _metadata(name: str, value: bytes) -> MetadataInfo:
    text = value.rstrip(b"\0").decode("latin-1")
    return MetadataInfo(name, len(value), text if text.isascii() and text.isprintable() else None)

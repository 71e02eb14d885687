"""What `pytflite info` prints."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

from pytflite.commands.info.info import ModelInfo, SubgraphInfo, TensorInfo
from pytflite.format.records import ModelCard, TensorCard
from pytflite.format.tensor_names import short_name
from pytflite.render.report import Line, Name, Report, Table
from pytflite.render.text import place_text, shape_text

_TENSOR_HEADERS = (">tensor", "name", "type", "shape", "scale, zero point")


def info_report(result: ModelInfo, title: str, full: bool) -> Report:
    nodes = sum(len(graph.nodes) for graph in result.subgraphs)
    tensors = sum(len(graph.tensors) for graph in result.subgraphs)
    yield Line(title, "bold")
    yield (
        f"bytes: {result.file_bytes:,}   subgraphs: {len(result.subgraphs):,}   "
        f"nodes: {nodes:,}   tensors: {tensors:,}"
    )
    if result.description:
        yield result.description
    yield from _entry_points(result)
    yield from _contents(result)
    if full:
        for graph in result.subgraphs:
            yield from _subgraph(graph)


def _entry_points(model: ModelInfo) -> Report:
    if not any(signature.subgraph == 0 for signature in model.signatures):
        yield from _ends("", model.subgraphs[0], {}, {})
    for signature in model.signatures:
        graph = model.subgraphs[signature.subgraph]
        yield from _ends(
            f" of signature {signature.key}", graph, signature.inputs, signature.outputs
        )


def _ends(
    owner: str, graph: SubgraphInfo, inputs: Mapping[str, int], outputs: Mapping[str, int]
) -> Report:
    """In the order that `run` takes them, and with whole names, since people must type them."""
    sides = (("Inputs", graph.inputs, inputs), ("Outputs", graph.outputs, outputs))
    for title, indices, aliases in sides:
        names = {index: name for name, index in aliases.items()}
        tensors = [graph.tensors[index] for index in indices]
        rows = [_tensor_row(t, names.get(t.index, t.name)) for t in tensors]
        yield Table(_TENSOR_HEADERS, rows, title + owner)


def _contents(model: ModelInfo) -> Report:
    operators = [
        (o.op, o.version, o.count, "yes" if o.is_supported else "NO") for o in model.operators
    ]
    yield Table(("operator", ">version", ">nodes", "supported"), operators, "Operators")
    for graph in model.subgraphs:
        state = [_tensor_row(t, Name(short_name(t.name))) for t in graph.tensors if t.is_state]
        yield Table(_TENSOR_HEADERS, state, f"State of subgraph {graph.index}")
    metadata = [(m.name, f"{m.bytes:,}", Name(m.text or "")) for m in model.metadata]
    yield Table(("name", ">bytes", "text"), metadata, "Metadata")
    yield from _cards(model)
    yield Table(("reason",), [(g,) for g in model.unsupported], "pytflite cannot run this model")


def _cards(model: ModelInfo) -> Report:
    rows = _card_rows("model", model.card)
    for graph in model.subgraphs:
        for index in dict.fromkeys(graph.inputs + graph.outputs):
            role = "input" if index in graph.inputs else "output"
            owner = f"{role} {place_text(graph.index, index)}"
            rows += _card_rows(owner, graph.tensors[index].card)
    yield Table(("of", "field", "value"), rows, "What the metadata says")
    files = [(Name(name), f"{size:,}") for name, size in model.attached_files.items()]
    yield Table(("name", ">bytes"), files, "Files inside the model")
    yield Table(("fault",), [(f,) for f in model.metadata_faults], "Faults in the metadata")


def _card_rows(owner: str, card: ModelCard | TensorCard | None) -> list[tuple[str, str, str]]:
    rows: list[tuple[str, str, str]] = []
    for field, value in asdict(card).items() if card else ():
        if value:
            words = [f"{n:g}" for n in value] if isinstance(value, tuple) else str(value).split()
            rows.append(("" if rows else owner, field.replace("_", " "), " ".join(words)))
    return rows


def _subgraph(graph: SubgraphInfo) -> Report:
    owner = f"subgraph {graph.index} {graph.name}".strip()
    nodes = [(n.index, n.op, _indices(n.inputs), _indices(n.outputs)) for n in graph.nodes]
    yield Table((">node", "operator", "inputs", "outputs"), nodes, f"Nodes of {owner}")
    tensors = [_tensor_row(tensor, Name(short_name(tensor.name))) for tensor in graph.tensors]
    yield Table(_TENSOR_HEADERS, tensors, f"Tensors of {owner}")


def _indices(indices: Sequence[int]) -> str:
    return " ".join("-" if index < 0 else str(index) for index in indices)


def _tensor_row(tensor: TensorInfo, name: str) -> tuple[object, ...]:
    type_ = f"{tensor.type} const" if tensor.constant_bytes else tensor.type
    return tensor.index, name, type_, shape_text(tensor.shape_signature), _quantization(tensor)


def _quantization(tensor: TensorInfo) -> str:
    if (quantization := tensor.quantization) is None:
        return ""
    if len(quantization.scales) == len(quantization.zero_points) == 1:
        return f"{quantization.scales[0]:.6g}, {quantization.zero_points[0]}"
    return f"{len(quantization.scales)} on axis {quantization.axis}"

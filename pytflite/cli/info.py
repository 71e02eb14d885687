"""`pytflite info`."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Annotated

from typer import Option

from pytflite.cli import options
from pytflite.commands.info import ModelInfo, SubgraphInfo, TensorInfo, info
from pytflite.format.records import ModelCard, TensorCard
from pytflite.render.strict_json import print_json
from pytflite.render.terminal import Name, print_table, say, shape_text

_TENSOR_HEADERS = (">tensor", "name", "type", "shape", "scale, zero point")


def command(
    model: options.Model,
    full: Annotated[bool, Option("--full", help="List every node and tensor too.")] = False,
    json: options.Json = False,
) -> None:
    """Show a model's signatures, tensors, operators, state and metadata."""
    result = info(model)
    if json:
        print_json(result)
        return
    nodes = sum(len(graph.nodes) for graph in result.subgraphs)
    tensors = sum(len(graph.tensors) for graph in result.subgraphs)
    say(str(model), "bold")
    say(
        f"bytes: {result.file_bytes:,}   subgraphs: {len(result.subgraphs):,}   "
        f"nodes: {nodes:,}   tensors: {tensors:,}"
    )
    if result.description:
        say(result.description)
    _show_entry_points(result)
    _show_contents(result)
    if full:
        for graph in result.subgraphs:
            _show_subgraph(graph)


def _show_entry_points(model: ModelInfo) -> None:
    if not any(signature.subgraph == 0 for signature in model.signatures):
        _show_ends("", model.subgraphs[0], {}, {})
    for signature in model.signatures:
        graph = model.subgraphs[signature.subgraph]
        _show_ends(f" of signature {signature.key}", graph, signature.inputs, signature.outputs)


def _show_ends(
    owner: str, graph: SubgraphInfo, inputs: Mapping[str, int], outputs: Mapping[str, int]
) -> None:
    """In the order that `run` takes them, and with whole names, since people must type them."""
    sides = (("Inputs", graph.inputs, inputs), ("Outputs", graph.outputs, outputs))
    for title, indices, aliases in sides:
        names = {index: name for name, index in aliases.items()}
        tensors = [graph.tensors[index] for index in indices]
        rows = [_tensor_row(t, names.get(t.index, t.name)) for t in tensors]
        print_table(title + owner, _TENSOR_HEADERS, rows)


def _show_contents(model: ModelInfo) -> None:
    operators = [
        (o.op, o.version, o.count, "yes" if o.is_supported else "NO") for o in model.operators
    ]
    print_table("Operators", ("operator", ">version", ">nodes", "supported"), operators)
    for graph in model.subgraphs:
        state = [_tensor_row(t, Name(t.name)) for t in graph.tensors if t.is_state]
        print_table(f"State of subgraph {graph.index}", _TENSOR_HEADERS, state)
    metadata = [(m.name, f"{m.bytes:,}", Name(m.text or "")) for m in model.metadata]
    print_table("Metadata", ("name", ">bytes", "text"), metadata)
    _show_cards(model)
    print_table("pytflite cannot run this model", ("reason",), [(g,) for g in model.unsupported])


def _show_cards(model: ModelInfo) -> None:
    rows = _card_rows("model", model.card)
    for graph in model.subgraphs:
        prefix = f"{graph.index}/" if graph.index else ""
        for index in dict.fromkeys(graph.inputs + graph.outputs):
            role = "input" if index in graph.inputs else "output"
            rows += _card_rows(f"{role} {prefix}{index}", graph.tensors[index].card)
    print_table("What the metadata says", ("of", "field", "value"), rows)
    files = [(Name(name), f"{size:,}") for name, size in model.attached_files.items()]
    print_table("Files inside the model", ("name", ">bytes"), files)
    print_table("Faults in the metadata", ("fault",), [(f,) for f in model.metadata_faults])


def _card_rows(owner: str, card: ModelCard | TensorCard | None) -> list[tuple[str, str, str]]:
    rows: list[tuple[str, str, str]] = []
    for field, value in asdict(card).items() if card else ():
        if value:
            words = [f"{n:g}" for n in value] if isinstance(value, tuple) else str(value).split()
            rows.append(("" if rows else owner, field.replace("_", " "), " ".join(words)))
    return rows


def _show_subgraph(graph: SubgraphInfo) -> None:
    owner = f"subgraph {graph.index} {graph.name}".strip()
    nodes = [(n.index, n.op, _indices(n.inputs), _indices(n.outputs)) for n in graph.nodes]
    print_table(f"Nodes of {owner}", (">node", "operator", "inputs", "outputs"), nodes)
    tensors = [_tensor_row(tensor, Name(tensor.name)) for tensor in graph.tensors]
    print_table(f"Tensors of {owner}", _TENSOR_HEADERS, tensors)


def _indices(indices: Sequence[int]) -> str:
    return " ".join("-" if index < 0 else str(index) for index in indices)


def _tensor_row(tensor: TensorInfo, name: str | Name) -> tuple[object, ...]:
    type_ = f"{tensor.type} const" if tensor.constant_bytes else tensor.type
    return tensor.index, name, type_, shape_text(tensor.shape_signature), _quantization(tensor)


def _quantization(tensor: TensorInfo) -> str:
    if (quantization := tensor.quantization) is None:
        return ""
    if len(quantization.scales) == len(quantization.zero_points) == 1:
        return f"{quantization.scales[0]:.6g}, {quantization.zero_points[0]}"
    return f"{len(quantization.scales)} on axis {quantization.axis}"

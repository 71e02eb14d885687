"""The one way to change a model. Each function returns a new model and leaves the old one alone.

A tensor keeps its index until `renumber_tensors` or `prune`, so make those edits last. Each edit
walks its whole subgraph, so give it all the changes of its kind at once.

Whatever else in the file describes the graph stays true, or is dropped:

- A signature follows any renumbering. It goes with its subgraph, or if that is given other inputs
  or loses an output.
- TFLITE_METADATA and the cards go if inputs or outputs change, or if their subgraph moves.
- The offline plan follows any renumbering. It goes if a size or a lifetime may have changed.
- Control dependencies go if operators change or subgraphs move.

After changing the types that operators work on, call `update_versions`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from pytflite.errors import ModelError
from pytflite.format import metadata
from pytflite.format.offline_plan import OFFLINE_PLAN, offline_offsets, with_offline_plan
from pytflite.format.options import Options
from pytflite.format.records import (
    ABSENT,
    NO_CARD,
    NO_DEBUG_METADATA,
    Model,
    OperatorRecord,
    Signature,
    SubgraphRecord,
    TensorRecord,
)
from pytflite.format.topology import CALLEE_OPTIONS, called_subgraphs, used_tensors
from pytflite.format.versions import MIN_RUNTIME, need_of, read_release, stored_release

_CONTROL_DEPENDENCIES = "model_control_dependencies"  # pairs of nodes, for each subgraph

_Renumber = Callable[[int], int]


def replace_tensors(model: Model, subgraph: int, changed: Mapping[int, TensorRecord]) -> Model:
    """Put new records at these indices. Each takes over the card of the one that it replaces."""
    graph = model.subgraph(subgraph)
    tensors = list(graph.tensors)
    for index, tensor in changed.items():
        tensors[index] = replace(tensor, card=tensors[index].card)
    if any(_footprint(tensors[i]) != _footprint(graph.tensors[i]) for i in changed):
        model = _without_metadata(model, OFFLINE_PLAN)
    return _with_subgraph(model, subgraph, replace(graph, tensors=tuple(tensors)))


def insert_tensors(
    model: Model, subgraph: int, added: Iterable[TensorRecord]
) -> tuple[Model, range]:
    """Add tensors after the others. Returns the model, and their indices."""
    graph = model.subgraph(subgraph)
    tensors = (*graph.tensors, *(replace(tensor, card=NO_CARD) for tensor in added))
    model = _with_subgraph(model, subgraph, replace(graph, tensors=tensors))
    return _without_metadata(model, OFFLINE_PLAN), range(len(graph.tensors), len(tensors))


def replace_operators(
    model: Model, subgraph: int, changed: Mapping[int, Iterable[OperatorRecord]]
) -> Model:
    """Put any number of operators in the place of each of these nodes.

    `{3: []}` removes node 3, and `{3: [dequantize, layer, quantize]}` inserts two around it.
    """
    graph = model.subgraph(subgraph)
    runs: list[Iterable[OperatorRecord]] = [[operator] for operator in graph.operators]
    for node, run in changed.items():
        runs[node] = run
    operators = tuple(operator for run in runs for operator in run)
    model = _with_subgraph(model, subgraph, replace(graph, operators=operators))
    return _without_metadata(model, OFFLINE_PLAN, _CONTROL_DEPENDENCIES)


def replace_ends(
    model: Model, subgraph: int, inputs: Sequence[int], outputs: Sequence[int]
) -> Model:
    """Give a subgraph other inputs and outputs. Nodes that call it are not changed to fit."""
    graph = model.subgraph(subgraph)
    changed = replace(graph, inputs=tuple(inputs), outputs=tuple(outputs))
    if (changed.inputs, changed.outputs) == (graph.inputs, graph.outputs):
        return model
    if set(inputs) != set(graph.inputs) or not set(outputs) >= set(graph.outputs):
        others = tuple(s for s in model.signatures if s.subgraph != subgraph)
        model = replace(model, signatures=others)
    return _without_cards(_without_metadata(_with_subgraph(model, subgraph, changed), OFFLINE_PLAN))


def update_versions(model: Model, subgraph: int) -> Model:
    """Raise each operator's version, and the model's `min_runtime_version`, to what types need."""
    graph = model.subgraph(subgraph)
    needs = [need_of(operator, graph.tensors) for operator in graph.operators]
    operators = tuple(
        replace(operator, version=max(operator.version, need.version)) if need else operator
        for operator, need in zip(graph.operators, needs, strict=True)
    )
    model = _with_subgraph(model, subgraph, replace(graph, operators=operators))
    release = max((need.release for need in needs if need), default=())
    if MIN_RUNTIME in model.metadata and release > read_release(model.metadata[MIN_RUNTIME]):
        return replace(model, metadata={**model.metadata, MIN_RUNTIME: stored_release(release)})
    return model


def prune(model: Model) -> Model:
    """Drop the subgraphs that no entry point reaches, and the tensors that nothing refers to."""
    entries = {0, *(signature.subgraph for signature in model.signatures)}
    operators = [operator for index in entries for operator in model.subgraph(index).operators]
    model = renumber_subgraphs(model, sorted({*entries, *called_subgraphs(model, operators)}))
    used = [used_tensors(graph) for graph in model.subgraphs]
    for signature in model.signatures:
        used[signature.subgraph].update(signature.inputs.values(), signature.outputs.values())
    return renumber_tensors(model, [sorted(indices) for indices in used])


def renumber_tensors(model: Model, orders: Sequence[Sequence[int]]) -> Model:
    """Keep these tensors of each subgraph, in this order. Those left out must be unused."""
    renumberings = [
        _renumbering(order, len(graph.tensors), "tensor")
        for graph, order in zip(model.subgraphs, orders, strict=True)
    ]
    renumbered = replace(
        model,
        subgraphs=tuple(map(_renumbered_subgraph, model.subgraphs, orders, renumberings)),
        signatures=tuple(
            _renumbered_signature(signature, renumberings[signature.subgraph])
            for signature in model.signatures
        ),
    )
    if (plan := _sound_plan(model)) is None:
        return _without_metadata(renumbered, OFFLINE_PLAN)
    rows = zip(plan, orders, strict=True)
    return with_offline_plan(renumbered, [[row[i] for i in order] for row, order in rows])


def renumber_subgraphs(model: Model, order: Sequence[int]) -> Model:
    """Keep these subgraphs, in this order. Those left out must not be called by those kept."""
    if list(order) == list(range(len(model.subgraphs))):
        return model
    new, kept = _renumbering(order, len(model.subgraphs), "subgraph"), set(order)
    subgraphs = tuple(
        replace(graph, operators=tuple(_renumbered_calls(o, new) for o in graph.operators))
        for graph in map(model.subgraph, order)
    )
    signatures = tuple(
        replace(s, subgraph=new(s.subgraph)) for s in model.signatures if s.subgraph in kept
    )
    renumbered = replace(model, subgraphs=subgraphs, signatures=signatures)
    renumbered = _without_metadata(renumbered, OFFLINE_PLAN, _CONTROL_DEPENDENCIES)
    # Micro's clock starts in subgraph 0, so a plan holds only while that one stays first.
    if order[0] == 0 and (plan := _sound_plan(model)) is not None:
        renumbered = with_offline_plan(renumbered, [plan[index] for index in order])
    described = {0, *(i for i, graph in enumerate(model.subgraphs) if _has_cards(graph))}
    stay_put = all(index in kept and new(index) == index for index in described)
    return renumbered if stay_put else _without_cards(renumbered)


def strip(model: Model) -> Model:
    """Only the subgraphs and signatures, with every buffer inside the flatbuffer if it fits."""
    subgraphs = tuple(
        replace(
            graph,
            tensors=tuple(replace(t, card=NO_CARD, is_appended=False) for t in graph.tensors),
            operators=tuple(
                replace(o, has_appended_options=False, debug_metadata_index=NO_DEBUG_METADATA)
                for o in graph.operators
            ),
            debug_metadata_index=NO_DEBUG_METADATA,
        )
        for graph in model.subgraphs
    )
    return Model(subgraphs, model.signatures)


def _footprint(tensor: TensorRecord) -> tuple[object, ...]:
    """What decides how much of Micro's arena a tensor takes."""
    return tensor.type, tensor.shape, tensor.is_variable, bool(tensor.data)


def _with_subgraph(model: Model, index: int, graph: SubgraphRecord) -> Model:
    subgraphs = list(model.subgraphs)
    subgraphs[index] = graph
    return replace(model, subgraphs=tuple(subgraphs))


def _without_metadata(model: Model, *names: str) -> Model:
    return replace(model, metadata={k: v for k, v in model.metadata.items() if k not in names})


def _has_cards(graph: SubgraphRecord) -> bool:
    return any(tensor.card is not NO_CARD for tensor in graph.tensors)


def _without_cards(model: Model) -> Model:
    subgraphs = tuple(
        replace(graph, tensors=tuple(replace(tensor, card=NO_CARD) for tensor in graph.tensors))
        if _has_cards(graph)
        else graph
        for graph in model.subgraphs
    )
    model = replace(model, subgraphs=subgraphs, card=None, card_damage=None)
    return _without_metadata(model, metadata.ENTRY)


def _sound_plan(model: Model) -> list[list[int | None]] | None:
    try:
        return offline_offsets(model) if OFFLINE_PLAN in model.metadata else None
    except ModelError:
        return None


def _renumbering(order: Sequence[int], count: int, noun: str) -> _Renumber:
    for index in order:
        if not 0 <= index < count:
            raise ModelError(f"there is no {noun} {index}")
    numbers = {old: new for new, old in enumerate(order)}

    def renumber(old: int) -> int:
        if old not in numbers:
            raise ModelError(f"{noun} {old} is left out, and is still in use")
        return numbers[old]

    return renumber


def _renumbered_subgraph(
    graph: SubgraphRecord, order: Sequence[int], new: _Renumber
) -> SubgraphRecord:
    def all_new(indices: Iterable[int]) -> tuple[int, ...]:
        return tuple(ABSENT if index == ABSENT else new(index) for index in indices)

    def moved(tensor: TensorRecord) -> TensorRecord:
        if not (blocks := tensor.block_quantization):
            return tensor
        scales, zero_points = all_new((blocks.scales_tensor, blocks.zero_points_tensor))
        blocks = replace(blocks, scales_tensor=scales, zero_points_tensor=zero_points)
        return replace(tensor, block_quantization=blocks)

    return replace(
        graph,
        tensors=tuple(moved(graph.tensors[index]) for index in order),
        operators=tuple(
            replace(
                operator,
                inputs=all_new(operator.inputs),
                outputs=all_new(operator.outputs),
                intermediates=all_new(operator.intermediates),
            )
            for operator in graph.operators
        ),
        inputs=all_new(graph.inputs),
        outputs=all_new(graph.outputs),
    )


def _renumbered_signature(signature: Signature, new: _Renumber) -> Signature:
    inputs, outputs = (
        {name: new(index) for name, index in side.items()}
        for side in (signature.inputs, signature.outputs)
    )
    return replace(signature, inputs=inputs, outputs=outputs)


def _renumbered_calls(operator: OperatorRecord, new: _Renumber) -> OperatorRecord:
    table, values = operator.options.table, dict(operator.options)
    for name in CALLEE_OPTIONS.get(table, ()):
        old = values.get(name, 0)
        values[name] = tuple(map(new, old)) if isinstance(old, tuple | list) else new(old)
    return replace(operator, options=Options(table, **values))

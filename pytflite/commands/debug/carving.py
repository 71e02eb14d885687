"""The smallest model around one subgraph: what it does not use is dropped, the rest renumbered."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from pytflite.format.options import Options
from pytflite.format.records import ABSENT, Model, OperatorRecord, SubgraphRecord, TensorRecord


def carve(model: Model, main: SubgraphRecord) -> Model:
    """A model of `main`, and of the subgraphs of `model` that it calls."""
    callees = callees_of(model, main.operators)
    numbers = {old: new for new, old in enumerate(callees, start=1)}
    subgraphs = [_without_unused_tensors(main), *(model.subgraphs[index] for index in callees)]
    return Model(
        tuple(
            replace(subgraph, operators=tuple(_recalled(o, numbers) for o in subgraph.operators))
            for subgraph in subgraphs
        ),
        description="Extracted by pytflite",
    )


def callees_of(model: Model, operators: Iterable[OperatorRecord]) -> list[int]:
    """The subgraphs that the operators call, directly or not."""
    found: list[int] = []
    pending = list(operators)
    while pending:
        for indices in _subgraph_options(pending.pop(0)).values():
            for index in np.ravel(indices).tolist():
                if index not in found:
                    found.append(index)
                    pending += model.subgraphs[index].operators
    return found


def _subgraph_options(operator: OperatorRecord) -> dict[str, int | tuple[int, ...]]:
    """The schema names each such option "..._subgraph_index" or "..._subgraph_indices"."""
    return {name: value for name, value in operator.options.items() if "_subgraph_ind" in name}


def _recalled(operator: OperatorRecord, numbers: Mapping[int, int]) -> OperatorRecord:
    changed = {
        name: tuple(numbers[index] for index in old) if isinstance(old, tuple) else numbers[old]
        for name, old in _subgraph_options(operator).items()
    }
    return replace(
        operator, options=Options(operator.options.table, **{**operator.options, **changed})
    )


def _without_unused_tensors(subgraph: SubgraphRecord) -> SubgraphRecord:
    used = {i for o in subgraph.operators for i in (*o.inputs, *o.outputs, *o.intermediates)}
    for index in used - {ABSENT}:
        if blocks := subgraph.tensors[index].block_quantization:
            used |= {blocks.scales_tensor, blocks.zero_points_tensor}
    kept = sorted(used - {ABSENT})
    numbers = {old: new for new, old in enumerate(kept)} | {ABSENT: ABSENT}

    def renumbered(indices: Iterable[int]) -> tuple[int, ...]:
        return tuple(numbers[index] for index in indices)

    def moved(tensor: TensorRecord) -> TensorRecord:
        if not (blocks := tensor.block_quantization):
            return tensor
        scales, zero_points = renumbered((blocks.scales_tensor, blocks.zero_points_tensor))
        blocks = replace(blocks, scales_tensor=scales, zero_points_tensor=zero_points)
        return replace(tensor, block_quantization=blocks)

    return SubgraphRecord(
        tensors=tuple(moved(subgraph.tensors[index]) for index in kept),
        operators=tuple(
            replace(
                operator,
                inputs=renumbered(operator.inputs),
                outputs=renumbered(operator.outputs),
                intermediates=renumbered(operator.intermediates),
            )
            for operator in subgraph.operators
        ),
        inputs=renumbered(subgraph.inputs),
        outputs=renumbered(subgraph.outputs),
        name=subgraph.name,
    )

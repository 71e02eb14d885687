"""How one element of a quantised node's output comes about, under each numerics profile."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pytflite.arrays import Shape
from pytflite.commands.debug.derivation import Line, Value, can_explain, derive
from pytflite.errors import BadIndexError, UnsupportedError
from pytflite.interpreter.steps import Step
from pytflite.numerics.profile import PROFILES
from pytflite.runtime.graph import Graph
from pytflite.runtime.replay import replay


@dataclass(frozen=True)
class Stage:
    name: str
    values: dict[str, Value]  # by profile; None where a profile has no such stage


@dataclass(frozen=True)
class Explanation:
    element: Shape
    stages: list[Stage]
    results: dict[str, int]  # by profile
    parts_at: str | None  # the stage that decides, if the results differ
    differing_count: int  # elements of the whole output on which the profiles differ


def explain(step: Step, element: int | Sequence[int] | None = None) -> Explanation:
    """The derivation of one output element, given by its position or its flat index.

    By default that is the first on which the profiles differ, or else the first of all.
    """
    node = step._node
    if not can_explain(node):
        raise UnsupportedError(
            f"{node} cannot be explained: only quantised CONV_2D, DEPTHWISE_CONV_2D, "
            "FULLY_CONNECTED, ADD, SUB and MUL can"
        )
    inputs, model, options = [t.data for t in step.inputs], step._graph.model, step._graph.options
    replays = {
        name: replay(node, inputs, Graph(model, replace(options, profile=profile)))
        for name, profile in PROFILES.items()
    }
    outputs = np.stack([replayed.outputs[0].data for replayed in replays.values()])
    differing = np.flatnonzero((outputs != outputs[0]).any(axis=0))
    if element is None:
        element = int(differing[0]) if differing.size else 0
    position = _position(element, outputs.shape[1:])
    results = {name: int(replayed.outputs[0].data[position]) for name, replayed in replays.items()}
    lines = _side_by_side({name: derive(replayed, position) for name, replayed in replays.items()})
    diverging = (name for name, row in lines.items() if _outcomes_differ(row))
    return Explanation(
        element=position,
        stages=[
            Stage(name, {profile: line.value for profile, line in row.items()})
            for name, row in lines.items()
        ],
        results=results,
        parts_at=next(diverging) if len(set(results.values())) > 1 else None,
        differing_count=differing.size,
    )


def _position(element: int | Sequence[int], shape: Shape) -> Shape:
    try:
        flat = (
            np.ravel_multi_index(tuple(element), shape)
            if isinstance(element, Sequence)
            else element
        )
        return tuple(map(int, np.unravel_index(flat, shape)))
    except (TypeError, ValueError):
        raise BadIndexError(
            f"there is no element {element} in an output of shape {list(shape)}"
        ) from None


def _side_by_side(derivations: Mapping[str, list[Line]]) -> dict[str, dict[str, Line]]:
    """For each stage, each profile's line. Every profile's stages keep their order."""
    names: list[str] = []
    for lines in derivations.values():
        at = 0
        for line in lines:
            if line.name not in names:
                names.insert(at, line.name)
            at = names.index(line.name) + 1
    found = {(profile, line.name): line for profile, lines in derivations.items() for line in lines}
    return {
        name: {profile: found.get((profile, name), Line(name, None)) for profile in derivations}
        for name in names
    }


def _outcomes_differ(row: Mapping[str, Line]) -> bool:
    return len({line.outcome for line in row.values()}) > 1

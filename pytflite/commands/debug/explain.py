"""How one element of a quantised node's output comes about, under each numerics profile."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pytflite.arrays import Shape
from pytflite.commands.debug.derivation import Line, Value, can_explain, derive
from pytflite.errors import BadIndexError, OperatorError, UnsupportedError
from pytflite.interpreter.steps import Step
from pytflite.numerics.profile import numerics_names, profile_named
from pytflite.runtime.graph import Graph
from pytflite.runtime.node import Node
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
    groups: list[list[str]]  # of profiles whose stages are all the same
    refusals: dict[str, str]  # why each profile that is left out cannot run the node
    parting: tuple[str, str] | None  # the step's own profile, and the first with another result
    parts_at: str | None  # the stage that decides between those two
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
    replays, refusals = _replay_under_each_profile(step)
    outputs = np.stack([replayed.outputs[0].data for replayed in replays.values()])
    differing = np.flatnonzero((outputs != outputs[0]).any(axis=0))
    if element is None:
        element = int(differing[0]) if differing.size else 0
    position = _position(element, outputs.shape[1:])
    results = {name: int(replayed.outputs[0].data[position]) for name, replayed in replays.items()}
    derivations = {name: derive(replayed, position) for name, replayed in replays.items()}
    groups: dict[tuple[Line, ...], list[str]] = {}
    for name, derivation in derivations.items():
        groups.setdefault(tuple(derivation), []).append(name)
    own = step._graph.options.profile.name
    other = next((name for name in results if results[name] != results[own]), None)
    return Explanation(
        element=position,
        stages=[
            Stage(name, {profile: line.value for profile, line in row.items()})
            for name, row in _side_by_side(derivations).items()
        ],
        results=results,
        groups=list(groups.values()),
        refusals=refusals,
        parting=(own, other) if other else None,
        parts_at=_first_to_differ({n: derivations[n] for n in (own, other)}) if other else None,
        differing_count=differing.size,
    )


def _replay_under_each_profile(step: Step) -> tuple[dict[str, Node], dict[str, str]]:
    """The node as each profile ran it, and why any other profile could not."""
    inputs, model, options = [t.data for t in step.inputs], step._graph.model, step._graph.options
    replays, refusals = {}, {}
    for name in numerics_names():
        graph = Graph(model, replace(options, profile=profile_named(name)))
        try:
            replays[name] = replay(step._node, inputs, graph)
        except OperatorError as error:
            if name == options.profile.name:
                raise
            refusals[name] = str(error).splitlines()[0].removeprefix(f"{step._node}: ")
    return replays, refusals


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


def _first_to_differ(derivations: Mapping[str, list[Line]]) -> str:
    rows = _side_by_side(derivations).items()
    return next(name for name, row in rows if len({line.outcome for line in row.values()}) > 1)

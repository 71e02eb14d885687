"""Decides which file or array goes to which input."""

import logging
import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from pytflite.arrays import Array
from pytflite.errors import BadValueError
from pytflite.inputs.input_array import InputArray
from pytflite.inputs.ports import Port
from pytflite.inputs.readers.bundles import is_bundle, member_array, read_bundle
from pytflite.inputs.request import Inputs, Source
from pytflite.inputs.shapes import count_samples

log = logging.getLogger(__name__)

_INPUT_PREFIXES = ("in", "x", "arr_")


def match_sources(inputs: Inputs, ports: Sequence[Port]) -> dict[Port, list[Source]]:
    """The sources of each port that is not to be made up.

    Names come first. If one port is then left, it gets all the other sources.
    """
    matched = _named(inputs.named, ports)
    free = [port for port in ports if port not in matched]
    if len(ports) == len(free) == 1 and inputs.sources:
        return {free[0]: list(inputs.sources)}
    in_order: list[Source] = []
    for source in inputs.sources:
        if not (free and is_bundle(source)):
            in_order.append(source)
            continue
        shown, bundle = repr(os.fspath(source)), read_bundle(source)
        if (called := keys_by_name(bundle, ports)) and called.keys().isdisjoint(free):
            raise BadValueError(f"{_names([*called])} is given twice: by name, and in {shown}")
        if not called and _go_in_order(bundle, free):
            in_order += [_member(bundle, key, shown) for key in bundle]
        else:
            for port, array in match_members(bundle, free, shown).items():
                matched.setdefault(port, []).append(array)
    free = [port for port in free if port not in matched]
    if len(free) == 1 and in_order:
        return matched | {free[0]: in_order}
    if len(in_order) > len(free):
        raise BadValueError(
            f"{len(matched) + len(in_order)} inputs are given, and the model takes "
            f"{_names(ports)}. Several samples go in a folder or a stacked array for each input"
        )
    if (missing := _names(free[len(in_order) :])) and not inputs.random:
        raise BadValueError(f"nothing is given for {missing}: add a file for each, or --random")
    if by_stem := _called_after(in_order, free):
        return matched | by_stem
    if in_order:
        filled = _names(free[: len(in_order)])
        log.info("inputs without a name fill %s in that order (see name=file)", filled)
    return matched | {port: [source] for port, source in zip(free, in_order, strict=False)}


def match_members(
    bundle: Mapping[str, Any], ports: Sequence[Port], shown: str
) -> dict[Port, InputArray]:
    """The arrays of a .npz or JSON file that have the ports' names or, if none has, shapes."""
    if len(bundle) == len(ports) == 1:
        return {ports[0]: _member(bundle, next(iter(bundle)), shown)}
    keys = named = keys_by_name(bundle, ports)
    if not named:
        keys = keys_by_shape({key: _member(bundle, key, shown).values for key in bundle}, ports)
    if not keys:
        raise BadValueError(
            f"{shown} holds the arrays {list(bundle)}, and none has the name or the shape of an "
            f"input: {_names(ports)}"
        )
    arrays = {port: _member(bundle, key, shown) for port, key in keys.items()}
    for port in () if named else keys:
        arrays[port].conversions.append(f"{keys[port]!r} chosen by its shape")
    if unused := [key for key in bundle if key not in keys.values()]:
        next(iter(arrays.values())).conversions.append(f"left out {unused}")
    return arrays


def keys_by_name(keys: Collection[str], ports: Sequence[Port]) -> dict[Port, str]:
    return {port: name for port in ports for name in reversed(port.names) if name in keys}


def keys_by_shape(
    arrays: Mapping[str, Array], ports: Sequence[Port], spare: int = 0
) -> dict[Port, str]:
    """An array that fits each port in turn, for as long as more than `spare` arrays are left."""
    found: dict[Port, str] = {}
    for port in ports:
        left = [key for key in arrays if key not in found.values()]
        fitting = [k for k in left if any(count_samples(arrays[k].shape, t) for t in port.tensors)]
        if len(left) <= spare or not fitting:
            continue
        likely = [key for key in fitting if key.lower().startswith(_INPUT_PREFIXES)]
        if len(fitting) > 1 and not likely:
            raise BadValueError(
                f"each of the arrays {fitting} could be the input {port.name!r}: give the right "
                "one that name"
            )
        found[port] = (likely or fitting)[0]
    return found


def _named(sources: Mapping[str, Source], ports: Sequence[Port]) -> dict[Port, list[Source]]:
    by_name = {name: port for port in ports for name in port.names} | {p.name: p for p in ports}
    matched = {}
    for name, source in sources.items():
        if name not in by_name:
            raise BadValueError(f"there is no input {name!r}: the inputs are {_names(ports)}")
        if by_name[name] in matched:
            raise BadValueError(f"the input {by_name[name].name!r} is given twice")
        matched[by_name[name]] = [source]
    return matched


def _called_after(sources: Sequence[Source], ports: Sequence[Port]) -> dict[Port, list[Source]]:
    """Files that all have inputs' names go to those inputs, in whatever order they come."""
    stems = {Path(s).stem: s for s in sources if isinstance(s, str | os.PathLike)}
    keys = keys_by_name(stems, ports)
    if len(set(keys.values())) < len(sources):
        return {}
    return {port: [stems[key]] for port, key in keys.items()}


def _go_in_order(keys: Collection[str], ports: Sequence[Port]) -> bool:
    """A lone array does, and so do those that NumPy numbered, unless they are too many."""
    is_numbered = list(keys) == [f"arr_{number}" for number in range(len(keys))]
    return len(keys) == 1 or (is_numbered and 0 < len(keys) <= len(ports))


def _member(bundle: Mapping[str, Any], key: str, shown: str) -> InputArray:
    origin = shown if len(bundle) == 1 else f"{key!r} in {shown}"
    return InputArray(origin, member_array(bundle[key], origin))


def _names(ports: Sequence[Port]) -> list[str]:
    return [port.name for port in ports]

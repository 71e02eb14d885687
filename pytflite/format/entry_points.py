"""Where a model can be entered, and what its inputs and outputs are called there."""

from collections.abc import Mapping, Sequence

from pytflite.errors import BadValueError
from pytflite.format.records import Model, Signature, SubgraphRecord
from pytflite.plain_data import plain_data


@plain_data()
class EntryPoint:
    """Inputs and outputs are tensor indices, in the subgraph's order, by the names users type."""

    signature: str | None
    subgraph: int
    inputs: dict[str, int]
    outputs: dict[str, int]


def find_entry_point(model: Model, key: str | None = None) -> EntryPoint:
    """The signature with this key or, with none, the first subgraph."""
    if key is None:
        signature = next((s for s in model.signatures if s.subgraph == 0), None)
    else:
        signature = find_signature(model, key)
    index = signature.subgraph if signature else 0
    subgraph = model.subgraph(index)
    return EntryPoint(
        signature.key if signature else None,
        index,
        unique_names(subgraph, subgraph.inputs, signature.inputs if signature else {}),
        unique_names(subgraph, subgraph.outputs, signature.outputs if signature else {}),
    )


def find_signature(model: Model, key: str | None) -> Signature:
    """The signature with this key, or the only one if `key` is None."""
    signatures = {signature.key: signature for signature in model.signatures}
    if key is None and len(signatures) == 1:
        return model.signatures[0]
    if key is None or key not in signatures:
        wanted = "a signature key is needed" if key is None else f"there is no signature {key!r}"
        raise BadValueError(f"{wanted}: the model's signatures are {list(signatures)}")
    return signatures[key]


def unique_names(
    subgraph: SubgraphRecord, indices: Sequence[int], aliases: Mapping[str, int]
) -> dict[str, int]:
    """Each tensor under its aliases, or else its own name, made unlike every other."""
    aliases_of: dict[int, list[str]] = {}
    for alias, index in aliases.items():
        aliases_of.setdefault(index, []).append(alias)
    named: dict[str, int] = {}
    for index in dict.fromkeys(indices):
        for name in aliases_of.get(index) or [subgraph.tensors[index].name]:
            while not name or name in named:
                name += f"#{index}"
            named[name] = index
    return named

"""The sentences that say whether a comparison passed, what it covered, and what went wrong."""

from collections.abc import Iterator

from pytflite.commands.compare.records import Collapse, Comparison, Coverage, Layer, Unpaired
from pytflite.render.text import counted, place_text, share_text

_MOST_NAMED = 3
_MOST_CAUSES = 6


def verdict(result: Comparison) -> list[str]:
    """The first line says whether it passed."""
    lines = list(_faults(result)) or [f"No divergence in {counted(len(result.layers), 'tensor')}."]
    first, moved = result.first_divergence, []
    for layer in result.layers:
        is_said = layer is first and (layer.problem or "").endswith(str(layer.rearranged))
        if layer.output is not None and layer.rearranged and not is_said:
            moved.append(f"The output {layer.output!r} is {layer.rearranged}.")
    if len(moved) > _MOST_NAMED:
        moved[_MOST_NAMED:] = [f"So are {len(moved) - _MOST_NAMED:,} more, which --json lists."]
    return [*lines, *moved, *_profiles(result), *_coverage(result)]


def reasons(result: Comparison, most: int | None = _MOST_CAUSES) -> list[str]:
    """Where accuracy is lost and why, with the layers that matter most first."""
    lines = []
    if fall := result.collapse:
        before = f"from {fall.sqnr_before:.1f} " * (fall.sqnr_before < float("inf"))
        lines.append(
            f"The accumulated SQNR falls most at {title(fall)}: {before}to {fall.sqnr:.1f} dB."
        )
    leading = [*filter(None, [result.first_divergence]), *result.worst]
    at_fall = [
        x for x in result.layers if fall and (x.subgraph, x.node) == (fall.subgraph, fall.node)
    ]
    # What spoils a layer is often the range of the one before it.
    by_channel = [x for x in result.layers if any(cause.kind == "channel" for cause in x.causes)]
    layers = [*leading[:1], *at_fall, *by_channel[:2], *leading, *result.layers]
    causes = [*dict.fromkeys(f"At {title(x)}, {cause.text}." for x in layers for cause in x.causes)]
    if most is not None and len(causes) > most:
        causes[most:] = [f"--json and --html list {len(causes) - most:,} more."]
    return lines + causes


def place(item: Layer | Unpaired | Collapse) -> str:
    return "" if item.node is None else place_text(item.subgraph, item.node)


def title(item: Layer | Collapse) -> str:
    if isinstance(item, Layer) and item.node is None:
        return f"{item.op} {item.name!r}"
    return f"node {place(item)} ({item.op})"


def _faults(result: Comparison) -> Iterator[str]:
    if failure := result.failure:
        yield from f"On sample {failure.sample}, {failure.message}".splitlines()
    if first := result.first_divergence:
        yield f"First divergence: {title(first)}: {first.problem}."
        if first.node is not None:
            yield f"Its tensor is {first.tensor}, {first.short_name!r}."
        if result.native_fault:
            yield f"A known fault applies to this node: {result.native_fault}."
    for item in result.unpaired:
        if item.is_missing_output:
            yield f"Only the {item.side} has the output {item.name!r}."
    for part in result.coverage:
        if part.passed is False and part.reason:
            yield f"The signature {part.signature!r} fails: {part.reason}."


def _profiles(result: Comparison) -> Iterator[str]:
    if names := result.reproduced_by:
        alike = ", which these data cannot separate" * (len(names) > 1)
        yield f"These are the integers of {' and of '.join(names)}{alike}."
    if result.passes_under_xnnpack:
        yield "It passes with --numerics xnnpack, which is how LiteRT runs it by default."
    elif result.passes_under_xnnpack is not None:
        yield "It fails with --numerics xnnpack too."


def _coverage(result: Comparison) -> Iterator[str]:
    for part in result.coverage:
        if part.passed is None:
            yield f"The signature {part.signature!r} was not compared: {part.reason}."
        elif len(result.coverage) > 1 and not part.reason:
            yield _signature_line(part)
        if part.uncompared_outputs and part.samples and result.passed:
            yield f"Outputs that were not compared: {_listed(part.uncompared_outputs)}."
        if part.unreadable_samples:
            yield f"{counted(part.unreadable_samples, 'file')} could not be read as a sample."
    yield from _prefixes(result)
    if arrays := tuple(item.name for item in result.unpaired if item.op == "array"):
        yield f"{counted(len(arrays), 'array')} had no tensor to compare with: {_listed(arrays)}."
    if excused := sum(layer.excused is not None for layer in result.layers):
        first = next(layer for layer in result.layers if layer.excused)
        yield f"{counted(excused, 'difference')} did not count. At {title(first)}, {first.excused}."
    is_made_up = any(part.is_made_up and part.passed is False for part in result.coverage)
    if is_made_up and result.collapse:
        yield "The inputs were made up, and a quantised model may do far better on real ones."


def _prefixes(result: Comparison) -> Iterator[str]:
    if not (cut := [layer for layer in result.layers if layer.unrecorded_values]):
        return
    compared = sum(layer.error.values for layer in result.layers if layer.error)
    total = compared + sum(layer.unrecorded_values for layer in cut)
    yield (
        f"Only the first values of {counted(len(cut), 'tensor')} were recorded, so this covers "
        f"{compared:,} of {total:,} values ({share_text(compared / total, 1)})."
    )
    first = result.first_divergence
    if first and result.layers.index(cut[0]) < result.layers.index(first):
        yield "An earlier node may differ too, in values that were not recorded."


def _signature_line(part: Coverage) -> str:
    samples = counted(part.samples, "made-up sample" if part.is_made_up else "sample")
    name = "The first subgraph" if part.signature is None else f"The signature {part.signature!r}"
    outcome = "passes" if part.passed else "fails"
    return f"{name} {outcome}, in {counted(part.tensors, 'tensor')} on {samples}."


def _listed(names: tuple[str, ...]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(map(repr, names[:_MOST_NAMED])) + f" and {more:,} more" * (more > 0)

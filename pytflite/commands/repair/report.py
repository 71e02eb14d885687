"""A repair, as it is printed."""

from itertools import groupby

from pytflite.commands.repair.plan import Remedy
from pytflite.commands.repair.records import BeforeAfter, Repair, SignatureRepair
from pytflite.render.report import Line, Name, Report, Table
from pytflite.render.text import share_text

_WORST_LAYERS = 5
_REMEDIES: dict[Remedy, str] = {
    "constraints": "scales made to keep the specification",
    "ranges": "ranges measured again",
    "weights": "weights and biases quantised again",
    "int8": "uint8 layers in int8, with a scale for each channel",
    "equalization": "channels evened out",
    "concatenation": "parts of an output kept apart",
    "input-scale": "inputs rescaled",
    "output-scale": "outputs rescaled",
    "8-bit-weights": "weights in 8 bits",
    "int16": "layers in 16 bits",
    "float": "layers in float",
}


def text_report(result: Repair) -> Report:
    rescaled = [end for signature in result.signatures for end in signature.rescaled]
    for end in rescaled:
        old, new = end.before, end.after
        yield Line(
            f"The {end.role} {end.name!r} now has the scale {new.scale:.7g} and zero point "
            f"{new.zero_point}, in place of {old.scale:.7g} and {old.zero_point}.",
            "bold yellow",
        )
    if rescaled:
        yield from ("A program that does not read these from the model must be changed.", "")
    yield from _verdict(result)
    for signature in result.signatures:
        if len(result.signatures) > 1:
            yield from ("", Line(f"Signature {signature.signature!r}", "bold"))
        yield from _details(signature)
    if result.output:
        yield f"The file has {result.bytes.after:,} bytes, and had {result.bytes.before:,}."
    yield from result.notes


def _verdict(result: Repair) -> Report:
    before = min(signature.sqnr.before for signature in result.signatures)
    after = min(signature.sqnr.after for signature in result.signatures)
    aim = f"{'reaches' if result.passed else 'misses'} the aim of {result.min_sqnr:g} dB"
    if result.output:
        text = f"Wrote {result.output}: the SQNR went from {before:.1f} to {after:.1f} dB"
    else:
        text = f"Nothing helps, so nothing was written. The SQNR is {before:.1f} dB"
    yield Line(f"{text}, which {aim}.", "bold green" if result.passed else "bold red")


def _details(result: SignatureRepair) -> Report:
    worst = sorted(result.layers.before, key=lambda layer: layer.sqnr)[:_WORST_LAYERS]
    yield Table(
        (">node", "operator", "name", ">share of error", ">SQNR alone"),
        [
            (_nodes_text(e.nodes), e.op, Name(e.name), share_text(e.share), f"{e.sqnr:.1f}")
            for e in worst
        ],
        "What mattered",
    )
    yield Table(
        ("remedy", "nodes", ">gain in dB"),
        [(_REMEDIES[c.remedy], _nodes_text(c.nodes), f"{c.gain:+.1f}") for c in result.changes],
        "Changes",
    )
    yield Table(
        ("output", ">SQNR before", ">after", ">agreement before", ">after"),
        [
            (Name(o.name), f"{o.sqnr.before:.1f}", f"{o.sqnr.after:.1f}", *_shares(o.agreement))
            for o in result.outputs
        ],
        f"On {result.held_out_samples} samples that were held out, "
        f"after a search on {result.searched_samples}",
    )
    yield ""
    if result.changes:
        yield "Of the work, {1} is in float and {3} in 16 bits, where {0} and {2} were.".format(
            *_shares(result.float_share), *_shares(result.int16_share)
        )
    yield from result.notes


def _shares(shares: BeforeAfter[float] | None) -> tuple[str, ...]:
    return (share_text(shares.before, 1), share_text(shares.after, 1)) if shares else ()


def _nodes_text(nodes: list[int]) -> str:
    """Such as "0-3, 7"."""
    groups = groupby(enumerate(nodes), lambda item: item[1] - item[0])
    runs = [[node for _, node in group] for _, group in groups]
    return ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)

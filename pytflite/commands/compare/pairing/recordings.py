"""Pairs a file's arrays with the layers that they are named after, and accounts for the rest."""

import hashlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from pytflite.commands.compare.metrics import is_text
from pytflite.commands.compare.pairing.first_sample import RESEMBLANCE, FirstSample
from pytflite.commands.compare.pairing.names import Partners
from pytflite.commands.compare.sides.layer_names import Claim, LayerNames, index_in
from pytflite.commands.compare.sides.side import SideTensor
from pytflite.commands.compare.sides.tflite_side import TfliteSide

_MOST_TRIED = 12
_SAME_FLOATS, _SAME_QUANTIZED = 80.0, 20.0  # dB at which values show two tensors to be one
_HEALING = 20.0  # dB


@dataclass(frozen=True)
class Gap:
    """Why an array was not compared, and what that means for the verdict."""

    reason: str
    kind: Literal["harmless", "unknown", "misfit"]


class Recordings:
    """The reference's arrays, and the subject's tensors that their names point to."""

    def __init__(self, sample: FirstSample) -> None:
        self._sample, subject = sample, sample.subject
        entry = [s for s in sample.seen(subject) if s.subgraph == subject.subgraph]
        self._names = names = LayerNames(subject, entry if subject.is_model else [])
        self._same = _SAME_QUANTIZED if subject.precision[1] else _SAME_FLOATS
        arrays = sample.seen(sample.reference)
        # The members of a Sequential are called by bare numbers too.
        numbered = [array for array in arrays if array.name.isdigit()]
        as_modules, as_indices = (
            sum(bool(self._fitting(array, lookup(array.name))) for array in numbered)
            for lookup in (names.by_module, names.by_index)
        )
        self._numbers_are_modules = as_modules >= max(as_indices, 1)
        self.claims = {array: claim for array in arrays if (claim := self._claim(array.name))}
        self._has_hooks = any(claim.kind == "module" for claim in self.claims.values())

    def pair(self, partners: Partners, free_outputs: Collection[SideTensor]) -> Partners:
        """Further pairs. An array that turns out to be an output gives up its claim."""
        known, taken = dict(partners), set(partners.values())
        # A container gives what its last member gave, and the member is the better name.
        for array in sorted(self.claims, key=lambda array: -array.name.count(".")):
            if array in taken:
                continue
            tensor = self._choose(array, free_outputs)
            if tensor in free_outputs and tensor not in self.claims[array].tensors:
                del self.claims[array]
            elif tensor and tensor not in known:
                known[tensor] = array
        found = [tensor for tensor in self._sample.subject.tensors if tensor in known]
        for tensor in reversed(found):
            if tensor not in partners and self._is_healed(tensor, known):
                del known[tensor]
        return {tensor: array for tensor, array in known.items() if tensor not in partners}

    def gaps(self, compared: Collection[SideTensor]) -> dict[SideTensor, Gap]:
        """For each array that is not among those."""
        arrays = self._sample.seen(self._sample.reference)
        if not (left := [array for array in arrays if array not in compared]):
            return {}
        twins = {self._digest(array): array for array in arrays if array in compared}
        return {array: self._gap(array, twins.get(self._digest(array))) for array in left}

    def _claim(self, key: str) -> Claim | None:
        if self._is_index(key):
            return self._names.by_index(key)
        return self._names.by_module(key) or self._names.by_layer(key)

    def _is_index(self, key: str) -> bool:
        return index_in(key) is not None and not (key.isdigit() and self._numbers_are_modules)

    def _fitting(self, array: SideTensor, claim: Claim | None) -> list[SideTensor]:
        tensors = dict.fromkeys([*claim.expected, *claim.tensors]) if claim else ()
        fitting = (tensor for tensor in tensors if self._sample.have_one_size(array, tensor))
        return list(islice(fitting, _MOST_TRIED))

    def _choose(self, array: SideTensor, outputs: Collection[SideTensor]) -> SideTensor | None:
        claim, likeness = self.claims[array], self._sample.likeness
        fitting = self._fitting(array, claim)
        expected = next((tensor for tensor in fitting if tensor in claim.expected), None)
        if not fitting and claim.kind != "module":
            expected = next((t for t in claim.expected if self._sample.is_prefix(array, t)), None)
        if claim.kind == "index":
            return expected
        if not (best := self._likeliest(array, [*fitting, *islice(outputs, _MOST_TRIED)])):
            return expected
        is_inside = best in claim.expected or (expected and claim.kind == "module")
        is_lenient = is_inside or best not in fitting
        return (
            best
            if likeness(array, best) >= (RESEMBLANCE if is_lenient else self._same)
            else expected
        )

    def _likeliest(self, array: SideTensor, tensors: list[SideTensor]) -> SideTensor | None:
        """Of equals, the earliest is the layer, and the later ones only reshape what it gave."""
        in_order = sorted(tensors, key=lambda tensor: tensor.node or 0)
        return max(in_order, key=lambda tensor: self._sample.likeness(array, tensor), default=None)

    def _is_healed(self, tensor: SideTensor, known: Partners) -> bool:
        """A real error spreads. If what follows a module agrees, the converter rearranged it."""
        claim, likeness = self.claims[known[tensor]], self._sample.likeness
        if claim.kind != "module" or (own := likeness(known[tensor], tensor)) >= self._same:
            return False
        after = [likeness(known[later], later) for later in self._next_paired(tensor, known)]
        return bool(after) and min(after) >= max(self._same, own + _HEALING)

    def _next_paired(self, tensor: SideTensor, known: Partners) -> Iterator[SideTensor]:
        seen, pending = set(), [tensor]
        while pending:
            for reader in self._sample.subject.readers[pending.pop()]:
                if reader not in seen:
                    seen.add(reader)
                    if reader in known:
                        yield reader
                    else:
                        pending.append(reader)

    def _gap(self, array: SideTensor, twin: SideTensor | None) -> Gap:
        claim, values = self.claims.get(array), self._sample.values
        if claim and claim.kind == "index" and not self._fitting(array, claim):
            (tensor,) = claim.tensors
            sizes = values[array].size, tensor.index, values[tensor].size
            return Gap("it has {:,} values, and tensor {} has {:,}".format(*sizes), "misfit")
        if twin:
            return Gap(f"it repeats {twin.name!r}", "harmless")
        if claim and claim.kind != "index":
            if self._fitting(array, claim) or not claim.expected:
                node = (
                    self._likeliest(array, self._fitting(array, claim)) or claim.tensors[0]
                ).node
                return Gap(f"the converter folded it into node {node}", "harmless")
            return Gap(f"no tensor of that layer has its {values[array].size:,} values", "unknown")
        if self._is_constant(array.name):
            return Gap("it is a constant of the model", "harmless")
        if self._names.has_module_around(array.name) or (self._has_hooks and "." not in array.name):
            return Gap("the converter folded it away", "harmless")
        is_label = values[array].size <= 1 or is_text(values[array])
        return Gap("no tensor has that name", "harmless" if is_label else "unknown")

    def _is_constant(self, key: str) -> bool:
        if not isinstance(subject := self._sample.subject, TfliteSide):
            return False
        records, index = subject.model.subgraphs[subject.subgraph].tensors, index_in(key)
        named = [r for r in records if r.name == key] if index is None else records[index:][:1]
        return any(record.data is not None for record in named)

    def _digest(self, array: SideTensor) -> bytes:
        return hashlib.sha256(self._sample.values[array].tobytes()).digest()

"""A serial log as a side. Its labels and types come from the model that it is compared with."""

import logging
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise

from pytflite.arrays import Array
from pytflite.commands.compare.sides.layer_names import LayerNames
from pytflite.commands.compare.sides.serial_log.lines import Printout, find_printouts
from pytflite.commands.compare.sides.serial_log.numbers import read_values, settle_bases
from pytflite.commands.compare.sides.side import INPUT, Feed, Side, SideTensor, Values
from pytflite.commands.compare.sides.tflite_side import InterpretedSide
from pytflite.errors import BadValueError

log = logging.getLogger(__name__)

_NUMBERED = re.compile(r"(node|tensor|t|input|output)(?:[ _]tensor)?[ _#\[]{0,2}(\d{1,9})?\]?")
_FEWEST_IN_ORDER = 3

_Invoke = dict[SideTensor, tuple[Printout, int]]  # by the model's tensors, each with its base


class LogSide(Side):
    """One sample for each invoke that a board printed. `partners` is by the model's tensors.

    How a word is to be read depends on the value beside it, so `reconcile` gives the values.
    """

    is_tflite = is_model = False
    is_recorded = True

    def __init__(self, path: str, content: bytes, model: Side) -> None:
        super().__init__(path, path)
        if not model.is_tflite:
            raise BadValueError(
                f"the log {path!r} must be compared with a .tflite model or a trace"
            )
        self._model = model
        self.digest = model.digest  # so the gate is that between two runs of one file
        printouts = find_printouts(content, cache(_Labels(model, path).find))
        if not printouts:
            raise BadValueError(
                f"{path!r} is neither a model nor a log of {model.label}'s tensors: no line is "
                "like `node 3: 12 -7 ...`, or has `tensor 22` or a tensor's name as its label"
            )
        bases = dict(zip(map(id, printouts), settle_bases(printouts, repr(path)), strict=True))
        self._invokes: list[_Invoke] = [
            {printout.tensor: (printout, bases[id(printout)]) for printout in invoke}
            for invoke in _split_invokes(printouts)
        ]
        self.invokes = len(self._invokes)
        labels = {printout.tensor: printout.label for printout in printouts}
        self.partners = {
            tensor: SideTensor(0, index, replace(tensor.record, name=label), "array")
            for index, (tensor, label) in enumerate(labels.items())
        }
        self.tensors = list(self.partners.values())
        self.outputs = {tensor.name: tensor for tensor in self.tensors}

    def take_inputs(self) -> list[dict[SideTensor, Array]]:
        """The inputs that were printed whole, for each invoke. One that is not printed again stays.

        An invoke at either end may have lost its inputs with the rest of its lines, and is dropped.
        """
        taken: list[dict[SideTensor, Array]] = []
        for invoke in self._invokes:
            taken.append(dict(taken[-1]) if taken else {})
            for tensor in (tensor for tensor in invoke if tensor.op == INPUT):
                size = math.prod(tensor.record.shape)
                values = self._read(*invoke[tensor], size, None)
                taken[-1].pop(tensor, None)
                if values.size == size:
                    taken[-1][tensor] = values.reshape(tensor.record.shape)
        most = max(map(len, taken))
        kept = [row for row, inputs in enumerate(taken) if len(inputs) == most]
        if len(kept) < len(taken):
            log.warning(
                "left out %d of the log's invokes, for want of an input", len(taken) - len(kept)
            )
        self._invokes = [self._invokes[row] for row in kept]
        self.invokes = len(kept)
        return [taken[row] for row in kept]

    def run(self, feed: Feed, row: int, rows: int) -> Values:
        return {}

    def reconcile(self, wanted: Values, got: Values, row: int) -> Values:
        values = {}
        for tensor, (printout, base) in self._invokes[row].items():
            if (expected := got.get((tensor, 0))) is not None:
                read = self._read(printout, base, expected.size, expected)
                read = self._without_stale(tensor, read, expected)
                is_whole = read.size == expected.size
                values[self.partners[tensor], 0] = read.reshape(expected.shape if is_whole else -1)
        return {key: array for key, array in values.items() if array.size}

    def _without_stale(self, tensor: SideTensor, read: Array, expected: Array) -> Array:
        """Where a kernel writes nothing, the board prints whatever was in its arena before."""
        while tensor.op == "CAST" and tensor.reads:  # which passes each value on in its place
            tensor = tensor.reads[0]
        if tensor.node is None or not isinstance(self._model, InterpretedSide):
            return read
        written = self._model.entry.subgraph.nodes[tensor.node].kernel.written_values
        values = expected.ravel()[: read.size].copy()
        values[written] = read[written]
        return values

    def _read(self, printout: Printout, base: int, size: int, expected: Array | None) -> Array:
        try:
            return read_values(printout, base, size, expected)
        except ValueError as error:
            tensor = printout.tensor
            raise BadValueError(
                f"{printout.label!r} on line {printout.line} of {self.label!r} does not fit tensor "
                f"{tensor.index}, {tensor.record.type}{list(tensor.record.shape)}: {error}"
            ) from error


class _Labels:
    """Which of a model's tensors a label means."""

    def __init__(self, model: Side, path: str) -> None:
        self._model, self._path = model, path
        own = [tensor for tensor in model.tensors if tensor.subgraph == model.subgraph]
        self._layers = LayerNames(model, own)
        self._by_name = {t.name: t for t in own if t.name} | model.inputs | model.outputs
        self._numbered = {
            "node": {t.node: t for t in reversed(own) if t.node is not None},
            "tensor": {tensor.index: tensor for tensor in own},
            "input": dict(enumerate(model.inputs.values())),
            "output": dict(enumerate(model.outputs.values())),
        }

    def find(self, label: str) -> SideTensor | None:
        """None also for a constant, and for a tensor that cannot be read in part."""
        tensor = self._by_name.get(label) or self._by_number(label) or self._by_layer(label)
        return tensor if tensor and tensor.may_be_cut else None

    def _by_number(self, label: str) -> SideTensor | None:
        if not (found := _NUMBERED.fullmatch(label.lower())):
            return None
        kind = "tensor" if found[1] == "t" else found[1]
        tensors = self._numbered[kind]
        if found[2] is None:
            return tensors[0] if kind in ("input", "output") and len(tensors) == 1 else None
        number = int(found[2])
        # With one output, "output 2" may be its third value, and so "output 0" its first.
        if kind in ("input", "output") and len(tensors) == 1 and "[" in label:
            return None
        last = max((key for key in tensors if key is not None), default=-1)
        if found[1] == "node" and number > last:
            raise BadValueError(
                f"{self._path!r} has {label!r}, and the last node of {self._model.label} is "
                f"{last}: the board runs another model"
            )
        return tensors.get(number)

    def _by_layer(self, label: str) -> SideTensor | None:
        claim = self._layers.by_layer(label) if label and not label.isdigit() else None
        return claim.expected[0] if claim and len(claim.expected) == 1 else None


def _split_invokes(printouts: Sequence[Printout]) -> list[list[Printout]]:
    """An invoke ends where a label comes again, unless the log began in the middle of one."""
    invokes: list[dict[str, Printout]] = [{}]
    for printout in printouts:
        if printout.label in invokes[-1]:
            invokes.append({})
        invokes[-1][printout.label] = printout
    places = [-1 if p.tensor.node is None else p.tensor.node for p in printouts]
    starts = [at for at, (a, b) in enumerate(pairwise(places), 1) if b < a]
    most_repeats = max(Counter(printout.label for printout in printouts).values())
    is_in_order = len(set(places)) >= _FEWEST_IN_ORDER and 0 < len(starts) <= most_repeats
    if is_in_order and any(invoke.keys() != invokes[0].keys() for invoke in invokes):
        by_order = [list(printouts[a:b]) for a, b in pairwise([0, *starts, len(printouts)])]
        if all(len({p.label for p in invoke}) == len(invoke) for invoke in by_order):
            return by_order
    return [list(invoke.values()) for invoke in invokes]

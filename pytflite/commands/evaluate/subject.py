"""A model that is being evaluated, with the output that is measured."""

from collections.abc import Mapping

import numpy as np

from pytflite.arrays import Array
from pytflite.commands.run.run import class_count
from pytflite.errors import BadValueError
from pytflite.format.topology import producers
from pytflite.inputs.calibration import attached_calibration
from pytflite.inputs.load import Loaded
from pytflite.inputs.shapes import allowed_shape
from pytflite.numerics.affine import real_units
from pytflite.runtime.entry import Entry
from pytflite.runtime.options import RunOptions
from pytflite.runtime.tensor import Tensor

_KEEP_MEANING = {"QUANTIZE", "DEQUANTIZE", "RESHAPE", "SQUEEZE", "CAST"}


class Subject:
    """Runs one invoke at a time, from a fresh state unless that is carried on."""

    def __init__(self, model: bytes, options: RunOptions, output: str | None) -> None:
        self.entry = entry = Entry.open(model, options)
        # Samples are fitted to the stored shapes, and not to those that the last one left.
        self.inputs = {name: Tensor(t.index, t.record) for name, t in entry.inputs.items()}
        if not any(-1 in allowed_shape(t)[1:] for t in self.inputs.values()):
            entry.allocate()
        self.output = _measured_output(entry.outputs, output)
        self.size = self.output.size
        self.last_op = self._last_op()
        self.is_binary = self.size == 1 and self.last_op == "LOGISTIC"  # it gives class 1's chance
        self.classes = 2 if self.is_binary else class_count(self.output)
        card = self.output.record.card
        self._calibration = attached_calibration(entry.graph.model, card, self.size)

    def real_output(self, loaded: Loaded, carries_state: bool = False) -> Array:
        """Flat, and in real units."""
        if not carries_state:
            self.entry.graph.restart()
        self.entry.feed({name: loaded[tensor].values for name, tensor in self.inputs.items()})
        self.entry.subgraph.invoke()
        return real_units(self.output.record, self.output.data).astype(np.float64).ravel()

    def class_scores(self, output: Array) -> Array:
        if output.size != self.size:
            raise BadValueError(f"it gives {output.size} scores for {self.classes} classes")
        scores = self._calibration(output) if self._calibration else output
        return np.concatenate([1 - scores, scores]) if self.is_binary else scores

    def real_input(self, loaded: Loaded) -> Array:
        """What an autoencoder was to give back, before quantising lost any of it."""
        tensor = next((t for t in self.inputs.values() if t.size == self.size), None)
        tensor = tensor or next(iter(self.inputs.values()))
        array = loaded[tensor]
        real = array.unquantized
        return (real_units(tensor.record, array.values) if real is None else real).ravel()

    def _last_op(self) -> str | None:
        """The last one that computes anything, which shows what the output means."""
        operators = self.entry.graph.model.subgraph(self.entry.subgraph.index).operators
        writers, index = producers(operators), self.output.index
        while (node := writers.pop(index, None)) is not None:
            if operators[node].op not in _KEEP_MEANING or not operators[node].inputs:
                return operators[node].op
            index = operators[node].inputs[0]
        return None


def _measured_output(outputs: Mapping[str, Tensor], name: str | None) -> Tensor:
    numbers = {key: tensor for key, tensor in outputs.items() if tensor.dtype.kind in "biuf"}
    if not numbers:
        raise BadValueError(f"eval needs an output of numbers, and {list(outputs)} has none")
    rows = {key: tensor for key, tensor in numbers.items() if class_count(tensor) > 1}
    if name is None and 1 in (len(numbers), len(rows)):
        return next(iter((rows or numbers).values()))
    if name not in numbers:
        raise BadValueError(f"--scores must name the output to measure: one of {list(numbers)}")
    return numbers[name]

"""The samples of a comparison, and their values for the sides that run."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from pytflite.arrays import Array
from pytflite.commands.compare.pairing.layer_names import index_in
from pytflite.commands.compare.pairing.stored_integers import as_stored
from pytflite.commands.compare.sides.recorded_sides import ArraysSide, TraceSide
from pytflite.commands.compare.sides.side import INPUT, Feed, Side, SideTensor
from pytflite.errors import BadValueError
from pytflite.inputs.input_array import InputArray
from pytflite.inputs.load import load_sample, state_conversions
from pytflite.inputs.matching import keys_by_name, keys_by_shape
from pytflite.inputs.ports import Port, pair_inputs, ports_of
from pytflite.inputs.request import Inputs
from pytflite.inputs.samples import list_samples
from pytflite.inputs.two_models import handed_on
from pytflite.runtime.tensor import Tensor

log = logging.getLogger(__name__)

Feeds = dict[SideTensor, Array]


class Feeder:
    """Loads the first `count` samples, one at a time. With none given, a recorded side has them."""

    def __init__(
        self, reference: Side, subject: Side, given: Sequence[Inputs], count: int | None
    ) -> None:
        running = [side for side in (subject, reference) if not side.is_recorded]
        self._targets = {s: Tensor(s.index, s.record) for r in running for s in r.inputs.values()}
        for target in self._targets.values():
            target.validate()
        models = [{name: self._targets[s] for name, s in side.inputs.items()} for side in running]
        self._ports = ports_of(*models) if models else []
        is_given = any(inputs.sources or inputs.named for inputs in given)
        if is_given and not running:
            raise BadValueError("both sides are recorded, so they take no inputs")
        if not is_given and len(running) == 1:
            recorded = reference if reference.is_recorded else subject
            named = _recorded_inputs(recorded, running[0], self._ports, given[0].random)
            given = [replace(inputs, named=named) for inputs in given]
        made_up = count if count and len(given) == 1 else 1
        samples = [s for inputs in given for s in list_samples(inputs, self._ports, made_up)]
        self.is_made_up = any(len(sample.sources) < len(self._ports) for sample in samples)
        self.rows = len(samples)
        self._samples = samples[:count]
        self.unreadable = 0  # of a folder's files, once they have all been tried
        self._is_repeat = False  # so its notes have been given

    def __len__(self) -> int:
        return len(self._samples)

    def __iter__(self) -> Iterator[tuple[int, Feeds]]:
        """Each readable sample's number, and the values of both sides' inputs."""
        fed, unreadable = 0, []
        is_quiet, self._is_repeat = self._is_repeat, True
        for row, sample in enumerate(self._samples):
            try:
                loaded = load_sample(sample, self._ports)
            except BadValueError as error:
                if not sample.is_from_folder:
                    raise
                unreadable.append(error)
                if not is_quiet:
                    log.warning("left out a sample: %s", error)
                continue
            if not (fed or is_quiet):  # there may be thousands more
                state_conversions(loaded, self._ports)
            fed += 1
            yield row, {tensor: loaded[target].values for tensor, target in self._targets.items()}
        if not fed:
            raise unreadable[0]
        self.unreadable = len(unreadable)
        if self.unreadable > fed:
            raise BadValueError(
                f"there is no verdict, as only {fed:,} of {len(self):,} files could be read as "
                f"samples. The first of the others: {unreadable[0]}"
            )


def feed_for(side: Side, feeds: Feeds) -> Feed:
    return {} if side.is_recorded else {tensor: feeds[tensor] for tensor in side.inputs.values()}


def _recorded_inputs(
    side: Side, running: Side, ports: Sequence[Port], is_random: bool
) -> dict[str, InputArray]:
    """What a trace or a .npz file holds for the other side's inputs, by their names."""
    if isinstance(side, TraceSide):
        stored, origin = side.given_inputs(), f"the input in {side.label!r}"
        names = {tensor: name for name, tensor in running.inputs.items()}
        return {
            names[tensor]: handed_on(stored[traced], traced.record, tensor.record, origin)
            for tensor, traced in pair_inputs(side.inputs, running.inputs).items()
        }
    assert isinstance(side, ArraysSide)
    results = {*running.outputs, *(tensor.name for tensor in running.tensors if tensor.op != INPUT)}
    unclaimed = {key: array for key, array in side.arrays.items() if key not in results}
    by_index = {index_in(key): key for key in unclaimed if not key.isdigit()}
    keys = {p: by_index[p.tensors[-1].index] for p in ports if p.tensors[-1].index in by_index}
    keys |= keys_by_name(unclaimed, ports)
    if not is_random:
        spare = int(len(unclaimed) == len(side.arrays))  # one must be left to compare
        left = {key: array for key, array in unclaimed.items() if key not in keys.values()}
        keys |= keys_by_shape(left, [port for port in ports if port not in keys], spare)
    side.set_aside(list(keys.values()))
    for port, key in keys.items():
        log.info("the input %r is %r in %r", port.name, key, side.label)
    return {port.name: _recorded_input(side, key, port) for port, key in keys.items()}


def _recorded_input(side: ArraysSide, key: str, port: Port) -> InputArray:
    """A board prints its input as it prints the rest, so bytes beside bytes are no picture."""
    array, record = (
        InputArray(f"{key!r} in {side.label!r}", side.arrays[key]),
        port.tensors[-1].record,
    )
    stored = as_stored(array.values, record.type) if record.is_quantized else None
    if stored is None or stored is array.values:
        return array
    others = [side.arrays[name] for name in side.outputs]
    is_dump = all(as_stored(other, record.type) is not None for other in others)
    # Scores that are all 0 or 1 are whole too, and say nothing of how the input was written.
    is_telling = any(
        other.size and np.abs(other.astype(float)).max() > 1 for other in others if is_dump
    )
    if is_telling and all(other.dtype == array.values.dtype for other in others):
        array.convert(stored, f"read as the stored {record.type}, like the other arrays")
    return array

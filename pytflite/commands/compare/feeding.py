"""The samples of a comparison, and their values for the sides that run."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from pytflite.arrays import Array
from pytflite.commands.compare.sides.layer_names import index_in
from pytflite.commands.compare.sides.recorded_sides import ArraysSide, TraceSide
from pytflite.commands.compare.sides.serial_log.side import LogSide
from pytflite.commands.compare.sides.side import INPUT, Feed, Side, SideTensor
from pytflite.commands.compare.sides.stored_integers import as_stored
from pytflite.errors import BadValueError
from pytflite.inputs.front_end import FrontEnd, FrontEndRequest
from pytflite.inputs.input_array import InputArray
from pytflite.inputs.load import load_sample, state_conversions
from pytflite.inputs.matching import keys_by_name, keys_by_shape
from pytflite.inputs.ports import Port, pair_inputs, ports_of
from pytflite.inputs.request import Inputs
from pytflite.inputs.samples import Sample, list_samples
from pytflite.inputs.two_models import handed_on
from pytflite.runtime.tensor import Tensor

log = logging.getLogger(__name__)

Feeds = dict[SideTensor, Array]


class Feeder:
    """Loads the first `count` samples, one at a time. With none given, a recorded side has them."""

    def __init__(
        self,
        reference: Side,
        subject: Side,
        given: Sequence[Inputs],
        count: int | None,
        front_end: FrontEndRequest | None = None,
    ) -> None:
        running = [side for side in (subject, reference) if not side.is_recorded]
        self._targets = {s: Tensor(s.index, s.record) for r in running for s in r.inputs.values()}
        for target in self._targets.values():
            target.validate()
        models = [{name: self._targets[s] for name, s in side.inputs.items()} for side in running]
        self._ports = ports_of(*models) if models else []
        is_given = any(inputs.sources or inputs.named for inputs in given)
        if (is_given or front_end) and not running:
            raise BadValueError("both sides are recorded, so they take no inputs")
        self._front_end = FrontEnd(front_end, self._ports) if front_end else None
        self._is_stream = subject.is_stream
        if not (is_given or front_end) and len(running) == 1:
            recorded = reference if reference.is_recorded else subject
            rows = _recorded_inputs(recorded, running[0], self._ports, given[0].random)
            given = [replace(inputs, named=named) for inputs in given for named in rows]
        made_up = count if count and len(given) == 1 else 1
        ports = self._front_end.ports if self._front_end else self._ports
        samples = [
            sample
            for inputs in given
            for sample in list_samples(inputs, ports, made_up, is_stream=self._is_stream)
        ]
        self.is_made_up = any(len(sample.sources) < len(ports) for sample in samples)
        if self._front_end:
            self._front_end.settle_hop(samples)
        if self._front_end and self._is_stream:  # a clip then makes many samples
            samples = [part for s in samples for part in self._front_end.features(s, True)]
            self._front_end = None
        if invokes := min(filter(None, (reference.invokes, subject.invokes)), default=0):
            samples = _one_for_each_invoke(samples, invokes, reference.label)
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
                features = self._front_end.features(sample)[0] if self._front_end else sample
                loaded = load_sample(features, self._ports)
            except BadValueError as error:
                if self._is_stream or not sample.is_from_folder:  # a stream has no gaps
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


def _one_for_each_invoke(samples: list[Sample], invokes: int, label: str) -> list[Sample]:
    """A board may run one input again and again, and a log may end before the inputs do."""
    if len(samples) == 1:
        return samples * invokes
    if len(samples) < invokes:
        raise BadValueError(
            f"{label} holds {invokes:,} invokes, and only {len(samples):,} samples are given"
        )
    if len(samples) > invokes:
        log.warning("%s holds only the first %d of the %d samples", label, invokes, len(samples))
    return samples[:invokes]


def _recorded_inputs(
    side: Side, running: Side, ports: Sequence[Port], is_random: bool
) -> list[dict[str, InputArray]]:
    """What a recording holds for the other side's inputs, by their names, for each invoke."""
    origin = f"the input in {side.label!r}"
    names = {tensor: name for name, tensor in running.inputs.items()}
    if isinstance(side, LogSide):
        logged = side.take_inputs()
        if len(logged[0]) < len(names) and not is_random:
            missing = [name for tensor, name in names.items() if tensor not in logged[0]]
            raise BadValueError(
                f"{side.label!r} does not hold the whole of {missing}: add the files that the "
                "board ran on, or have it print `input: ...` with every value"
            )
        return [{names[t]: InputArray(origin, v) for t, v in row.items()} for row in logged]
    if isinstance(side, TraceSide):
        partners = pair_inputs(side.inputs, running.inputs)
        return [
            {
                names[tensor]: handed_on(stored[traced], traced.record, tensor.record, origin)
                for tensor, traced in partners.items()
            }
            for stored in side.given_inputs()
        ]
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
    return [{port.name: _recorded_input(side, key, port) for port, key in keys.items()}]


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

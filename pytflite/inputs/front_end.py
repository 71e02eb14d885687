"""A feature model that stands between the user's files and the model that takes its features."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pytflite.arrays import Array
from pytflite.errors import BadValueError, labelling_errors
from pytflite.format.containers.opening import model_bytes
from pytflite.inputs.input_array import Excerpt, InputArray, UnsettledError
from pytflite.inputs.load import load_sample
from pytflite.inputs.ports import Port
from pytflite.inputs.readers.sound import SHORTEST_CLIP, USUAL_RATE
from pytflite.inputs.request import Inputs
from pytflite.inputs.samples import Sample
from pytflite.inputs.shapes import squeezed
from pytflite.numerics.affine import real_units
from pytflite.runtime.entry import Entry, ModelSource
from pytflite.runtime.options import RunOptions
from pytflite.runtime.tensor import Tensor

log = logging.getLogger(__name__)

_CLIPS_MEASURED = 32


@dataclass(frozen=True)
class FrontEndRequest:
    """What the user asked for. It can be sent to another process, to be opened there."""

    model: bytes
    options: RunOptions
    hop: int | None


def request_front_end(
    model: ModelSource | None, hop: int | None, options: RunOptions
) -> FrontEndRequest | None:
    """It runs under the command's numerics, at its first subgraph."""
    if hop is not None and hop < 1:
        raise BadValueError(f"--hop must be at least 1, not {hop}")
    if model is None and hop is not None:
        raise BadValueError("--hop is the step between a front end's windows: add --front-end")
    if model is None:
        return None
    with labelling_errors("--front-end"):
        return FrontEndRequest(model_bytes(model), replace(options, signature=None), hop)


class FrontEnd:
    """Match the user's files to `ports`, call `settle_hop`, and then take each sample's `features`.

    Where one invoke gives only a frame of the features, it runs on windows of a clip, `hop`
    samples apart. It starts each clip from its initial state.
    """

    def __init__(self, request: FrontEndRequest, ports: Sequence[Port]) -> None:
        self.hop = request.hop
        with labelling_errors("--front-end"):
            self._entry = entry = Entry.open(request.model, request.options)
            entry.allocate()
        # A framer's flag, which says that a frame is ready, is not a feature.
        outputs = [tensor for tensor in entry.outputs.values() if tensor.dtype.kind in "iuf"]
        if len(entry.inputs) != 1 or len(outputs) != 1:
            raise BadValueError(
                f"a front end has one input and one output of numbers, and this has "
                f"{list(entry.inputs)} and {list(entry.outputs)}"
            )
        (self._input,), (self._output,) = entry.inputs.values(), outputs
        self._fed = self._port_to_feed(ports)
        self._frames = self._fed.tensors[-1].size // self._output.size
        self._is_windowed = self._frames > 1 or self.hop is not None
        record = self._input.record
        if self._is_windowed:
            if len(squeezed(self._input.shape)) != 1:
                raise BadValueError(
                    f"the front end would have to run on windows of a sound, and its input, "
                    f"{self._input}, is not one of a single channel"
                )
            record = replace(record, shape=(1, self._input.size), shape_signature=(1, -1))
        self._clip = Tensor(self._input.index, record)
        self._port = Port((*self._fed.names, *entry.inputs), (self._clip,))
        self.ports = [self._port if port is self._fed else port for port in ports]

    def settle_hop(self, samples: Iterable[Sample]) -> None:
        """Work the step out, if it is needed and the user gave none."""
        if self.hop is not None or not self._is_windowed:
            return
        window, frames = self._input.size, self._frames
        if any(node.op == "SignalFramer" for node in self._entry.subgraph.nodes):
            self.hop = window  # it keeps the overlap between frames itself
            return
        length, rate = self._usual_clip(samples)
        # Steps are whole milliseconds, and a model is made for clips of whole seconds.
        steps = range(rate // 1000, window + 1, rate // 1000) if rate % 1000 == 0 else ()
        fitting = [step for step in steps if (length - window) // step + 1 == frames]
        if length % rate or len(fitting) != 1:
            raise UnsettledError(
                f"the model takes {frames:,} frames, each made from {window:,} samples, and a clip "
                f"of {length:,} does not show how far apart they are. Give that step, in samples, "
                f"as --hop N. The usual ones are {rate // 100} (10 ms) and {rate // 50} (20 ms)"
            )
        self.hop = fitting[0]
        log.info(
            "the step is %d samples, which fits %d frames in a clip (see --hop)", self.hop, frames
        )

    def features(self, sample: Sample, is_stream: bool = False) -> list[Sample]:
        """The model's input: one from the start of the clip or, for a stream, all that it fills."""
        clip = self._load(sample)
        if self._is_windowed:
            arrays = self._windowed_features(clip, self._rate(sample), is_stream)
        else:
            arrays = [self._as_source(clip, self._run([clip.values])[0], "")]
        plain = Inputs(seed=sample.reading.seed)  # the user's options were for the front end
        return [
            replace(sample, sources={**sample.sources, self._fed.name: array}, reading=plain)
            for array in arrays
        ]

    def _port_to_feed(self, ports: Sequence[Port]) -> Port:
        for port in ports:
            sizes = {tensor.size for tensor in port.tensors}
            if len(sizes) == 1 and self._output.size and min(sizes) % self._output.size == 0:
                return port
        raise BadValueError(
            f"the front end gives {self._output.size:,} values at a time, and no input takes a "
            f"multiple of that: {', '.join(str(t) for port in ports for t in port.tensors)}"
        )

    def _usual_clip(self, samples: Iterable[Sample]) -> tuple[int, int]:
        """Its length and rate. A data set has some short clips, and all must get the same step."""
        seen: Counter[tuple[int, int]] = Counter()
        errors = []
        for sample in islice(samples, _CLIPS_MEASURED):
            try:
                clip = self._load(sample)
            except BadValueError as error:
                errors.append(error)
                continue
            if clip.doubt:
                raise UnsettledError(clip.doubt)
            seen[clip.values.size, self._rate(sample)] += 1
        if not seen:
            raise errors[0]
        return max(seen, key=lambda clip: (seen[clip], clip))

    def _load(self, sample: Sample) -> InputArray:
        port = self._port
        if self.hop and port.name not in sample.sources:  # a made-up clip fills the input
            shape = (1, (self._frames - 1) * self.hop + self._input.size)
            port = replace(port, tensors=(Tensor(0, replace(self._clip.record, shape=shape)),))
        return load_sample(sample, [port])[port.tensors[0]]

    def _rate(self, sample: Sample) -> int:
        return sample.reading.sample_rate or self._input.record.card.sample_rate or USUAL_RATE

    def _windowed_features(self, clip: InputArray, rate: int, is_stream: bool) -> list[InputArray]:
        assert self.hop is not None
        sound, window, frames = clip.values.ravel(), self._input.size, self._frames
        length, span, stride = sound.size, (frames - 1) * self.hop + window, frames * self.hop
        if not is_stream and span < SHORTEST_CLIP and length > 2 * span:
            raise UnsettledError(
                f"the model hears only {span:,} samples at a time, and {clip.origin} has "
                f"{length:,}. To run it through the clip, as a wake-word model runs, give --stream"
            )
        if length < span:
            quantization = self._input.quantization
            silence = quantization.zero_points[0] if quantization else 0
            sound = np.pad(sound, (0, span - length), constant_values=silence)
            clip.conversions.append(f"padded with silence from {length:,} samples to {span:,}")
        count = (sound.size - span) // stride + 1 if is_stream else 1
        windows = sliding_window_view(sound, window)[:: self.hop][: count * frames]
        made = self._run(windows).reshape(count, 1, -1, (1, *self._output.shape)[-1])
        how = f", in {len(windows):,} windows of {window:,} samples, {self.hop:,} apart"
        arrays = [self._as_source(clip, values, how) for values in made]
        if length >= span + self.hop:
            for array, start in zip(arrays, range(0, length, stride), strict=False):
                array.excerpts = [Excerpt(start / rate, (start + span) / rate, length / rate)]
        return arrays

    def _run(self, windows: Array | list[Array]) -> Array:
        self._entry.graph.restart()
        frames = []
        for window in windows:
            shape = self._input.shape if self._is_windowed else window.shape
            self._entry.feed_tensors({self._input: window.reshape(shape)})
            self._entry.subgraph.invoke()
            frames.append(self._output.data.copy())
        return np.stack(frames)

    def _as_source(self, clip: InputArray, values: Array, how: str) -> InputArray:
        """Integers without a scale are what a quantised model stores, as they are on a device."""
        given, doubt = self._output.record, clip.doubt
        records = [tensor.record for tensor in self._fed.tensors]
        if given.is_quantized and not any(map(given.is_stored_like, records)):
            values = real_units(given, values)
        elif values.dtype.kind in "iu" and all(record.type != given.type for record in records):
            raise UnsettledError(
                f"the front end gives {given.type} features with no scale, and the model takes "
                f"{records[-1].type}: use the front end that was made for it"
            )
        conversions = [*clip.conversions, f"through the front end{how}"]
        return InputArray(clip.origin, values, None, conversions, False, clip.excerpts, doubt=doubt)

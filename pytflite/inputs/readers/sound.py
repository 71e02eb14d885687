"""A sound file as samples from -1 to 1, at the rate and in the length and layout of an input."""

import math
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pytflite.arrays import Array
from pytflite.errors import BadValueError, import_extra
from pytflite.files import FilePath
from pytflite.format.enums import TensorType
from pytflite.format.image_hints import quantized_range
from pytflite.inputs.input_array import Excerpt, InputArray
from pytflite.inputs.request import HIGHEST_SAMPLE_RATE, Inputs
from pytflite.inputs.shapes import allowed_shape
from pytflite.runtime.tensor import Tensor

SOUND_SUFFIXES = (
    *(".wav", ".w64", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".m4a"),
    *(".aif", ".aiff", ".au", ".caf"),
)

# A quarter of a second of speech. A shorter input is one frame of a stream, or holds features.
SHORTEST_CLIP = 4000
USUAL_RATE = 16_000  # nearly every model of speech or sounds takes this
_LOPSIDED = 4  # the ratio between the two ends of a range that no waveform has
_MOST_GUESSED_CHANNELS = 2
_MARGIN_SECONDS = 0.25  # over which the ringing from a cut dies down
_WORKING_BYTES = 8  # for each sample


class _Layout(NamedTuple):
    axis: int  # of time
    length: int  # -1 if it is open
    channels: int
    is_planar: bool = False  # one channel after another, and not interleaved


def read_sound(
    path: FilePath, tensor: Tensor, reading: Inputs, hop: int | None = None
) -> InputArray:
    """With `hop`, a window every so many samples, along a new first axis."""
    shown, layout, notes = repr(os.fspath(path)), _layout(tensor), list[str]()
    rate = reading.sample_rate or tensor.record.card.sample_rate
    if hop and layout.length < 0:
        raise BadValueError(f"--hop needs an input of a fixed length, and {tensor} takes any")
    start, own_rate, frames = _decode(path, tensor, rate, -1 if hop else layout.length)
    sound = _mixed(start, layout.channels, notes, shown)
    doubt = None
    if not rate:
        notes.append(f"kept at {own_rate:,} Hz, as the model states no rate (see --sample-rate)")
        if own_rate != USUAL_RATE and frames != layout.length:
            doubt = (
                f"{shown} is sampled at {own_rate:,} Hz, and the model does not say which rate it "
                f"takes. Give that rate:\n  --sample-rate {USUAL_RATE}  (the usual one)\n"
                f"  --sample-rate {own_rate}  (to take the sound as it is)"
            )
    elif rate != own_rate:
        sound, frames = _resampled(sound, own_rate, rate, tensor), -(-frames * rate // own_rate)
        notes.append(f"resampled from {own_rate:,} Hz to {rate:,} Hz")
    length = len(sound) if layout.length < 0 else layout.length
    is_frame = length < SHORTEST_CLIP and frames > 2 * length and not hop
    _require_waveform(tensor, shown, is_frame, reading)
    if frames < length:
        notes.append(f"padded with silence from {frames:,} samples to {length:,}")
    elif frames > length and not hop:
        notes.append(f"cut from {frames:,} samples to the first {length:,}")
    windows = _windows(sound, length, hop, tensor)
    if hop:
        left = max(frames - length, 0) % hop
        ending = f", leaving out the last {left:,}" if left else ""
        notes.append(f"cut into {len(windows):,} windows of {length:,} samples{ending}")
    shape = list(tensor.shape)
    if layout.length < 0:
        shape[layout.axis] = length * layout.channels // _across(tensor, layout.axis)
    values = (windows if layout.is_planar else windows.swapaxes(1, 2)).reshape(-1, *shape)
    array = InputArray(shown, values if hop else values[0], "sound", notes, bool(hop), doubt=doubt)
    if hop or frames > length:
        hertz, starts = rate or own_rate, (window * (hop or 0) for window in range(len(windows)))
        array.excerpts = [
            Excerpt(at / hertz, min(at + length, frames) / hertz, frames / hertz) for at in starts
        ]
    return array


def _require_waveform(tensor: Tensor, shown: str, is_frame: bool, reading: Inputs) -> None:
    """A flat input may hold features, and a waveform in their place gives confident nonsense."""
    card, ends = tensor.record.card, quantized_range(tensor.record)
    if card.content == "sound":
        return
    is_pcm = tensor.type is TensorType.INT16 and not tensor.record.is_quantized
    is_shifted = reading.mean is not None or bool(card.mean)
    if card.content and not reading.sample_rate:
        cause = f"the metadata says that it takes {card.content}"
    elif ends and not is_shifted and max(-ends[0], ends[1]) > _LOPSIDED * min(-ends[0], ends[1]):
        cause = f"its values run from {ends[0]:.4g} to {ends[1]:.4g}, and not evenly about zero"
    elif is_frame and not (is_pcm and reading.sample_rate):
        cause = (
            f"it holds only {tensor.size:,} values. If it takes sound frame by frame, use "
            "`run --hop N`, or as a front end give it --hop N and --stream"
        )
    else:
        return
    raise BadValueError(
        f"{shown} is a waveform, which does not suit {tensor}: {cause}. If it takes features, "
        "such as a spectrogram, give it those"
    )


def _layout(tensor: Tensor) -> _Layout:
    allowed, stated = allowed_shape(tensor), tensor.record.card.channels
    if tensor.size and tensor.ndim == len(allowed) > 0:
        # An open first axis is the batch, unless no other is long enough to be time.
        opened = [axis for axis, size in enumerate(allowed) if size == -1]
        is_batch = opened == [0] and tensor.size > (stated or _MOST_GUESSED_CHANNELS)
        is_open = bool(opened) and not is_batch
        axis = opened[-1] if is_open else int(np.argmax(tensor.shape))
        length, across = -1 if is_open else tensor.shape[axis], _across(tensor, axis)
        if across == 1 and stated and (is_open or not length % stated):
            return _Layout(axis, length // stated, stated)
        if across == stated or (not stated and across <= _MOST_GUESSED_CHANNELS):
            return _Layout(axis, length, across, math.prod(tensor.shape[:axis]) > 1)
    raise BadValueError(
        f"{tensor} does not have the shape of a waveform. If it takes features, such as a "
        "spectrogram, give it those"
    )


def _across(tensor: Tensor, axis: int) -> int:
    return tensor.size // tensor.shape[axis]


def _decode(
    path: FilePath, tensor: Tensor, rate: int | None, length: int
) -> tuple[Array, int, int]:
    """As much as `length` samples at `rate` need, then the file's own rate and length."""
    soundfile, shown = import_extra("soundfile", "media"), repr(os.fspath(path))
    try:
        with Path(path).open("rb") as stored, soundfile.SoundFile(stored) as file:
            own_rate, frames = file.samplerate, file.frames
            needed = (length / (rate or own_rate) + _MARGIN_SECONDS) * own_rate
            count = frames if length < 0 else min(frames, math.ceil(needed))
            tensor.budget.require_possible(count * file.channels * _WORKING_BYTES, shown)
            sound = file.read(count, "float32", always_2d=True)
    except OSError as error:
        raise BadValueError(f"could not open {shown}: {error.strerror}") from error
    except soundfile.LibsndfileError as error:
        raise BadValueError(
            f"could not read {shown} as sound: {error.error_string} Save it as WAV or FLAC"
        ) from error
    if not sound.size or not np.isfinite(sound).all():
        raise BadValueError(f"{shown} holds {'NaN or Inf' if sound.size else 'no sound'}")
    return sound, own_rate, frames if len(sound) == count else len(sound)


def _mixed(sound: Array, channels: int, notes: list[str], shown: str) -> Array:
    own = sound.shape[1]
    if own == channels:
        return sound
    if channels == 1:
        notes.append(f"{own} channels averaged")
        return np.asarray(sound.mean(axis=1, keepdims=True))
    if own != 1:
        raise BadValueError(f"{shown} has {own} channels, and the model takes {channels}")
    notes.append(f"copied to {channels} channels")
    return np.broadcast_to(sound, (len(sound), channels))


def _resampled(sound: Array, before: int, after: int, tensor: Tensor) -> Array:
    """Cutting or extending the spectrum keeps all that both rates hold, and nothing aliases."""
    if max(before, after) > HIGHEST_SAMPLE_RATE:
        raise BadValueError(
            f"cannot resample from {before:,} Hz to {after:,} Hz: the most is "
            f"{HIGHEST_SAMPLE_RATE:,} Hz"
        )
    # Silence keeps the end from wrapping round, and makes the length a whole one at both rates.
    period = before // math.gcd(before, after)
    padded = math.ceil((len(sound) + _MARGIN_SECONDS * before) / period) * period
    length = padded * after // before
    size = max(padded, length) * sound.shape[1] * _WORKING_BYTES
    tensor.budget.require_possible(size, "resampling")
    spectrum = np.fft.rfft(sound, padded, axis=0, norm="forward")[: (min(padded, length) + 1) // 2]
    result = np.fft.irfft(spectrum, length, axis=0, norm="forward")
    return result[: -(-len(sound) * after // before)]


def _windows(sound: Array, length: int, hop: int | None, tensor: Tensor) -> Array:
    """By window, channel and time."""
    count = max(len(sound) - length, 0) // hop + 1 if hop else 1
    tensor.budget.require_possible(count * length * sound.shape[1] * _WORKING_BYTES, tensor)
    padded = np.pad(sound, ((0, max(length - len(sound), 0)), (0, 0)))
    return sliding_window_view(padded, length, axis=0)[:: hop or 1][:count]

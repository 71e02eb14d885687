import sys
import wave
from pathlib import Path

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal

from pytflite import LimitError, Limits, UsageError
from tests.support.build import rand

PCM = np.array([0, 16384, -32768, 32767, -1, 2], np.int16)
REAL = PCM / 32768
CLIP = rand("float32", (1, 6))


def wav(samples, rate=16000):
    samples = np.asarray(samples, "<i2")
    with wave.open("x.wav", "wb") as file:
        file.setparams((samples.size // len(samples), 2, rate, 0, "NONE", ""))
        file.writeframes(samples.tobytes())
    return "x.wav"


def tone(hertz, rate, count):
    return 0.4 * np.sin(2 * np.pi * hertz * np.arange(count) / rate)


@pytest.mark.parametrize(
    ("name", "subtype"),
    [("x.wav", "PCM_16"), ("x.wav", "PCM_24"), ("x.WAV", "FLOAT"), ("é =@.flac", "PCM_24")],
)
def test_every_depth_gives_the_same_samples(load, caplog, name, subtype):
    soundfile.write(name, REAL, 16000, subtype)
    assert_array_equal(load(CLIP, name), [REAL])
    [note] = caplog.messages
    assert "kept at 16,000 Hz" in note
    assert "--sample-rate" in note


@pytest.mark.parametrize(
    ("spec", "options", "expected"),
    [
        (rand("int16", (6,), scale=None), {}, PCM),
        (rand("int32", (6,)), {}, PCM),
        (rand("float32", (6,)), {"raw": True}, PCM),
        (rand("int8", (6,), scale=1 / 64), {}, [0, 32, -64, 64, 0, 0]),
        (rand("int8", (6,)), {"raw": True}, [0, 64, -128, 127, 0, 0]),
        (rand("float32", (6,)), {"std": 0.5}, 2 * REAL),
    ],
)
def test_scaling(load, spec, options, expected):
    assert_array_equal(load(spec, wav(PCM), **options), expected)


def test_channels(load, caplog):
    stereo = np.stack([PCM, PCM[::-1]], 1)
    assert_array_equal(load(CLIP, wav(stereo)), [(REAL + REAL[::-1]) / 2])
    assert "2 channels averaged" in caplog.text
    assert_array_equal(load(rand("float32", (1, 6, 2)), "x.wav"), [stereo / 32768])
    assert_array_equal(load(rand("float32", (1, 2, 6)), "x.wav"), [stereo.T / 32768])
    assert_array_equal(load(rand("float32", (2, 6)), wav(PCM)), [REAL, REAL])


def test_lengths(load, caplog):
    assert_array_equal(load(rand("float32", (4,)), wav(PCM)), REAL[:4])
    assert "cut from 6 samples to the first 4" in caplog.text
    assert_array_equal(load(rand("float32", (8,)), "x.wav"), [*REAL, 0, 0])
    assert "from 6 samples to 8" in caplog.text


@pytest.mark.parametrize(
    ("signature", "shape"),
    [((-1,), (6,)), ((-1, -1), (1, 6)), ((1, -1, 1), (1, 6, 1)), ((-1, 5), (1, 5))],
)
def test_an_open_length_is_the_sounds_own(load, signature, shape):
    spec = rand("float32", map(abs, signature), record_fields={"shape_signature": signature})
    assert_array_equal(load(spec, wav(PCM)), REAL[: max(shape)].reshape(shape))


@pytest.mark.parametrize("rate", [8000, 44100, 48000])
def test_resampling_keeps_a_tone_and_drops_what_would_alias(load, caplog, rate):
    too_high = tone(11000, rate, 2 * rate) if rate > 22000 else 0
    soundfile.write("x.wav", tone(441, rate, 2 * rate) + too_high, rate, "FLOAT")
    sound = load(rand("float32", (8000,)), "x.wav", sample_rate=16000)
    assert_allclose(sound[400:], tone(441, 16000, 8000)[400:], atol=1e-3)  # past the onset
    assert f"from {rate:,} Hz to 16,000 Hz; cut from 32,000 samples" in caplog.text


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        (rand("int8", (1, 16000), scale=0.1, zero_point=-128), "from 0 to 25.5"),
        (rand("int16", (1, 490), scale=0.01, zero_point=0), "only 490 values"),
        (rand("float32", (1, 1960)), "only 1,960 values"),
    ],
)
def test_naming_a_rate_does_not_put_a_waveform_into_features(load, spec, cause):
    with pytest.raises(UsageError, match=cause):
        load(spec, wav(np.zeros(16000)), sample_rate=16000)


def test_a_range_as_wide_as_pcm_gets_pcm(load):
    assert_array_equal(load(rand("int16", (6,), scale=1, zero_point=0), wav(PCM)), PCM)


def test_refusals(load, monkeypatch):
    with pytest.raises(UsageError, match="shape of a waveform"):
        load(rand("int8", (1, 49, 10, 1)), wav(PCM))
    with pytest.raises(UsageError, match=r"only 1,960 values.*--hop.*features"):
        load(rand("int8", (1, 1960)), wav(np.zeros(16000)))
    with pytest.raises(UsageError, match="3 channels, and the model takes 2"):
        load(rand("float32", (6, 2)), wav(np.zeros((6, 3))))
    with pytest.raises(UsageError, match="--sample-rate must"):
        load(CLIP, wav(PCM), sample_rate=0)
    with Limits(memory=2**20), pytest.raises(LimitError, match="resampling"):
        load(CLIP, wav(PCM, rate=1), sample_rate=10**6)
    Path("x.wav").write_bytes(Path(wav(PCM)).read_bytes()[:44])
    with pytest.raises(UsageError, match="no sound"):
        load(CLIP, "x.wav")
    Path("x.wav").write_text("<html>")
    with pytest.raises(UsageError, match=r"could not read 'x\.wav' as sound"):
        load(CLIP, "x.wav")
    monkeypatch.setitem(sys.modules, "soundfile", None)
    with pytest.raises(UsageError, match='"media" extra'):
        load(CLIP, "x.wav")

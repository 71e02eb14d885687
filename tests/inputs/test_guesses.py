"""What a file shows is used, and `run` stops where only a guess is left."""

import re

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose
from PIL import Image

import pytflite
from pytflite import Inputs, UsageError
from pytflite.format.writer import write_model
from tests.support.build import Net, const, out, rand

SHAPE = (1, 1, 2, 3)
PIXELS = np.uint8([[[0, 100, 255], [255, 30, 0]]])
IMAGENET = (PIXELS / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]


@pytest.fixture(autouse=True)
def beside_an_image(notes_in_an_empty_folder):
    Image.fromarray(PIXELS).save("x.png")


def echo(*specs):
    net = Net()
    return write_model(net.model(*map(net.input, specs)))


def ranged(low, high, type_="int8"):
    least, most = np.iinfo(type_).min, np.iinfo(type_).max
    scale = (high - low) / (most - least)
    return rand(type_, SHAPE, scale=scale, zero_point=round(least - low / scale))


def arithmetic(*steps):
    net = Net()
    x = rand("float32", SHAPE)
    for op, operand in steps:
        x = net.op(op, [x, const(operand, "float32")], out("float32"))
    return write_model(net.model(x))


def real(model, *sources, **options):
    output = pytflite.run(model, Inputs(sources, **options), backend="numpy").outputs[0]
    return (output.values if output.real_values is None else output.real_values)[0]


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        (ranged(0, 1), PIXELS / 255),
        (ranged(0, 1.04), PIXELS / 255),
        (ranged(-1, 1, "uint8"), PIXELS / 127.5 - 1),
        (ranged(0, 255), PIXELS),
        (ranged(-2.118, 2.64), IMAGENET),
        (ranged(-255, 255, "int16"), PIXELS),
    ],
)
def test_a_quantised_inputs_range_shows_its_scaling(spec, expected):
    assert_allclose(real(echo(spec), "x.png"), expected, atol=np.ptp(expected) / 250)


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([("MUL", [1 / 255])], PIXELS / 255),
        ([("SUB", [127.5]), ("DIV", [127.5])], PIXELS / 127.5 - 1),
        ([("MUL", [2]), ("SUB", [1])], PIXELS / 127.5 - 1),
        ([("SUB", [0.485, 0.456, 0.406]), ("DIV", [0.229, 0.224, 0.225])], IMAGENET),
    ],
)
def test_a_model_that_rescales_gets_what_it_rescales_from(steps, expected):
    assert_allclose(real(arithmetic(*steps), "x.png"), expected, atol=1e-5)
    assert_allclose(real(arithmetic(*steps), PIXELS), expected, atol=1e-5)


def test_a_float_input_that_is_quantised_at_once_shows_its_range():
    net = Net()
    y = net.op("QUANTIZE", [rand("float32", SHAPE)], out("int8", scale=1 / 127.5, zero_point=0))
    assert_allclose(real(write_model(net.model(y)), "x.png"), PIXELS / 127.5 - 1, atol=0.01)


@pytest.mark.parametrize(
    "model",
    [
        echo(rand("float32", SHAPE)),
        echo(ranged(-1.99, 2.13)),
        echo(ranged(-1, 1, "int16")),  # symmetric, so it may as well be 0 to 1
        arithmetic(("MUL", [3])),
    ],
    ids=["float", "unusual", "int16", "other arithmetic"],
)
def test_a_model_that_shows_nothing_stops_run_with_flags_to_paste(model):
    with pytest.raises(UsageError, match=re.escape("--mean 127.5 --std 127.5")):
        real(model, "x.png")
    assert real(model, "x.png", mean=127.5, std=127.5).min() < -0.9


def test_bytes_for_a_float_image_are_pixels_too():
    with pytest.raises(UsageError, match="does not show how"):
        real(echo(rand("float32", SHAPE)), PIXELS)


def test_looking_inside_a_model_goes_on_and_states_the_guess(caplog):
    pytflite.trace(echo(rand("float32", SHAPE)), Inputs(["x.png"]), backend="numpy")
    assert "as a guess" in caplog.text


def test_values_in_other_units_stop_run_and_outliers_do_not():
    model = echo(ranged(0, 1))
    with pytest.raises(UsageError, match=r"0 to 255.*--mean 0 --std 255 if.*--std 1"):
        real(model, np.float32(PIXELS))
    assert real(model, np.float32(PIXELS), std=1).max() == pytest.approx(1)
    assert real(model, np.float32([0, 0, 0, 0, -0.5, 1.5])).max() == pytest.approx(1)


def sound_result(rate, frames, hop=None, **options):
    soundfile.write("x.wav", np.zeros(frames), rate)
    model = echo(rand("float32", (1, 8000)))
    return pytflite.run(model, Inputs(["x.wav"], **options), hop=hop, backend="numpy")


def test_sound_of_an_unknown_rate_needs_to_be_16_khz_or_to_fit():
    assert sound_result(8000, 8000).sound_parts == sound_result(16000, 5000).sound_parts == []
    for hop in (None, 100):
        with pytest.raises(UsageError, match=r"(?s)--sample-rate 16000.*--sample-rate 48000"):
            sound_result(48000, 24000, hop)


def test_a_result_says_which_part_of_a_sound_it_is_for():
    def parts(hop):
        result = sound_result(48000, 60000, hop, sample_rate=16000)
        return [(part.start, part.end, part.duration) for part in result.sound_parts]

    assert parts(None) == [(0, 0.5, 1.25)]
    assert parts(8000) == [(0, 0.5, 1.25), (0.5, 1, 1.25)]


def test_files_named_after_the_inputs_go_to_them():
    np.save("t0.npy", np.float32([[1]]))
    np.save("t1.npy", np.float32([[2]]))
    assert real(echo(rand("float32", (1, 1)), rand("float32", (1, 1))), "t1.npy", "t0.npy") == 1


def test_numbered_columns_above_decimals_are_a_heading(tmp_path):
    (tmp_path / "x.csv").write_text("0,1\n0.5,1.5\n")
    spec = rand("float32", (1, 2), record_fields={"shape_signature": (-1, 2)})
    assert real(echo(spec), "x.csv").tolist() == [0.5, 1.5]

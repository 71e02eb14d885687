import struct
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import ExifTags, Image

from pytflite import Inputs, UsageError
from pytflite.format.reader import load_model
from pytflite.inputs.load import load_inputs
from pytflite.runtime.tensor import Tensor
from tests.support.build import rand
from tests.support.wheels import run_wheel

RGB = np.random.default_rng(0).integers(0, 256, (2, 5, 3), np.uint8)
GREY = np.array([[0, 51], [128, 255]], np.uint8)


def png(pixels, **options):
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(
        "x.png", **options
    )
    return "x.png"


@pytest.mark.parametrize(
    ("pixels", "expected"),
    [
        (RGB, RGB[None]),
        (RGB, RGB),
        (RGB, RGB.transpose(2, 0, 1)[None]),
        (RGB, RGB.transpose(2, 0, 1)),
        (GREY, GREY),
        (GREY, GREY[None]),
        (GREY, GREY[None, None]),
        (GREY, GREY[None, :, :, None]),
        (GREY, np.dstack([GREY] * 3)[None]),
        (np.dstack([GREY] * 3), GREY[None]),
        (np.dstack([RGB, RGB[..., 0]]), RGB[None]),
        (GREY.astype(np.uint16) * 257, GREY[None]),
    ],
)
def test_layouts_and_modes(load, pixels, expected):
    assert_array_equal(load(rand("uint8", expected.shape), png(pixels)), expected, strict=True)


def test_a_palette_with_transparency(load, caplog):
    image = Image.frombytes("P", (5, 2), bytes(range(10)))
    image.putpalette(RGB.tobytes())
    assert_array_equal(load(rand("uint8", (2, 5, 3)), png(image, transparency=b"\x80\x40")), RGB)
    assert "dropping transparency" in caplog.text


def test_exif_rotation(load, caplog):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # to be turned a quarter clockwise
    assert_array_equal(load(rand("uint8", (5, 2, 3)), png(RGB, exif=exif)), np.rot90(RGB, -1))
    assert "upright" in caplog.text


def test_resizing_is_bilinear_and_stated_in_one_line(load, caplog):
    pixels = load(rand("uint8", (1, 2, 4, 1)), png(np.array([[0, 200]], np.uint8)))
    assert pixels[0, :, :, 0].tolist() == [[0, 50, 150, 200]] * 2
    [note] = caplog.messages
    assert "resized from 2x1 to 4x2" in note


def shrunk(load, pixels, shape, **options):
    return load(rand("uint8", (1, *shape, 1)), png(np.uint8(pixels)), **options)[0, :, :, 0]


def test_without_antialiasing_only_the_nearest_pixels_count(load):
    stripes = [[200, 10, 30, 200] * 2]  # each centre lies between a 10 and a 30
    assert shrunk(load, stripes, (1, 2), antialias=False).tolist() == [[20, 20]]
    assert shrunk(load, stripes, (1, 2)).min() > 90
    assert shrunk(load, [[0, 200]], (1, 4), antialias=False).tolist() == [[0, 50, 150, 200]]


@pytest.mark.parametrize("turned", [False, True])
def test_a_crop_is_the_centre_of_the_resized_image(load, turned):
    pixels = np.random.default_rng(0).integers(0, 256, (50, 81), np.uint8)
    whole = np.asarray(Image.fromarray(pixels).resize((25, 16), Image.Resampling.BILINEAR))
    expected = whole[1:15, 6:20]
    got = shrunk(load, pixels.T if turned else pixels, (14, 14), resize="crop:0.875")
    assert_allclose(got.T if turned else got, expected.astype(int), atol=1)
    assert_array_equal(shrunk(load, pixels[:4, :8], (4, 4), resize="crop"), pixels[:4, 2:6])


def test_a_letterbox_keeps_the_proportions(load):
    got = shrunk(load, np.full((4, 8), 9), (4, 4), resize="letterbox:114")
    assert got.tolist() == [[114] * 4, [9] * 4, [9] * 4, [114] * 4]
    assert shrunk(load, [[9]], (1, 3), resize="letterbox").tolist() == [[0, 9, 0]]


@pytest.mark.parametrize("how", ["fit", "crop:0", "crop:2", "letterbox:256", "stretch:1", 3])
def test_an_unknown_resize_is_refused(how):
    with pytest.raises(UsageError, match="--resize takes"):
        Inputs(resize=how)


def test_an_open_size_is_not_taken_for_the_channels(load):
    spec = rand("uint8", (1, 3, 1, 1), record_fields={"shape_signature": (-1, 3, -1, -1)})
    assert_array_equal(load(spec, png(RGB)), RGB.transpose(2, 0, 1)[None], strict=True)


def test_16_bit_colour(load, caplog):
    rows = b"".join(b"\0" + (row.astype(int) * 257).astype(">u2").tobytes() for row in RGB)
    chunks = b"IHDR" + struct.pack(">IIBB3x", 5, 2, 16, 2), b"IDAT" + zlib.compress(rows), b"IEND"
    framed = (struct.pack(f">I{len(c)}sI", len(c) - 4, c, zlib.crc32(c)) for c in chunks)
    Path("x.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
    assert_array_equal(load(rand("uint8", (2, 5, 3)), "x.png"), RGB)
    assert "16 bits to 8" in caplog.text


def test_a_16_bit_portable_map(load):
    Path("x.pgm").write_bytes(b"P5 2 2 65535\n" + (GREY.astype(int) * 257).astype(">u2").tobytes())
    assert_array_equal(load(rand("uint8", (2, 2)), "x.pgm"), GREY)


def test_an_open_size_is_the_images_own(load):
    spec = rand("uint8", (1, 1, 1, 3), record_fields={"shape_signature": (-1, -1, -1, 3)})
    assert_array_equal(load(spec, png(RGB)), RGB[None], strict=True)


@pytest.mark.parametrize(
    ("type_", "scale", "options", "expected"),
    [
        ("float32", None, {}, GREY / 255),
        ("int8", 0.5, {}, [[-128, -77], [0, 127]]),
        ("int16", 1 / 510, {}, [[0, 102], [256, 510]]),
        ("int32", None, {}, GREY),
        ("int8", 0.5, {"raw": True}, [[0, 51], [-128, -1]]),
        ("float32", None, {"mean": 127.5, "std": 127.5}, GREY / 127.5 - 1),
        ("int8", 0.5, {"mean": 51, "std": 8}, [[-13, 0], [19, 51]]),
    ],
)
def test_scaling(load, type_, scale, options, expected):
    pixels = load(rand(type_, (2, 2), scale=scale), png(GREY), **options)
    assert_allclose(pixels, expected, atol=1e-7)


def test_a_guessed_scaling_names_the_flags(load, caplog):
    load(rand("float32", (2, 2)), png(GREY))
    assert "--mean and --std" in caplog.text


@pytest.mark.parametrize("axes", [(0, 1, 2), (2, 0, 1)])
def test_a_mean_for_each_channel(load, axes):
    expected = ((RGB - [1, 2, 3]) / [2, 4, 8]).transpose(axes)[None]
    pixels = load(rand("float32", expected.shape), png(RGB), mean=[1, 2, 3], std=[2, 4, 8])
    assert_array_equal(pixels, expected)


def test_an_images_scaling_spares_the_arrays_beside_it(load):
    image, state = load([rand("float32", (2, 2))] * 2, png(GREY), np.ones((2, 2)), std=2)
    assert_array_equal(image, GREY / 2)
    assert_array_equal(state, 1)


def test_refusals(load, monkeypatch):
    spec = rand("float32", (2, 2))
    with pytest.raises(UsageError, match="shape of one image"):
        load(rand("float32", (1, 640)), png(GREY))
    with pytest.raises(UsageError, match="--mean has 3 numbers"):
        load(spec, png(GREY), mean=[1, 2, 3])
    Path("cut.png").write_bytes(Path(png(RGB)).read_bytes()[:50])
    with pytest.raises(UsageError, match="truncated"):
        load(spec, "cut.png")
    monkeypatch.setitem(sys.modules, "PIL.Image", None)
    with pytest.raises(UsageError, match='"media" extra'):
        load(spec, "x.png")


@pytest.mark.parametrize(
    ("model", "image", "options", "answer"),
    [
        ("mobilenet_v1_0.25_224_float", "burger-224.png", {"mean": 127.5, "std": 127.5}, 934),
        ("keras_lstm_mnist_ptq", "mnist_nine.bmp", {}, 9),
    ],
)
def test_litert_recognises_images_as_they_are_read(corpus, model, image, options, answer):
    content = (corpus / f"zoo/{model}.tflite").read_bytes()
    graph = load_model(content).subgraphs[0]
    tensors = {"x": Tensor(0, graph.tensors[graph.inputs[0]])}
    arrays = load_inputs(Inputs([corpus / "samples" / image], **options), tensors)
    [[scores]] = run_wheel("litert-default", content, [[arrays["x"]]])
    assert scores.argmax() == answer

"""An image file as pixels from 0 to 255, in the size and layout of an input."""

import os
import re
from typing import TYPE_CHECKING

import numpy as np

from pytflite.arrays import Array
from pytflite.errors import BadValueError, import_extra
from pytflite.files import FilePath
from pytflite.inputs.input_array import InputArray
from pytflite.inputs.readers.resizing import resized
from pytflite.inputs.request import Inputs, parse_resize
from pytflite.inputs.shapes import allowed_shape
from pytflite.runtime.tensor import Tensor

if TYPE_CHECKING:
    from PIL.Image import Image

_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_MODE_NAMES = {"L": "grey", "LA": "grey with alpha", "P": "palette", "1": "black and white"}
_DEEP_COLOUR = re.compile(r"(RGB[AX]?|LA);16[BLN]")
# In order of preference, for a shape that fits more than one.
_LAYOUTS = ("NHWC", "NCHW", "NHW", "HWC", "CHW", "HW")


def read_image(path: FilePath, tensor: Tensor, reading: Inputs) -> InputArray:
    import_extra("PIL.Image", "media")
    steps: list[str] = []
    image = _decode(path, steps)
    layout = image_layout(tensor)
    sizes = dict(zip(layout, tensor.shape, strict=True))
    mode = _MODES[sizes.get("C", 1)]
    if image.mode != mode:
        dropped = (
            ", dropping transparency" if image.has_transparency_data and mode != "RGBA" else ""
        )
        before, after = (_MODE_NAMES.get(m, m) for m in (image.mode, mode))
        steps.append(f"converted from {before} to {after}{dropped}")
        # Pillow warns if a palette's transparency is lost in one step.
        image = (image.convert("RGBA") if dropped else image).convert(mode)
    allowed = dict(zip(layout, allowed_shape(tensor), strict=False))
    own_width, own_height = tensor.record.card.default_size or image.size
    width = own_width if allowed.get("W") == -1 else sizes["W"]
    height = own_height if allowed.get("H") == -1 else sizes["H"]
    pixels = _in_size(image, (width, height), tensor, reading, steps).reshape(1, height, width, -1)
    if "CH" in layout:
        steps.append("channels put first")
        pixels = pixels.transpose(0, 3, 1, 2)
    actual = {"N": 1, "H": height, "W": width, "C": sizes.get("C", 1)}
    pixels = pixels.reshape([actual[axis] for axis in layout])
    return InputArray(repr(os.fspath(path)), pixels, "image", steps)


def _in_size(
    image: "Image", size: tuple[int, int], tensor: Tensor, reading: Inputs, steps: list[str]
) -> Array:
    hints = tensor.record.image_hints
    how = parse_resize(reading.resize or (hints and hints.resize) or "stretch")
    if image.size == size and not (how.mode == "crop" and how.number < 1):
        return np.asarray(image)
    tensor.budget.require_possible(size[0] * size[1] * len(image.getbands()) * 8, "resizing")
    antialias = reading.antialias
    if antialias is None:
        antialias = hints.antialias if hints else True
    pixels, step = resized(image, size, how, antialias)
    steps.append(step)
    return pixels


def image_layout(tensor: Tensor) -> str:
    """What each of the tensor's axes means."""
    if layout := find_image_layout(tensor):
        return layout
    raise BadValueError(f"{tensor} does not have the shape of one image: give it a .npy file")


def find_image_layout(tensor: Tensor) -> str | None:
    allowed = allowed_shape(tensor)
    # An open axis is stored as 1, which would pass for the channels of a grey image.
    for is_strict in (True, False):
        for layout in _LAYOUTS:
            if len(layout) == tensor.ndim and tensor.size:
                sizes = dict(zip(layout, tensor.shape, strict=True))
                channels = dict(zip(layout, allowed, strict=False)) if is_strict else sizes
                is_vector = layout == "HW" and sizes["H"] == 1
                if sizes.get("N", 1) == 1 and channels.get("C", 1) in _MODES and not is_vector:
                    return layout
    return None


def _decode(path: FilePath, steps: list[str]) -> "Image":
    """The image, upright and with 8 bits to a channel."""
    from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

    shown = repr(os.fspath(path))
    try:
        with Image.open(path) as stored:
            decoders = " ".join(str(tile[3]) for tile in getattr(stored, "tile", None) or ())
            if _DEEP_COLOUR.search(decoders):  # which Pillow narrows as it reads
                steps.append("scaled from 16 bits to 8")
            if stored.getexif().get(ExifTags.Base.Orientation) in range(2, 9):
                steps.append("turned upright, as its EXIF data says")
            if getattr(stored, "n_frames", 1) > 1:
                steps.append("first frame taken")
            is_portable_map = stored.format == "PPM"  # whose 16 bits Pillow holds in 32
            image = ImageOps.exif_transpose(stored)
    except UnidentifiedImageError as error:
        raise BadValueError(
            f"{shown} is not an image, and its name does not end as that of another kind of input "
            "does: .wav, .flac, .npy, .npz, .bin, .h, .hex, .csv, .json or .txt"
        ) from error
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        reason = getattr(error, "strerror", None) or error
        raise BadValueError(f"could not read {shown}: {reason}") from error
    # Pillow's own conversion of these modes clips at 255.
    if image.mode.startswith("I;16") or (image.mode == "I" and is_portable_map):
        steps.append("scaled from 16 bits to 8")
        return Image.fromarray(np.rint(np.asarray(image) / 257).astype(np.uint8))
    if image.mode == "LAB":
        raise BadValueError(f"{shown} has Lab colours: save it as RGB")
    if image.mode in ("I", "F"):
        raise BadValueError(f"{shown} has 32-bit pixels of unknown range: save it as a .npy file")
    return image

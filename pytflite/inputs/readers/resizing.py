"""Brings an image to an input's size: stretched, cropped to its centre, or between bars."""

from typing import TYPE_CHECKING

import numpy as np

from pytflite.arrays import Array
from pytflite.inputs.request import Resize

if TYPE_CHECKING:
    from PIL.Image import Image

Size = tuple[int, int]  # width and height, as Pillow orders them
_Box = tuple[float, float, float, float]  # left, top, right and bottom


def resized(image: "Image", size: Size, how: Resize, antialias: bool) -> tuple[Array, str]:
    """The pixels by row, column and channel, and what was done."""
    (width, height), ratios = size, (size[0] / image.width, size[1] / image.height)
    box: _Box = (0, 0, image.width, image.height)
    if how.mode == "letterbox":
        inner = _scaled(image, min(ratios))
        pixels = _bilinear(image, inner, box, antialias)
        left, top = (width - inner[0]) // 2, (height - inner[1]) // 2
        bars = (top, height - inner[1] - top), (left, width - inner[0] - left), (0, 0)
        pixels = np.pad(pixels, bars, constant_values=int(how.number))
        way = f"letterboxed, with {inner[0]}x{inner[1]} at {left},{top}; "
    elif how.mode == "crop":
        # Rounded as torchvision's Resize and CenterCrop do. Only the part that is kept is computed.
        covered = int(width / how.number), int(height / how.number)
        if covered[0] * image.height >= covered[1] * image.width:
            outer = covered[0], covered[0] * image.height // image.width
        else:
            outer = covered[1] * image.width // image.height, covered[1]
        left, top = round((outer[0] - width) / 2), round((outer[1] - height) / 2)
        box = (
            left * image.width / outer[0],
            top * image.height / outer[1],
            (left + width) * image.width / outer[0],
            (top + height) * image.height / outer[1],
        )
        pixels, way = _bilinear(image, size, box, antialias), f"centre of {outer[0]}x{outer[1]}; "
    else:
        pixels, way = _bilinear(image, size, box, antialias), ""
    way += "bilinear" if antialias else "bilinear, without antialiasing"
    return pixels, f"resized from {image.width}x{image.height} to {width}x{height} ({way})"


def _scaled(image: "Image", ratio: float) -> Size:
    return max(round(image.width * ratio), 1), max(round(image.height * ratio), 1)


def _bilinear(image: "Image", size: Size, box: _Box, antialias: bool) -> Array:
    """Pillow widens its filter as it shrinks. TensorFlow and OpenCV take the four neighbours."""
    from PIL.Image import Resampling

    if antialias:
        return np.atleast_3d(np.asarray(image.resize(size, Resampling.BILINEAR, box)))
    rows = _interpolated(np.atleast_3d(np.asarray(image)), box[1], box[3], size[1])
    columns = _interpolated(rows.swapaxes(0, 1), box[0], box[2], size[0])
    return np.floor(columns.swapaxes(0, 1) + 0.5).astype(np.uint8)


def _interpolated(pixels: Array, start: float, stop: float, count: int) -> Array:
    """Along the first axis, with each pixel's centre half a step from its edge."""
    centres = start + (np.arange(count) + 0.5) * (stop - start) / count - 0.5
    centres = centres.clip(0, len(pixels) - 1)
    before = centres.astype(int)
    after, share = np.minimum(before + 1, len(pixels) - 1), (centres - before)[:, None, None]
    return np.asarray(pixels[before] * (1 - share) + pixels[after] * share)

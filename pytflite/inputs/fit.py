"""Gives an array the shape and type of an input, or says why it cannot have them."""

import numpy as np
from numpy.typing import ArrayLike

from pytflite.arrays import Array
from pytflite.errors import BadValueError
from pytflite.format.enums import TensorType
from pytflite.inputs.input_array import InputArray
from pytflite.inputs.readers.images import image_layout
from pytflite.inputs.request import Inputs
from pytflite.inputs.shapes import fit_shape
from pytflite.numerics.affine import broadcastable, dequantize, quantize
from pytflite.runtime.tensor import Tensor
from pytflite.runtime.values import to_strings

_PCM_BITS = 16
_ABSURD_RATIO = 16  # between the range of the pixels and that of the input
_PIXEL_TOLERANCE = 1.5  # a zero point is whole, so it misses a mean of 127.5 by a step or so


def fit(array: InputArray, tensor: Tensor, reading: Inputs) -> None:
    fit_shape(array, tensor)
    kind, card = array.values.dtype.kind, tensor.record.card
    if kind not in ("SUO" if tensor.type is TensorType.STRING else "biufc"):
        is_text = kind in "SUO" and all(isinstance(v, str | bytes) for v in array.values.flat)
        held = "strings" if is_text else "huge integers" if kind == "O" else array.values.dtype
        raise BadValueError(f"{array.origin} holds {held}, unlike {tensor}")
    if tensor.type is TensorType.STRING:
        _store_strings(array)
    elif reading.raw:
        _store_raw(array, tensor)
    elif reading.normalizes:
        _normalize(array, tensor, reading.mean, reading.std, "--")
        _store_real(array, tensor)
    elif (card.mean or card.std) and _is_unscaled(array, tensor):
        _store_as_described(array, tensor)
    elif array.medium == "image":
        _store_pixels(array, tensor)
    elif array.medium == "sound" and tensor.dtype.kind == "i" and not tensor.record.is_quantized:
        _store_raw(array, tensor)
    elif (
        kind in "iu" and tensor.record.is_quantized and array.values.dtype.name != tensor.dtype.name
    ):
        raise BadValueError(
            f"{array.origin} holds {array.values.dtype.name} and {tensor} is quantised: give "
            "--raw if these are its stored integers, or --std 1 if they are real values"
        )
    else:
        if array.medium == "sound":
            array.conversions.append("samples from -1 to 1 (--raw gives 16-bit PCM)")
        elif (card.mean or card.std) and (kind == "f" or tensor.dtype.kind == "f"):
            flags = f"--mean {_listed(card.mean or 0)} --std {_listed(card.std or 1)}"
            array.conversions.append(f"taken as normalised (if not, the metadata says {flags})")
        _store_real(array, tensor)


def _store_strings(array: InputArray) -> None:
    try:
        array.values = to_strings(array.values)
    except UnicodeEncodeError as error:
        raise BadValueError(f"{array.origin} holds text that is not valid Unicode") from error


def _is_unscaled(array: InputArray, tensor: Tensor) -> bool:
    """Whether the array is surely still to be normalised. Other arrays may have been already."""
    if array.medium:
        return tensor.dtype.kind == "f" or tensor.record.is_quantized
    return array.values.dtype == np.uint8 and tensor.dtype.kind == "f"


def _store_as_described(array: InputArray, tensor: Tensor) -> None:
    card = tensor.record.card
    if array.medium == "image" and (ends := _pixels_at_the_ends(tensor)) is not None:
        # Quantising mostly undoes the normalising. Devices then feed the pixels as they are.
        is_undone = np.all(abs(ends - (0, 255)) < _PIXEL_TOLERANCE)
        # Some files state the scaling of the bytes, and not that of the real values.
        steps = abs(np.diff(ends))
        is_absurd = np.any((steps < 255 / _ABSURD_RATIO) | (steps > 255 * _ABSURD_RATIO))
        if is_absurd:
            array.conversions.append("the metadata's mean and std do not suit the scale")
        if is_undone or is_absurd:
            _store_pixels(array, tensor)
            return
    _normalize(array, tensor, card.mean or None, card.std or None, "the metadata's ")
    array.conversions[-1] += ", from the model's metadata"
    _store_real(array, tensor)


def _pixels_at_the_ends(tensor: Tensor) -> Array | None:
    """The pixels for which, by the metadata, an 8-bit input holds its least and greatest value."""
    card, quantization = tensor.record.card, tensor.quantization
    if tensor.type not in (TensorType.UINT8, TensorType.INT8) or quantization is None:
        return None
    mean, std = np.array(card.mean or [0.0]), np.array(card.std or [1.0])
    is_paired = mean.size == std.size or 1 in (mean.size, std.size)
    if not (is_paired and quantization.scales.size == quantization.zero_points.size == 1):
        return None
    with np.errstate(all="ignore"):
        real = (np.array(tensor.type.limits, float) - tensor.zero_point) * quantization.scales
        ends = mean[:, None] + std[:, None] * real
    return ends if np.isfinite(ends).all() else None


def _store_pixels(array: InputArray, tensor: Tensor) -> None:
    """A model does not say how its pixels were scaled, so take the commonest way and state it."""
    pixels, change = array.values, "--mean and --std change this"
    if tensor.type is TensorType.UINT8:
        array.convert(pixels, f"pixels kept as bytes ({change})")
    elif tensor.type is TensorType.INT8:
        shifted = (pixels.astype(np.int16) - 128).astype(np.int8)
        array.convert(shifted, f"128 taken from each pixel ({change}, as does --raw)")
    elif tensor.dtype.kind == "f" or tensor.record.is_quantized:
        array.convert(pixels / np.float32(255), f"pixels divided by 255 ({change})")
        _store_real(array, tensor)
    else:
        _cast(array, tensor)


def _store_raw(array: InputArray, tensor: Tensor) -> None:
    if array.medium == "sound":
        bits = min(8 * tensor.dtype.itemsize, _PCM_BITS)
        full = 2 ** (bits - 1)
        array.convert(np.rint(array.values * full).clip(-full, full - 1), f"as {bits}-bit PCM")
        _cast(array, tensor)
    elif array.values.dtype == np.uint8 and tensor.type is TensorType.INT8:
        array.convert(array.values.view(np.int8), "bytes read as int8")
    else:
        _cast(array, tensor)


def _normalize(
    array: InputArray, tensor: Tensor, mean: ArrayLike | None, std: ArrayLike | None, whose: str
) -> None:
    means = _per_channel(array, tensor, f"{whose}mean", 0 if mean is None else mean)
    stds = _per_channel(array, tensor, f"{whose}std", 1 if std is None else std)
    how = f"(x - {_listed(means)}) / {_listed(stds)}"
    if not (np.isfinite(means).all() and np.isfinite(stds).all() and stds.all()):
        raise BadValueError(f"{whose}mean and {whose}std make {how}: give another --mean and --std")
    with np.errstate(over="ignore"):
        array.convert(np.asarray((array.values - means) / stds), f"normalised as {how}")


def _listed(numbers: ArrayLike) -> str:
    return ",".join(f"{number:g}" for number in np.ravel(numbers))


def _per_channel(array: InputArray, tensor: Tensor, flag: str, given: ArrayLike) -> Array:
    numbers = np.asarray(given, np.float32)
    if numbers.size == 1:
        return numbers.reshape(())
    axis = image_layout(tensor).find("C") if array.medium == "image" else array.values.ndim - 1
    channels = array.values.shape[axis] if axis >= 0 else 1
    if numbers.size != channels:
        raise BadValueError(
            f"{flag} has {numbers.size} numbers, and must have one, or one for each of the "
            f"{channels} channels of {tensor} (see --mean and --std)"
        )
    return numbers.reshape((-1,) + (1,) * (array.values.ndim - 1 - axis))


def _store_real(array: InputArray, tensor: Tensor) -> None:
    real = array.values
    if tensor.quantization is None or not tensor.record.is_quantized or real.dtype.kind != "f":
        _cast(array, tensor)
        return
    scale, zero_point = broadcastable(tensor.quantization, tensor.ndim)
    if not np.all(np.isfinite(scale) & (scale > 0)):
        raise BadValueError(f"{tensor} has no usable scale: give its integers, with --raw")
    if np.isnan(real).any():
        raise BadValueError(f"{array.origin} holds NaN, which {tensor} cannot")
    with np.errstate(over="ignore", invalid="ignore"):
        stored = quantize(real, scale, zero_point, tensor.dtype)
    how = f"quantised to {tensor.type}"
    if clipped := np.count_nonzero(abs(dequantize(stored, scale, zero_point) - real) > scale):
        limits = np.iinfo(tensor.dtype)
        low, high = (dequantize(end, scale, zero_point) for end in (limits.min, limits.max))
        how += (
            f", CLIPPING {clipped:,} of {real.size:,} values to [{low.min():.4g}, {high.max():.4g}]"
            " (see --mean, --std and --raw)"
        )
    array.convert(stored, how)


def _cast(array: InputArray, tensor: Tensor) -> None:
    """Floats may be rounded. Nothing else may change."""
    given = array.values
    if given.dtype == tensor.dtype:
        return
    if given.dtype.kind != "c" or tensor.dtype.kind == "c":
        with np.errstate(over="ignore", invalid="ignore"):
            cast = given.astype(tensor.dtype)
        kept = np.isinf(cast) == np.isinf(given) if tensor.dtype.kind in "fc" else cast == given
        if np.all(kept):
            array.convert(cast, f"cast from {given.dtype.name} to {tensor.type}")
            return
    raise BadValueError(f"{array.origin} holds {given.dtype.name} values that {tensor} cannot")

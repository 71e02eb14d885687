"""Gives a sample the shape and type of an input, or says why it cannot have them."""

import numpy as np
from numpy.typing import ArrayLike

from pytflite.arrays import Array
from pytflite.errors import BadValueError
from pytflite.format.enums import TensorType
from pytflite.inputs.images import image_layout
from pytflite.inputs.request import Inputs
from pytflite.inputs.sample import Sample
from pytflite.inputs.shapes import fit_shape
from pytflite.numerics.affine import broadcastable, dequantize, quantize
from pytflite.runtime.tensor import Tensor
from pytflite.runtime.values import to_strings

_PCM_BITS = 16
_ABSURD_RATIO = 16  # between the range of the pixels and that of the input
_PIXEL_TOLERANCE = 1.5  # a zero point is whole, so it misses a mean of 127.5 by a step or so


def fit(sample: Sample, tensor: Tensor, reading: Inputs) -> None:
    fit_shape(sample, tensor)
    kind, card = sample.values.dtype.kind, tensor.record.card
    if kind not in ("SUO" if tensor.type is TensorType.STRING else "biufc"):
        is_text = kind in "SUO" and all(isinstance(v, str | bytes) for v in sample.values.flat)
        held = "strings" if is_text else "huge integers" if kind == "O" else sample.values.dtype
        raise BadValueError(f"{sample.origin} holds {held}, unlike {tensor}")
    if tensor.type is TensorType.STRING:
        _store_strings(sample)
    elif reading.raw:
        _store_raw(sample, tensor)
    elif reading._normalizes:
        _normalize(sample, tensor, reading.mean, reading.std, "--")
        _store_real(sample, tensor)
    elif (card.mean or card.std) and _is_unscaled(sample, tensor):
        _store_as_described(sample, tensor)
    elif sample.medium == "image":
        _store_pixels(sample, tensor)
    elif sample.medium == "sound" and tensor.dtype.kind == "i" and not _is_quantized(tensor):
        _store_raw(sample, tensor)
    elif kind in "iu" and _is_quantized(tensor) and sample.values.dtype.name != tensor.dtype.name:
        raise BadValueError(
            f"{sample.origin} holds {sample.values.dtype.name} and {tensor} is quantised: give "
            "--raw if these are its stored integers, or --std 1 if they are real values"
        )
    else:
        if sample.medium == "sound":
            sample.conversions.append("samples from -1 to 1 (--raw gives 16-bit PCM)")
        elif (card.mean or card.std) and (kind == "f" or tensor.dtype.kind == "f"):
            flags = f"--mean {_listed(card.mean or 0)} --std {_listed(card.std or 1)}"
            sample.conversions.append(f"taken as normalised (if not, the metadata says {flags})")
        _store_real(sample, tensor)


def _store_strings(sample: Sample) -> None:
    try:
        sample.values = to_strings(sample.values)
    except UnicodeEncodeError as error:
        raise BadValueError(f"{sample.origin} holds text that is not valid Unicode") from error


def _is_unscaled(sample: Sample, tensor: Tensor) -> bool:
    """Whether the sample is surely still to be normalised. Other arrays may have been already."""
    if sample.medium:
        return tensor.dtype.kind == "f" or _is_quantized(tensor)
    return sample.values.dtype == np.uint8 and tensor.dtype.kind == "f"


def _store_as_described(sample: Sample, tensor: Tensor) -> None:
    card = tensor.record.card
    if sample.medium == "image" and (ends := _pixels_at_the_ends(tensor)) is not None:
        # Quantising mostly undoes the normalising. Devices then feed the pixels as they are.
        is_undone = np.all(abs(ends - (0, 255)) < _PIXEL_TOLERANCE)
        # Some files state the scaling of the bytes, and not that of the real values.
        steps = abs(np.diff(ends))
        is_absurd = np.any((steps < 255 / _ABSURD_RATIO) | (steps > 255 * _ABSURD_RATIO))
        if is_absurd:
            sample.conversions.append("the metadata's mean and std do not suit the scale")
        if is_undone or is_absurd:
            _store_pixels(sample, tensor)
            return
    _normalize(sample, tensor, card.mean or None, card.std or None, "the metadata's ")
    sample.conversions[-1] += ", from the model's metadata"
    _store_real(sample, tensor)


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


def _is_quantized(tensor: Tensor) -> bool:
    return tensor.quantization is not None and tensor.dtype.kind in "iu"


def _store_pixels(sample: Sample, tensor: Tensor) -> None:
    """A model does not say how its pixels were scaled, so take the commonest way and state it."""
    pixels, change = sample.values, "--mean and --std change this"
    if tensor.type is TensorType.UINT8:
        sample.convert(pixels, f"pixels kept as bytes ({change})")
    elif tensor.type is TensorType.INT8:
        shifted = (pixels.astype(np.int16) - 128).astype(np.int8)
        sample.convert(shifted, f"128 taken from each pixel ({change}, as does --raw)")
    elif tensor.dtype.kind == "f" or _is_quantized(tensor):
        sample.convert(pixels / np.float32(255), f"pixels divided by 255 ({change})")
        _store_real(sample, tensor)
    else:
        _cast(sample, tensor)


def _store_raw(sample: Sample, tensor: Tensor) -> None:
    if sample.medium == "sound":
        bits = min(8 * tensor.dtype.itemsize, _PCM_BITS)
        full = 2 ** (bits - 1)
        sample.convert(np.rint(sample.values * full).clip(-full, full - 1), f"as {bits}-bit PCM")
        _cast(sample, tensor)
    elif sample.values.dtype == np.uint8 and tensor.type is TensorType.INT8:
        sample.convert(sample.values.view(np.int8), "bytes read as int8")
    else:
        _cast(sample, tensor)


def _normalize(
    sample: Sample, tensor: Tensor, mean: ArrayLike | None, std: ArrayLike | None, whose: str
) -> None:
    means = _per_channel(sample, tensor, f"{whose}mean", 0 if mean is None else mean)
    stds = _per_channel(sample, tensor, f"{whose}std", 1 if std is None else std)
    how = f"(x - {_listed(means)}) / {_listed(stds)}"
    if not (np.isfinite(means).all() and np.isfinite(stds).all() and stds.all()):
        raise BadValueError(f"{whose}mean and {whose}std make {how}: give another --mean and --std")
    with np.errstate(over="ignore"):
        sample.convert(np.asarray((sample.values - means) / stds), f"normalised as {how}")


def _listed(numbers: ArrayLike) -> str:
    return ",".join(f"{number:g}" for number in np.ravel(numbers))


def _per_channel(sample: Sample, tensor: Tensor, flag: str, given: ArrayLike) -> Array:
    numbers = np.asarray(given, np.float32)
    if numbers.size == 1:
        return numbers.reshape(())
    axis = image_layout(tensor).find("C") if sample.medium == "image" else sample.values.ndim - 1
    channels = sample.values.shape[axis] if axis >= 0 else 1
    if numbers.size != channels:
        raise BadValueError(
            f"{flag} has {numbers.size} numbers, and must have one, or one for each of the "
            f"{channels} channels of {tensor} (see --mean and --std)"
        )
    return numbers.reshape((-1,) + (1,) * (sample.values.ndim - 1 - axis))


def _store_real(sample: Sample, tensor: Tensor) -> None:
    real = sample.values
    if tensor.quantization is None or not _is_quantized(tensor) or real.dtype.kind != "f":
        _cast(sample, tensor)
        return
    scale, zero_point = broadcastable(tensor.quantization, tensor.ndim)
    if not np.all(np.isfinite(scale) & (scale > 0)):
        raise BadValueError(f"{tensor} has no usable scale: give its integers, with --raw")
    if np.isnan(real).any():
        raise BadValueError(f"{sample.origin} holds NaN, which {tensor} cannot")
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
    sample.convert(stored, how)


def _cast(sample: Sample, tensor: Tensor) -> None:
    """Floats may be rounded. Nothing else may change."""
    given = sample.values
    if given.dtype == tensor.dtype:
        return
    if given.dtype.kind != "c" or tensor.dtype.kind == "c":
        with np.errstate(over="ignore", invalid="ignore"):
            cast = given.astype(tensor.dtype)
        kept = np.isinf(cast) == np.isinf(given) if tensor.dtype.kind in "fc" else cast == given
        if np.all(kept):
            sample.convert(cast, f"cast from {given.dtype.name} to {tensor.type}")
            return
    raise BadValueError(f"{sample.origin} holds {given.dtype.name} values that {tensor} cannot")

"""Gives an array the shape and type of an input, or says why it cannot have them."""

import numpy as np
from numpy.typing import ArrayLike

from pytflite.arrays import Array
from pytflite.errors import BadValueError
from pytflite.format.enums import TensorType
from pytflite.format.image_hints import AS_THEY_ARE, quantized_range
from pytflite.format.records import Scaling
from pytflite.inputs.input_array import InputArray
from pytflite.inputs.pixels import (
    Evidence,
    flags_for,
    is_undone_by_quantising,
    listed,
    pixel_scaling,
    stated_scaling,
    usual_choices,
    whole_range,
)
from pytflite.inputs.readers.images import find_image_layout
from pytflite.inputs.request import Inputs
from pytflite.inputs.shapes import fit_shape
from pytflite.numerics.affine import broadcastable, dequantize, quantize
from pytflite.runtime.tensor import Tensor
from pytflite.runtime.values import to_strings

_PCM_BITS = 16
_LOUDEST_REAL = 4  # a waveform from -1 to 1 is never calibrated to more
_QUIETEST_PCM = 2**10  # and 16-bit PCM never to less, while features lie between
_DARKEST_IMAGE = 8  # the brightest pixel of any picture is above this
_FAR = 4  # widths of a range, by which values in other units miss it
_FAR_SHARE = 0.1  # of the values. Fewer are outliers, which a device clips too.


def fit(array: InputArray, tensor: Tensor, reading: Inputs) -> None:
    """Where that takes a guess, the array is left with a `doubt`."""
    fit_shape(array, tensor)
    kind = array.values.dtype.kind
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
    elif array.medium == "sound":
        _store_sound(array, tensor)
    elif array.medium == "image" or _are_pixels(array, tensor):
        _store_pixels(array, tensor)
    else:
        _store_numbers(array, tensor)


def _store_strings(array: InputArray) -> None:
    try:
        array.values = to_strings(array.values)
    except UnicodeEncodeError as error:
        raise BadValueError(f"{array.origin} holds text that is not valid Unicode") from error


def _are_pixels(array: InputArray, tensor: Tensor) -> bool:
    """Bytes for a float input cannot have been scaled yet. Other arrays may have been."""
    if array.values.dtype != np.uint8 or tensor.dtype.kind != "f":
        return False
    return bool(pixel_scaling(tensor.record) or _is_image(tensor))


def _store_pixels(array: InputArray, tensor: Tensor) -> None:
    record = tensor.record
    if tensor.dtype.kind != "f" and not record.is_quantized:
        _store_bytes(array, tensor, "as the input has no scale")
        return
    channels, evidence = _channels(array, tensor)[1], pixel_scaling(record)
    if evidence and not stated_scaling(record) and len(evidence.scaling.mean) not in (1, channels):
        evidence = None
    if evidence is None:
        array.doubt = (
            f"the model does not show how it takes the pixels of {array.origin}. Give the scaling "
            f"that it was trained on, which is usually one of:{usual_choices(record, channels)}"
        )
        evidence = Evidence(whole_range(record), "as a guess (--mean and --std change this)")
    if is_undone_by_quantising(record, evidence.scaling):
        _store_bytes(array, tensor, evidence.source)
    else:
        _store_scaled(array, tensor, evidence)


def _store_bytes(array: InputArray, tensor: Tensor, why: str) -> None:
    if tensor.type is TensorType.INT8:
        shifted = (array.values.astype(np.int16) - 128).astype(np.int8)
        array.convert(shifted, f"128 taken from each pixel, {why}")
    else:
        array.conversions.append(f"pixels kept from 0 to 255, {why}")
        _cast(array, tensor)


def _store_scaled(array: InputArray, tensor: Tensor, evidence: Evidence) -> None:
    _normalize(array, tensor, evidence.scaling.mean, evidence.scaling.std, "the metadata's ")
    array.conversions[-1] += f", {evidence.source}"
    _store_real(array, tensor)


def _store_sound(array: InputArray, tensor: Tensor) -> None:
    record, ends = tensor.record, quantized_range(tensor.record)
    if tensor.dtype.kind == "i" and not record.is_quantized:
        _store_raw(array, tensor)
    elif stated := stated_scaling(record):
        _store_scaled(array, tensor, stated)
    elif ends and ends[1] >= _QUIETEST_PCM:
        pcm = Scaling((0.0,), (2.0 ** (1 - _PCM_BITS),))
        _store_scaled(array, tensor, Evidence(pcm, "as the input's range is that of 16-bit PCM"))
    else:
        if ends and ends[1] > _LOUDEST_REAL:
            array.doubt = (
                f"{array.origin} runs from -1 to 1, and {tensor} from {ends[0]:.4g} to "
                f"{ends[1]:.4g}. If it takes features, such as a spectrogram, give it those. If "
                f"it takes a waveform, give its scaling, such as --std {1 / ends[1]:.4g}"
            )
        array.conversions.append("samples from -1 to 1")
        _store_real(array, tensor)


def _store_numbers(array: InputArray, tensor: Tensor) -> None:
    """Floats are real values, and integers of a quantised input's own type are stored ones."""
    values, record = array.values, tensor.record
    evidence = pixel_scaling(record) if stated_scaling(record) or _is_image(tensor) else None
    if_pixels = ""
    if evidence and evidence.scaling != AS_THEY_ARE:
        if_pixels = f"{flags_for(evidence.scaling)} if they are still to be scaled, or "
    if values.dtype.kind in "iu" and record.is_quantized and values.dtype.name != tensor.dtype.name:
        raise BadValueError(
            f"{array.origin} holds {values.dtype.name} and {tensor} is quantised: give --raw if "
            f"these are its stored integers, {if_pixels or 'or '}--std 1 if they are real values"
        )
    ends = quantized_range(record) or (evidence and evidence.scaling.range)
    is_real = values.dtype.kind == "f" or (values.dtype.kind in "iu" and tensor.dtype.kind == "f")
    if (
        ends
        and is_real
        and (_are_far_outside(values, *ends) or (evidence and _are_unscaled(values, *ends)))
    ):
        array.doubt = (
            f"{array.origin} holds values from {np.nanmin(values):.4g} to {np.nanmax(values):.4g}, "
            f"and {tensor} takes {ends[0]:.4g} to {ends[1]:.4g}. Give "
            f"{if_pixels or '--mean and --std to scale them, or '}"
            f"{'--raw if they are its stored integers, or ' * record.is_quantized}"
            "--std 1 to take them as they are"
        )
    _store_real(array, tensor)


def _is_image(tensor: Tensor) -> bool:
    return tensor.ndim > 2 and find_image_layout(tensor) is not None


def _are_unscaled(values: Array, low: float, high: float) -> bool:
    """Whether they could be pixels, and could not be what scaling makes of pixels."""
    brightest = max(high + (high - low) / 4, _DARKEST_IMAGE)
    return bool(values.size and values.min() >= 0 and brightest < values.max() <= 255)


def _are_far_outside(values: Array, low: float, high: float) -> bool:
    """Infinities are meant as they are, as in an attention mask."""
    with np.errstate(all="ignore"):
        is_far = (values < low - _FAR * (high - low)) | (values > high + _FAR * (high - low))
    return bool(np.count_nonzero(is_far & np.isfinite(values)) > _FAR_SHARE * values.size)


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
    how = f"(x - {listed(means)}) / {listed(stds)}"
    if not (np.isfinite(means).all() and np.isfinite(stds).all() and stds.all()):
        raise BadValueError(f"{whose}mean and {whose}std make {how}: give another --mean and --std")
    with np.errstate(over="ignore"):
        array.convert(np.asarray((array.values - means) / stds), f"normalised as {how}")


def _per_channel(array: InputArray, tensor: Tensor, flag: str, given: ArrayLike) -> Array:
    numbers = np.asarray(given, np.float32)
    if numbers.size == 1:
        return numbers.reshape(())
    if not array.medium and array.values.shape[-1:] == (numbers.size,):
        return numbers
    axis, channels = _channels(array, tensor)
    if numbers.size != channels:
        raise BadValueError(
            f"{flag} has {numbers.size} numbers, and must have one, or one for each of the "
            f"{channels} channels of {tensor} (see --mean and --std)"
        )
    return numbers.reshape((-1,) + (1,) * (array.values.ndim - 1 - axis))


def _channels(array: InputArray, tensor: Tensor) -> tuple[int, int]:
    """Their axis, which is the last unless the input is laid out as an image, and their number."""
    is_image = array.medium == "image" or (not array.medium and tensor.ndim == 4)
    layout = find_image_layout(tensor) if is_image else None
    axis = layout.find("C") if layout else array.values.ndim - 1
    return axis, array.values.shape[axis] if axis >= 0 else 1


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
        )
    array.unquantized = real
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

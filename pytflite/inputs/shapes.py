"""Gives a sample the shape of an input, by changes that cannot reorder its values."""

import math
from itertools import accumulate
from operator import mul

from pytflite.arrays import Shape
from pytflite.errors import BadValueError
from pytflite.inputs.input_array import InputArray
from pytflite.runtime.tensor import Tensor


def fit_shape(sample: InputArray, tensor: Tensor) -> None:
    shape, allowed = sample.values.shape, tensor.record.shape_signature or tensor.shape
    if sample.is_series or shape == tensor.shape or _matches(shape, allowed):
        return
    options = [(1, *shape), (*shape, 1), (1, *shape, 1)]
    if len(shape) == 2 and shape[1] == math.prod(tensor.shape[1:]):  # a row for each of a batch
        options.append((shape[0], *tensor.shape[1:]))
    fitting = [option for option in options if _matches(option, allowed)]
    if _is_regrouping(shape, tensor.shape):
        fitting.insert(0, tensor.shape)
    if not fitting:
        raise BadValueError(
            f"{sample.origin} has the shape {list(shape)}, and the input {tensor.name!r} "
            f"takes {list(allowed)}"
        )
    target = fitting[0]
    sample.convert(sample.values.reshape(target), f"reshaped from {list(shape)} to {list(target)}")


def _matches(shape: Shape, allowed: Shape) -> bool:
    pairs = zip(shape, allowed, strict=False)
    return len(shape) == len(allowed) and all(wanted in (-1, size) for size, wanted in pairs)


def _is_regrouping(one: Shape, other: Shape) -> bool:
    """Whether joining neighbouring axes turns either into the other, as a transposition cannot."""
    cuts, other_cuts = (set(accumulate(shape, mul, initial=1)) for shape in (one, other))
    return math.prod(one) == math.prod(other) and (cuts <= other_cuts or other_cuts <= cuts)

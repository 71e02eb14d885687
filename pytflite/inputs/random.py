"""Made-up values for an input."""

import numpy as np

from pytflite.inputs.input_array import InputArray
from pytflite.runtime.tensor import Tensor

_WORDS = np.array([b"one", b"two", b"three", b"four"], object)


def random_array(tensor: Tensor, rng: np.random.Generator) -> InputArray:
    tensor.require_possible()
    dtype, shape = tensor.dtype, tensor.shape
    if dtype.hasobject:
        values, what = rng.choice(_WORDS, tensor.size).reshape(shape), "words"
    elif dtype.kind in "fc":
        values, what = rng.random(shape, np.float32), "values from 0 to 1"
    else:
        low, high = _integer_range(tensor)
        values, what = rng.integers(low, high + 1, shape), f"integers from {low} to {high}"
    return InputArray("random", np.asarray(values).astype(dtype), conversions=[what])


def _integer_range(tensor: Tensor) -> tuple[int, int]:
    if tensor.dtype.kind == "b" or tensor.dtype.itemsize > 2:
        return 0, 1  # wide integers are mostly indices, which must stay in range
    return tensor.type.limits

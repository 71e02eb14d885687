"""The nonlinear functions of recurrent cells. An int16 one is a table that its argument indexes."""

from collections.abc import Callable
from functools import cache

import numpy as np

from pytflite.arrays import Array
from pytflite.errors import OperatorError
from pytflite.format.enums import Activation
from pytflite.numerics import transcendental
from pytflite.numerics.sigmoid_table import table_sigmoid, table_tanh

GATE_EXPONENT = -12  # an integer gate's sum counts in steps of 2^-12
FRACTION_BITS = 15  # and its value in steps of 2^-15

# Negative numbers come last, where a negative index finds them.
EVERY_INT16 = np.arange(2**16).astype(np.int16).astype(np.int64)

_ACTIVATIONS: dict[int, Callable[[Array], Array]] = {
    Activation.NONE: lambda x: x,
    Activation.RELU: lambda x: np.maximum(x, 0),
    Activation.RELU_N1_TO_1: lambda x: x.clip(-1, 1),
    Activation.RELU6: lambda x: x.clip(0, 6),
    Activation.TANH: np.tanh,
    Activation.SIGN_BIT: lambda x: np.signbit(x).astype(np.float32),
}


def real_activation(code: int) -> Callable[[Array], Array]:
    if code not in _ACTIVATIONS:
        raise OperatorError(f"there is no activation with the code {code}")
    return _ACTIVATIONS[code]


def real_sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


@cache
def sigmoid_values(interpolated: bool) -> Array:
    """Of a gate's sum: interpolated in the runtimes' shared table, or by a polynomial."""
    if interpolated:
        return table_sigmoid(3 * EVERY_INT16).astype(np.int32)
    return transcendental.sigmoid(EVERY_INT16, 15 + GATE_EXPONENT, bits=16).astype(np.int32)


@cache
def tanh_values(interpolated: bool, exponent: int) -> Array:
    """Of an argument in steps of 2^exponent."""
    if interpolated:
        steps = np.floor(3 * EVERY_INT16 * 2.0 ** (exponent - GATE_EXPONENT) + 0.5)
        return table_tanh(steps).astype(np.int32)
    return transcendental.tanh(EVERY_INT16, 15 + exponent, bits=16).astype(np.int32)

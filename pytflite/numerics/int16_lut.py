"""Lookup tables for functions of an int16: 513 samples, with straight lines between them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pytflite.arrays import Array
from pytflite.numerics.fixed_point import round_half_away
from pytflite.numerics.floats import multiply_add

_SEGMENTS = 512


def populate_lut(
    function: Callable[[Array], Array],
    input_scale: float,
    input_zero_point: int,
    output_scale: float,
    precision: type[np.floating[Any]],
    fused: bool = False,
) -> Array:
    """LUTPopulate for int16. `function` takes arrays of `precision`, as does every step here.

    `fused` says that float32 multiplications and additions round as one, as they do on Arm.
    """
    scale, unit = precision(input_scale), precision(output_scale)
    low, high = scale * (-32768 - input_zero_point), scale * (32767 - input_zero_point)
    width = (high - low) / _SEGMENTS
    gain = 65536 / (unit * 32767 - unit * -32768)

    def steps(points: ArrayLike) -> Array:
        return np.asarray(function(np.asarray(points)).astype(precision) * gain)

    counts = np.arange(_SEGMENTS + 1, dtype=precision)
    edges = multiply_add(counts, width, low, fused) if fused else low + counts * width
    starts = round_half_away(steps(edges[:-1]))
    # Each sample moves by half of the error in the middle of its segment, to share that error out.
    on_the_line = round_half_away((steps(edges[1:]) + starts) / 2)
    error = on_the_line - round_half_away(steps(edges[:-1] + width / 2))
    error = np.where(np.isfinite(error), error, 0)
    samples = np.append(starts - round_half_away(error / 2), round_half_away(steps(high)))
    return np.asarray(samples.clip(-32768, 32767).astype(np.int16))


def lut_lookup(table: Array, x: ArrayLike) -> Array:
    """LUTLookup: the table's function of `x`, which holds int16 values."""
    x, table = np.asarray(x, np.int64), table.astype(np.int64)
    segment = _SEGMENTS // 2 + (x >> 7)
    rise = table[segment + 1] - table[segment]
    return np.asarray(table[segment] + ((rise * (x & 127) + 64) >> 7))

"""Finds float32 constants with which two fused multiply-adds requantise exactly.

The integer rule is a line, floor((x * mantissa + addend) / 2^shift), and only 256 of its values
survive the clamp. `fixed_point.floor_of_line` computes another line in floats, and the two agree if
they step up at the same x. Three things see to that:

- The slope is the sum of two floats, which hold the mantissa exactly.
- The values are raised to lie from 256 to 512, where floats are evenly spaced. Rounding and then
  truncating is there an exact floor, of a line that is higher by half that spacing.
- x is moved by a whole number, so that what is left of the addend is small, and its error tiny.
"""

from typing import NamedTuple

import numpy as np

from pytflite.arrays import Array

BASE = 256
_HALF_SPACING = 2.0**-16  # of float32, from BASE to twice that
_EXACT = 2**24  # float32 holds every integer up to here
_LONGEST_SHIFT = 53  # so that 64 bits hold the line at twice the BASE
_CHANNELS_AT_ONCE = 256


class FloatLines(NamedTuple):
    """For each channel, BASE + result - low = floor((sum + move) * (slope + fine) + rest)."""

    move: Array
    slope: Array
    fine: Array
    rest: Array


def float_lines(
    bias: Array, mantissa: Array, addend: Array, shift: Array, largest: int, low: int, high: int
) -> FloatLines | None:
    """For sums of at most `largest`, and results that are clamped from `low` to `high`.

    It is None unless every channel is proved exact. The arrays are int64, an entry to a channel.
    """
    if high - low >= BASE or max(-low, low) > BASE:
        return None
    first, last = (
        np.clip((bias + end) * mantissa + addend >> shift, low, high) for end in (-largest, largest)
    )
    is_flat = first == last  # as a dead channel is, whose ratio is too small for a line
    if (shift[~is_flat] > _LONGEST_SHIFT).any():
        return None
    mantissa, shift = np.where(is_flat, 2**30, mantissa), np.where(is_flat, 32, shift)
    move, remainder = np.divmod(addend + (BASE - low << shift), mantissa)
    move, unit = np.where(is_flat, 0, move + bias), 2.0**-shift
    above, below = _clearances(remainder, mantissa, shift, high - low)
    rest = (remainder + (below - above) / 2) * unit - _HALF_SPACING
    error = 2.0**-23 * (np.abs(rest) + 4 * _HALF_SPACING)  # from rounding it, and then its sum
    ratio = np.where(is_flat, 0, mantissa * unit)
    is_exact = ((above + below) / 2 * unit > error) & (ratio * _EXACT > 2 * BASE + ratio)
    reach = (largest + np.abs(move)) * np.maximum(ratio, 1)
    if not (is_flat | is_exact).all() or np.abs(move).max() > _EXACT or reach.max() > 2**30:
        return None
    slope, rest = ratio.astype(np.float32), np.where(is_flat, first + BASE - low, rest)
    return FloatLines(move, slope, (ratio - slope).astype(np.float32), rest.astype(np.float32))


def _clearances(remainder: Array, mantissa: Array, shift: Array, steps: int) -> tuple[Array, Array]:
    """How near each line comes to a step at a whole x: from above, and from below."""
    first, step = (remainder - (BASE + 1 << shift)) % mantissa, -(1 << shift) % mantissa
    above, highest = np.empty_like(remainder), np.empty_like(remainder)
    for start in range(0, len(remainder), _CHANNELS_AT_ONCE):
        some = slice(start, start + _CHANNELS_AT_ONCE)
        excess = _residues(first[some], step[some], mantissa[some], max(steps, 1))
        above[some], highest[some] = excess.min(axis=0), excess.max(axis=0)
    return above, mantissa - highest


def _residues(first: Array, step: Array, modulus: Array, count: int) -> Array:
    """(first + n * step) % modulus for each n below `count`. Doubling is quicker than dividing."""
    dtype = np.uint32 if modulus.max() <= 2**31 else np.uint64
    rows, step, modulus = (
        np.empty((count, len(first)), dtype),
        step.astype(dtype),
        modulus.astype(dtype),
    )
    rows[0] = first
    for done in (2**k for k in range((count - 1).bit_length())):
        sums = rows[: min(done, count - done)] + step
        np.minimum(sums, sums - modulus, out=rows[done : 2 * done])  # a negative difference wraps
        step = 2 * step % modulus
    return rows

"""Fingerprint64 of FarmHash, which Google designed, for many keys of one length at once."""

import numpy as np

from pytflite.arrays import Array

_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F
_BLOCK = 64


def fingerprint64(keys: Array) -> Array:
    """One uint64 for each row of a matrix of bytes. A row has at least four."""
    length = keys.shape[1]
    if length > _BLOCK:
        return _by_blocks(keys)
    factor = _K2 + 2 * length
    if length < 8:
        first, last = (_words(keys, start, 1, "<u4")[0] for start in (0, length - 4))
        return _mix(length + (first << 3), last, factor)
    if length <= 16:
        first, last = _words(keys, 0, 1)[0] + _K2, _words(keys, length - 8, 1)[0]
        return _mix(
            _rotate(last, 37) * factor + first, (_rotate(first, 25) + last) * factor, factor
        )
    (a, b), (d, c) = _words(keys, 0, 2), _words(keys, length - 16, 2)
    a = a * (_K1 if length <= 32 else _K2)
    outer, tail = _stir(a, b, c * factor, d * _K2, _K2)
    mixed = _mix(outer, tail, factor)
    if length <= 32:
        return mixed
    (e, f), (g, h) = _words(keys, 16, 2), _words(keys, length - 32, 2)
    return _mix(*_stir(e * factor, f, (outer + g) * factor, (mixed + h) * factor, a), factor)


def _words(keys: Array, start: int, count: int, dtype: str = "<u8") -> Array:
    """`count` rows, each with the next word of every key."""
    columns = keys[:, start : start + count * np.dtype(dtype).itemsize]
    return np.ascontiguousarray(columns).view(dtype).T.astype(np.uint64)


def _rotate(x: Array, bits: int) -> Array:
    return np.asarray(x >> bits | x << (64 - bits))


def _fold(x: Array) -> Array:
    return np.asarray(x ^ x >> 47)


def _mix(low: Array, high: Array, factor: Array | int) -> Array:
    return _fold((high ^ _fold((low ^ high) * factor)) * factor) * factor


def _stir(a: Array, b: Array, c: Array, d: Array, salt: Array | int) -> tuple[Array, Array]:
    return _rotate(a + b, 43) + _rotate(c, 30) + d, a + _rotate(b + salt, 18) + c


def _absorb(words: Array, low: Array, high: Array) -> tuple[Array, Array]:
    """Four words into a pair of accumulators."""
    start = low + words[0]
    total = start + words[1] + words[2]
    return total + words[3], _rotate(high + start + words[3], 21) + _rotate(total, 44) + start


def _by_blocks(keys: Array) -> Array:
    count, length = keys.shape
    seed, zero = np.full(count, 81, np.uint64), np.zeros(count, np.uint64)
    x, y = seed * _K2 + _words(keys, 0, 1)[0], seed * _K1 + 113
    z = _fold(y * _K2 + 113) * _K2
    v = w = (zero, zero)
    # The last block ends where the key does, so it may overlap the one before.
    for start in (*range(0, length - _BLOCK, _BLOCK), length - _BLOCK):
        words = _words(keys, start, 8)
        factor, weight = zero + _K1, 1
        if start == length - _BLOCK:
            factor, weight = factor + ((z & 0xFF) << 1), 9
            padded = w[0] + (length - 1) % _BLOCK
            v, w = (v[0] + padded, v[1]), (2 * padded + v[0], w[1])
        stirred = _rotate(x + y + v[0] + words[1], 37) * factor ^ w[1] * weight
        y = _rotate(y + v[1] + words[6], 42) * factor + v[0] * weight + words[5]
        x, z = _rotate(z + w[0], 33) * factor, stirred
        v, w = (
            _absorb(words[:4], v[1] * factor, z + w[0]),
            _absorb(words[4:], x + w[1], y + words[2]),
        )
    low = _mix(v[0], w[0], factor) + _fold(y) * _K0 + z
    return _mix(low, _mix(v[1], w[1], factor) + x, factor)

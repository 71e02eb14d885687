"""Philox and Threefry, the counter-based random generators of Salmon and others (2011).

Each takes a 64-bit key and an array of 64-bit counters, and gives a row of 32-bit words for each.
"""

import numpy as np

from pytflite.arrays import Array

_WORD = 2**32 - 1
_PHILOX_MULTIPLIERS = np.array([0xD2511F53, 0xCD9E8D57], np.uint64)
_PHILOX_KEY_STEPS = np.array([0x9E3779B9, 0xBB67AE85], np.uint64)
_THREEFRY_PARITY = 0x1BD11BDA
_THREEFRY_ROTATIONS = (13, 15, 26, 6, 17, 29, 16, 24)


def counters(first: int, count: int) -> Array:
    return np.arange(count, dtype=np.uint64) + np.uint64(first % 2**64)


def philox(key: int, counts: Array, stream: int) -> Array:
    """Philox-4x32 with 10 rounds. `stream` is the upper half of its 128-bit counter."""
    wide = np.stack([counts, np.full_like(counts, stream)], axis=1)
    even, odd = wide & _WORD, wide >> 32
    keys: Array = np.array([key & _WORD, key >> 32], np.uint64)
    for _ in range(10):
        crossed = (even * _PHILOX_MULTIPLIERS)[:, ::-1]
        even, odd = (crossed >> 32) ^ odd ^ keys, crossed & _WORD
        keys = (keys + _PHILOX_KEY_STEPS) & _WORD
    return np.stack([even, odd], axis=2).reshape(-1, 4).astype(np.uint32)


def threefry(key: int, counts: Array) -> Array:
    """Threefry-2x32 with 20 rounds."""
    low, high = key & _WORD, key >> 32
    keys = (low, high, low ^ high ^ _THREEFRY_PARITY)
    a: Array = counts.astype(np.uint32) + low
    b: Array = (counts >> 32).astype(np.uint32) + high
    for turn in range(20):
        a += b
        rotation = _THREEFRY_ROTATIONS[turn % 8]
        b = (b << rotation | b >> (32 - rotation)) ^ a
        if turn % 4 == 3:
            injection = turn // 4 + 1
            a += keys[injection % 3]
            b += (keys[(injection + 1) % 3] + injection) & _WORD
    return np.stack([a, b], axis=1)

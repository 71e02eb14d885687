"""Values that stand for "never choose this": infinities, and the huge numbers used in their place.

An attention mask and the padding of a max-pool hold them. Their size means nothing, and would drown
every other value in a sum of squares, so they are compared apart from the rest.
"""

from typing import NamedTuple

import numpy as np

from pytflite.arrays import Array

_FLOAT32_MAX = float(np.finfo(np.float32).max)
_NEAR_THE_LIMIT = 1e38
_HUGE = -1e9  # the usual mask of a model that avoids infinities
_APART = 1e-4  # the largest ordinary value, as a share of such a mask
_SAME = 1e-4


class Masks(NamedTuple):
    """Where the reference has masks, and what the subject holds there."""

    places: Array
    unmatched: Array  # it holds another value
    erased: Array  # and that value no longer lies beyond its ordinary ones


@np.errstate(all="ignore")
def mask_places(values: Array) -> Array | None:
    """Where real values are masks, or None if none is."""
    if not values.size or (values.min() > _HUGE and values.max() < _NEAR_THE_LIMIT):
        return None
    sizes = np.abs(values)
    places = (sizes >= _NEAR_THE_LIMIT) & ((sizes <= _FLOAT32_MAX) | np.isinf(values))
    lowest = values[~places].min(initial=0)
    if lowest <= _HUGE:
        at_lowest = places | (values <= lowest * (1 - _SAME))
        if not at_lowest.all() and sizes[~at_lowest].max() < -lowest * _APART:
            places = at_lowest
    return np.asarray(places) if places.any() else None


@np.errstate(all="ignore")
def compare_masks(wanted: Array, got: Array) -> Masks | None:
    if (places := mask_places(wanted)) is None:
        return None
    # A fused activation clamps an infinity to the largest float, in some runtimes only.
    a, b = (np.clip(values, -_FLOAT32_MAX, _FLOAT32_MAX) for values in (wanted, got))
    unmatched = places & ~(np.abs(b - a) <= _SAME * np.abs(a))
    ordinary = got[~places]
    low, high = ordinary.min(initial=np.inf), ordinary.max(initial=-np.inf)
    return Masks(places, unmatched, unmatched & np.where(wanted < 0, got > low, got < high))

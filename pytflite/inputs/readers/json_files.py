"""A JSON file: one value or nested lists of them, or an object with those under inputs' names."""

import json
import os
from collections import Counter
from typing import Any

import numpy as np

from pytflite.arrays import Array
from pytflite.errors import BadValueError
from pytflite.files import FilePath
from pytflite.inputs.readers.text import read_bytes

# How --json spells the numbers that JSON lacks.
_NON_FINITE = ("NaN", "Infinity", "-Infinity")


def read_json(path: FilePath) -> Any:
    shown, content = repr(os.fspath(path)), read_bytes(path)
    try:
        return json.loads(content, object_pairs_hook=_without_repeats)
    except UnicodeDecodeError as error:
        raise BadValueError(f"{shown} is not UTF-8 text: save it as UTF-8") from error
    except (ValueError, RecursionError) as error:
        raise BadValueError(f"{shown} is not valid JSON: {error}") from error


def json_array(value: Any, origin: str) -> Array:
    items = np.array(value, object)
    flat = items.ravel().tolist()
    kinds = set(map(type, flat))
    if kinds == {str}:
        return items
    for item in flat:
        if isinstance(item, list):
            raise BadValueError(f"{origin} holds lists of different lengths or depths")
        if not isinstance(item, int | float) and item not in _NON_FINITE:
            what = "an object" if isinstance(item, dict) else json.dumps(item)[:40]
            raise BadValueError(f"{origin} holds {what} where a number should be")
    numbers = [float(item) if isinstance(item, str) else item for item in flat]
    return np.array(numbers).reshape(items.shape)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f"an object has the key {key!r} {count} times")
    return dict(pairs)

"""Custom node data for Model Explorer, which colours each node of a graph by a value."""

import json
import math
from collections import Counter

from pytflite.commands.compare.records import Comparison
from pytflite.commands.compare.sides.side import Side

_BEST, _WORST = 120.0, -20.0  # dB, in the place of infinities, which JSON lacks
# Each colours the values up to its own.
_THRESHOLDS = {10: "#d73027", 20: "#fc8d59", 30: "#fee090", 40: "#e0f3f8", _BEST: "#91bfdb"}


def node_data(result: Comparison, subject: Side) -> str:
    """The form for one graph. A key is an output tensor's name or else a node's id, which for a
    .tflite file is its index."""
    has_own = any(layer.own_error for layer in result.layers)
    uses = Counter(tensor.name for tensor in subject.tensors if tensor.subgraph == subject.subgraph)
    values: dict[str, float] = {}
    for layer in result.layers:
        metrics = layer.own_error if has_own else layer.error
        is_shown = layer.subgraph == subject.subgraph and layer.node is not None
        if is_shown and metrics and metrics.sqnr is not None:
            key = layer.name if layer.name and uses[layer.name] == 1 else str(layer.node)
            sqnr = _WORST if metrics.nans else round(min(max(metrics.sqnr, _WORST), _BEST), 1)
            values[key] = min(sqnr, values.get(key, math.inf))
    document = {
        "name": "own SQNR (dB)" if has_own else "SQNR (dB)",
        "results": {key: {"value": value} for key, value in values.items()},
        "thresholds": [{"value": top, "bgColor": colour} for top, colour in _THRESHOLDS.items()],
    }
    return json.dumps(document, indent=2, allow_nan=False) + "\n"

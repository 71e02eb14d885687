"""OfflineMemoryAllocation: the metadata in which a tool fixes tensors' offsets in Micro's arena."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pytflite.errors import ModelError
from pytflite.format.records import Model

OFFLINE_PLAN = "OfflineMemoryAllocation"

_PREAMBLE = [0, 0]  # a version and a subgraph, which Micro ignores; a count and the offsets follow
_UNPLANNED = -1


def offline_offsets(model: Model) -> list[list[int | None]]:
    """For each tensor of each subgraph, its offset, or None if the plan leaves it to Micro."""
    count = sum(len(subgraph.tensors) for subgraph in model.subgraphs)
    offsets = [_UNPLANNED] * count
    if (stored := model.metadata.get(OFFLINE_PLAN)) is not None:
        words = np.frombuffer(stored, "<i4", len(stored) // 4).tolist()[len(_PREAMBLE) :]
        offsets = words[1 : 1 + count]
        if words[:1] != [count] or len(offsets) != count:
            raise ModelError(f"{OFFLINE_PLAN} must have an offset for each of the {count} tensors")
        if min(offsets, default=0) < _UNPLANNED:
            raise ModelError(f"{OFFLINE_PLAN} has the offset {min(offsets)}")
    remaining = (None if offset == _UNPLANNED else offset for offset in offsets)
    return [[next(remaining) for _ in subgraph.tensors] for subgraph in model.subgraphs]


def with_offline_plan(model: Model, offsets: Sequence[Sequence[int | None]]) -> Model:
    """The model with this plan, which has the form that `offline_offsets` gives."""
    words = [_UNPLANNED if offset is None else offset for row in offsets for offset in row]
    stored = np.array([*_PREAMBLE, len(words), *words], "<i4").tobytes()
    return replace(model, metadata={**model.metadata, OFFLINE_PLAN: stored})

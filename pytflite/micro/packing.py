"""Searches for offsets that fit in less room than TFLite Micro's greedy planner finds.

The problem is NP-hard. Each try places the blocks in some order, each in the lowest or the highest
gap that fits. A block that ends above its ceiling is then moved ahead of one that was in its way.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from pytflite.runtime.planner import Request

# The search is bounded in steps, and not in seconds, so that every machine finds the same plan.
_MOST_STEPS = 1_500_000
_MOST_TRIES = 3_000
_CHANCE_OF_A_WORSE_TRY = 0.1


@dataclass(frozen=True)
class Item:
    request: Request
    ceiling: int  # the offset at which it should end, at the latest
    is_reservation: bool = False  # room for one build's scratch, which another build's may share
    is_optional: bool = False  # its ceiling counts only after all the others'


def pack(items: Sequence[Item]) -> list[int] | None:
    """The best offsets that were found, or None if the items are too many for even one try."""
    if (rivals := _rivals(items)) is None:
        return None
    rng = random.Random(0)
    order = sorted(range(len(items)), key=lambda i: (items[i].is_optional, -items[i].request.size))
    best = current = _Try(items, rivals, order, from_top=set())
    steps = len(items) + sum(map(len, rivals))
    for _ in range(min(_MOST_STEPS // max(steps, 1), _MOST_TRIES)):
        if not best.late:
            break
        changed = current.changed(rng)
        if changed.excess <= current.excess or rng.random() < _CHANCE_OF_A_WORSE_TRY:
            current = changed
        best = min(best, changed, key=lambda attempt: attempt.worst)
    return best.offsets


def _rivals(items: Sequence[Item]) -> list[list[int]] | None:
    """For each item, those that it must not overlap."""
    rivals: list[list[int]] = [[] for _ in items]
    alive: list[int] = []
    pairs = 0
    for i in sorted(range(len(items)), key=lambda i: items[i].request.first):
        alive = [other for other in alive if items[other].request.last >= items[i].request.first]
        if (pairs := pairs + len(alive)) > _MOST_STEPS:
            return None
        for other in alive:
            if not (items[i].is_reservation and items[other].is_reservation):
                rivals[i].append(other)
                rivals[other].append(i)
        alive.append(i)
    return rivals


class _Try:
    """The offsets that one order gives, and how far they pass the ceilings."""

    def __init__(
        self, items: Sequence[Item], rivals: list[list[int]], order: list[int], from_top: set[int]
    ) -> None:
        self.items, self.rivals, self.order, self.from_top = items, rivals, order, from_top
        placed: dict[int, tuple[int, int]] = {}
        for i in order:
            taken = sorted(placed[other] for other in rivals[i] if other in placed)
            offset = _gap(taken, items[i], i in from_top)
            placed[i] = offset, offset + items[i].request.size
        self.offsets = [placed[i][0] for i in range(len(items))]
        over = {i: placed[i][1] - item.ceiling for i, item in enumerate(items)}
        self.late = [i for i in order if over[i] > 0]
        needed = [over[i] for i in self.late if not items[i].is_optional]
        wished = [over[i] for i in self.late if items[i].is_optional]
        self.excess = sum(needed), sum(wished)
        self.worst = max(needed, default=0), max(wished, default=0)

    def changed(self, rng: random.Random) -> "_Try":
        needed = [i for i in self.late if not self.items[i].is_optional]
        moved = rng.choice(needed or self.late)
        while self.rivals[moved] and rng.random() < 0.5:  # the cause may lie a few blocks away
            moved = rng.choice(self.rivals[moved])
        order = self.order.copy()
        place = order.index(rng.choice(self.rivals[moved] or [moved]))
        order.remove(moved)
        order.insert(place, moved)
        from_top = self.from_top ^ {moved} if rng.random() < 0.5 else self.from_top
        return _Try(self.items, self.rivals, order, from_top)


def _gap(taken: Sequence[tuple[int, int]], item: Item, from_top: bool) -> int:
    """The lowest offset that is free or, `from_top`, the highest that is under the ceiling."""
    size, low, highest = item.request.size, 0, None
    for start, end in taken:
        if low + size <= start and not from_top:
            return low
        if low + size <= min(start, item.ceiling):
            highest = min(start, item.ceiling) - size
        low = max(low, end)
    if from_top and low + size <= item.ceiling:
        return item.ceiling - size
    return low if highest is None else highest

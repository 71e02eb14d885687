import itertools
import random

import pytest

from pytflite.micro.packing import Item, pack
from pytflite.runtime.planner import Request, most_alive


def tiling(rng, height, first, last, cuts):
    """A rectangle cut into pieces, which therefore fit into its height."""
    if not cuts:
        return [Request(height, first, last)]
    if last > first and rng.random() < 0.6:
        cut = rng.randrange(first, last)
        halves = (height, first, cut), (height, cut + 1, last)
    else:
        cut = rng.randint(height // 4, height // 2)
        halves = (cut, first, last), (height - cut, first, last)
    return [piece for half in halves for piece in tiling(rng, *half, cuts - 1)]


def chain(rng):
    return [Request(16 * rng.randint(1, 500), time, time + 1) for time in range(60)]


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("draw", [chain, lambda rng: tiling(rng, 4096, 0, 20, 4)])
def test_it_reaches_the_bound_where_that_is_known_to_be_possible(draw, seed):
    requests = draw(random.Random(seed))
    times = range(max(r.last for r in requests) + 1)
    bound = max(sum(r.size for r in requests if r.first <= t <= r.last) for t in times)
    assert most_alive(requests) == bound
    placed = list(zip(pack([Item(r, bound) for r in requests]), requests, strict=True))
    assert min(at for at, _ in placed) >= 0
    assert max(at + request.size for at, request in placed) == bound
    for (at, a), (other, b) in itertools.combinations(placed, 2):
        assert a.last < b.first or b.last < a.first or at + a.size <= other or other + b.size <= at


def test_too_many_blocks_at_once_are_left_to_the_device():
    assert pack([Item(Request(16, 0, 1), 1 << 20)] * 2000) is None

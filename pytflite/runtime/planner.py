"""Sizes and lifetimes to offsets: the largest buffer first, each at the lowest place it fits."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate

from pytflite.plain_data import plain_data


@plain_data(slots=True)
class Request:
    size: int
    first: int  # the lifetime includes both ends
    last: int
    offset: int | None = None  # a place that was fixed beforehand


@plain_data()
class Plan:
    offsets: list[int]
    size: int


def aligned(size: int, alignment: int) -> int:
    return -(-size // alignment) * alignment


def plan(requests: Sequence[Request], alignment: int) -> Plan:
    sizes = [aligned(request.size, alignment) for request in requests]
    offsets = [0] * len(requests)
    lifetimes = _lifetimes_in_spans(requests)
    # Equal sizes go in reverse order, as in TFLite Micro, whose plan this reproduces.
    order = sorted(range(len(requests)), key=lambda i: (requests[i].offset is None, -sizes[i], -i))
    for i in order:
        if sizes[i]:
            fixed = requests[i].offset
            offsets[i] = _lowest_gap(lifetimes[i], sizes[i]) if fixed is None else fixed
            for span in lifetimes[i]:
                span.take(offsets[i], offsets[i] + sizes[i])
    return Plan(offsets, max(map(sum, zip(offsets, sizes, strict=True)), default=0))


def most_alive(requests: Sequence[Request]) -> int:
    """The most bytes that are in use at once, which no plan can go under."""
    starts = [(request.first, request.size) for request in requests]
    ends = [(request.last + 1, -request.size) for request in requests]
    return max(accumulate(change for _, change in sorted(starts + ends)), default=0)


class _Ranges:
    """A set of bytes, as sorted ranges that do not touch."""

    __slots__ = ("ends", "starts")

    def __init__(self) -> None:
        self.starts: list[int] = []
        self.ends: list[int] = []

    def add(self, start: int, end: int) -> bool:
        """Whether any of these bytes were new."""
        starts, ends = self.starts, self.ends
        low, high = bisect_left(ends, start), bisect_right(starts, end)
        if low < high:
            if starts[low] <= start and end <= ends[low]:
                return False
            start, end = min(start, starts[low]), max(end, ends[high - 1])
        starts[low:high], ends[low:high] = [start], [end]
        return True


class _Span:
    """A stretch of time, and the bytes that are taken in it."""

    __slots__ = ("around", "at_some_time", "parent", "throughout")

    def __init__(self, parent: "_Span | None") -> None:
        self.parent = parent
        self.at_some_time, self.throughout = _Ranges(), _Ranges()
        # What is taken throughout each longer span that holds this one.
        self.around: tuple[_Ranges, ...] = (parent.throughout, *parent.around) if parent else ()

    def take(self, start: int, end: int) -> None:
        self.throughout.add(start, end)
        span: _Span | None = self
        while span and span.at_some_time.add(start, end):  # what one has, all its parents have
            span = span.parent


def _lifetimes_in_spans(requests: Sequence[Request]) -> list[list[_Span]]:
    """The spans are those of a segment tree over time, so that planning is not quadratic.

    Span 1 is all of time, and span `n` has the halves `2n` and `2n + 1`. Only those that make up
    some lifetime are needed.
    """
    leaves = 1 << max((request.last for request in requests), default=0).bit_length()
    lifetimes = [_spans_inside(r.first + leaves, r.last + leaves) for r in requests]
    spans: dict[int, _Span] = {}
    for number in sorted({number for lifetime in lifetimes for number in lifetime}):
        parent = number // 2
        while parent and parent not in spans:
            parent //= 2
        spans[number] = _Span(spans.get(parent))
    return [[spans[number] for number in lifetime] for lifetime in lifetimes]


def _spans_inside(first: int, last: int) -> list[int]:
    """The fewest spans that make up the time from one leaf to another."""
    spans, low, high = [], first, last + 1
    while low < high:
        if low % 2:
            spans.append(low)
        if high % 2:
            spans.append(high - 1)
        low, high = (low + 1) // 2, high // 2
    return spans


def _lowest_gap(lifetime: list[_Span], size: int) -> int:
    taken = {each for span in lifetime for each in (span.at_some_time, *span.around) if each.ends}
    offset, previous = 0, None
    while offset != previous:
        previous = offset
        for ranges in taken:
            starts, ends = ranges.starts, ranges.ends
            at, count = bisect_right(ends, offset), len(ends)
            while at < count and starts[at] < offset + size:
                offset = ends[at]
                at += 1
    return offset

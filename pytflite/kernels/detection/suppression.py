"""Non-maximum suppression of one class of boxes, hard or soft."""

import heapq
from collections.abc import Iterator
from itertools import islice

import numpy as np

from pytflite.arrays import Array
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import require, require_rank, require_type
from pytflite.kernels.base.integer_inputs import one_integer
from pytflite.kernels.detection.ranking import HeapEntry, intersection_over_union
from pytflite.runtime.node import Kernel, Node
from pytflite.runtime.registry import register


def survivors(
    corners: Array, scores: Array, overlap_limit: float, score_limit: float, sigma: float = 0
) -> Iterator[tuple[int, float]]:
    """Each chosen box and its score, best first. With a `sigma`, overlaps lower scores too."""
    ends = corners.T.reshape(2, 2, -1)
    boxes = np.concatenate([ends.min(axis=0), ends.max(axis=0)])
    queue: list[HeapEntry] = []
    for index in np.flatnonzero(scores > score_limit).tolist():
        heapq.heappush(queue, HeapEntry(-scores[index], index))
    is_suppressed = np.zeros(len(scores), bool)
    chosen: list[int] = []
    decayed_by = np.zeros(len(scores), np.intp)  # how many chosen boxes have lowered each score
    while queue:
        entry = heapq.heappop(queue)
        index, score = entry.index, -entry
        if is_suppressed[index]:
            continue
        if sigma:
            newest_first = boxes[:, chosen[decayed_by[index] :][::-1]]
            score = _decayed(score, intersection_over_union(boxes[:, index], newest_first), sigma)
            decayed_by[index] = len(chosen)
        if score == -entry:
            yield index, score
            chosen.append(index)
            is_suppressed |= intersection_over_union(boxes[:, index], boxes) >= overlap_limit
            is_suppressed[index] = True
        # LiteRT queues even a chosen box again, and that decides the order of later ties.
        if score > score_limit:
            heapq.heappush(queue, HeapEntry(-score, index))


def _decayed(score: float, shared: Array, sigma: float) -> float:
    exponents = np.float32(-0.5 / sigma) * shared * shared
    factors = np.exp(exponents, dtype=np.float64).astype(np.float32)
    return float(np.multiply.reduce(factors, initial=score))


class NonMaxSuppression(Kernel):
    types = (T.FLOAT32,)
    shape_inputs = (2,)

    def prepare(self, node: Node) -> None:
        corners, scores, most, *settings = node.inputs
        require_rank(scores, "the scores", 1)
        require_type(scores, "the scores", T.FLOAT32)
        shape = [scores.size, 4]
        require(list(corners.shape) == shape, f"the boxes must have the shape {shape}")
        for setting in settings:
            require_rank(setting, "a threshold or sigma", 0)
            require_type(setting, "a threshold or sigma", T.FLOAT32)
        self.most = one_integer(most, "the number of boxes to keep")
        require(self.most >= 0, f"the number of boxes to keep is negative: {self.most}")
        *lists, count = node.outputs
        for output, type_ in zip(lists, (T.INT32, T.FLOAT32), strict=False):
            require_type(output, f"tensor {output.index}", type_)
            output.resize((self.most,))
        require_type(count, "the count", T.INT32)
        count.resize(())

    def eval(self, node: Node) -> None:
        corners, scores, _, *settings = (tensor.data for tensor in node.inputs)
        overlap_limit, score_limit, sigma = [*map(float, settings), 0.0][:3]
        require(sigma >= 0, f"sigma must not be negative, and is {sigma}")
        found = survivors(corners, scores, overlap_limit, score_limit, sigma)
        rows = np.array(list(islice(found, self.most))).reshape(-1, 2)
        *lists, count = node.outputs
        for output, column in zip(lists, rows.T, strict=False):
            output.data[...] = np.pad(column, (0, self.most - len(rows)))
        count.data[...] = len(rows)


@register("NON_MAX_SUPPRESSION_V4")
class NonMaxSuppressionV4(NonMaxSuppression):
    inputs = 5
    outputs = 2


@register("NON_MAX_SUPPRESSION_V5")
class NonMaxSuppressionV5(NonMaxSuppression):
    inputs = 6
    outputs = 3

"""Reducing the rows of a tensor that share a segment id."""

from typing import ClassVar

import numpy as np

from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import require, require_rank, require_same_type, require_type
from pytflite.kernels.base.index_checks import require_in_range
from pytflite.kernels.base.integer_inputs import one_integer
from pytflite.kernels.base.tensor_types import INDICES
from pytflite.runtime.node import Kernel, Node
from pytflite.runtime.registry import register


class Segments(Kernel):
    """Applies `combine` to the rows that share an id. A row with a negative id is left out."""

    inputs = 3
    types = (T.FLOAT32, T.INT32)
    shape_inputs = (2,)

    combine: ClassVar[np.ufunc]

    def count(self, node: Node) -> int:
        count = one_integer(node.inputs[2], "the number of segments")
        require(count >= 0, f"the number of segments must not be negative, and is {count}")
        return count

    def prepare(self, node: Node) -> None:
        (x, ids, *_), (output,) = node.inputs, node.outputs
        require_same_type(x, output)
        require_type(ids, "the segment ids", *INDICES)
        require(
            x.shape[: ids.ndim] == ids.shape,
            f"the input's shape {list(x.shape)} must start with that of the ids, {list(ids.shape)}",
        )
        output.resize((self.count(node), *x.shape[ids.ndim :]))
        limits = np.finfo(x.dtype) if x.type is T.FLOAT32 else np.iinfo(x.dtype)
        extremes: dict[np.ufunc, float] = {np.fmax: limits.min, np.fmin: limits.max}
        self.initial = extremes.get(self.combine, self.combine.identity)

    def eval(self, node: Node) -> None:
        (x, ids, *_), output = (t.data for t in node.inputs), node.outputs[0].data
        is_kept = ids >= 0
        require_in_range(ids[is_kept], len(output), "the segment id")
        output[...] = self.initial
        self.combine.at(output, ids[is_kept], x[is_kept])


@register("SEGMENT_SUM")
class SegmentSum(Segments):
    inputs = 2
    options = "SegmentSumOptions"
    shape_inputs = (1,)
    combine = np.add

    def count(self, node: Node) -> int:
        require_rank(node.inputs[1], "the segment ids", 1)
        ids = node.inputs[1].data
        require(np.all(ids[:-1] <= ids[1:]), "the segment ids must be in rising order")
        require(ids.min(initial=0) >= 0, f"the segment id {ids.min(initial=0)} is negative")
        return int(ids.max(initial=-1)) + 1


@register("UNSORTED_SEGMENT_SUM")
class UnsortedSegmentSum(Segments):
    options = "UnsortedSegmentSumOptions"
    combine = np.add


@register("UNSORTED_SEGMENT_PROD")
class UnsortedSegmentProduct(Segments):
    options = "UnsortedSegmentProdOptions"
    combine = np.multiply


@register("UNSORTED_SEGMENT_MAX")
class UnsortedSegmentMax(Segments):
    options = "UnsortedSegmentMaxOptions"
    combine = np.fmax


@register("UNSORTED_SEGMENT_MIN")
class UnsortedSegmentMin(Segments):
    options = "UnsortedSegmentMinOptions"
    combine = np.fmin

"""Non-maximum suppression."""

from pytflite.jit.codegen.ir import F32, I32
from pytflite.jit.lower.dispatch import lower, only_if
from pytflite.jit.plan.builder import Builder
from pytflite.jit.plan.indexed import Suppress
from pytflite.jit.plan.lazy_array import LazyArray
from pytflite.jit.plan.views import View
from pytflite.kernels.detection.suppression import NonMaxSuppression
from pytflite.runtime.node import Node


@lower.register
def _(kernel: NonMaxSuppression, node: Node, builder: Builder) -> None:
    corners, scores, _, overlap_limit, score_limit, *sigma = node.inputs
    only_if(all(s.is_constant and s.data == 0 for s in sigma), "soft suppression is not compiled")
    limits = (builder.view(builder[t]).broadcast_to((1,)) for t in (overlap_limit, score_limit))
    inputs = builder.view(builder[corners]), builder.view(builder[scores]), *limits
    most = (kernel.most,)
    indices, kept_scores, count = (
        View.empty(most, I32),
        View.empty(most, F32),
        View.empty((1,), I32),
    )
    builder.perform(Suppress(inputs, (indices, kept_scores, count)), indices, kept_scores, count)
    results = (indices, kept_scores, count) if sigma else (indices, count)
    for output, result in zip(node.outputs, results, strict=True):
        builder[output] = LazyArray.at(result)

"""BasicClassifier: holds chosen scores against their thresholds."""

from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import require, require_rank, require_same_type, require_type
from pytflite.runtime.node import Kernel, Node
from pytflite.runtime.registry import register


@register("BasicClassifier")
class BasicClassifier(Kernel):
    inputs = 3
    outputs = 2
    types = (T.INT32,)

    def prepare(self, node: Node) -> None:
        (scores, targets, thresholds), (detected, chosen) = node.inputs, node.outputs
        require_same_type(scores, targets, thresholds, chosen)
        require_type(detected, "the first output", T.BOOL)
        require_rank(scores, "the scores", 1, 2)
        require_rank(targets, "the targets", 1)
        require(thresholds.shape == targets.shape, "there must be one threshold for each target")
        detected.resize(targets.shape)
        chosen.resize(targets.shape)

    def eval(self, node: Node) -> None:
        scores, targets, thresholds = (tensor.data for tensor in node.inputs)
        detected, chosen = node.outputs
        in_range = (targets >= 0) & (targets < scores.size)
        require(in_range.all(), f"a target is out of range for {scores.size} scores")
        chosen.data[...] = scores.take(targets)
        detected.data[...] = chosen.data >= thresholds

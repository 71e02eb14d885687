"""The last step of an SSD detector: decode boxes against their anchors, and keep the best."""

import numpy as np

from pytflite.arrays import Array
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import require, require_rank, require_same_type, require_type
from pytflite.kernels.base.custom_options import integer_option, real_option
from pytflite.kernels.detection.ranking import best_by_heap, best_first, intersection_over_union
from pytflite.numerics.affine import dequantize
from pytflite.runtime.node import Kernel, Node
from pytflite.runtime.registry import register
from pytflite.runtime.tensor import Tensor


def decode_boxes(encodings: Array, anchors: Array, scales: Array) -> Array:
    """From centres and sizes relative to the anchors, to corners. A box is a column."""
    offsets = np.ascontiguousarray(encodings.T, np.float64) / scales[:, None]
    centres = (offsets[:2] * anchors.T[2:] + anchors.T[:2]).astype(np.float32)
    halves = (0.5 * np.exp(offsets[2:]) * anchors.T[2:]).astype(np.float32)
    return np.concatenate([centres - halves, centres + halves])


def _real(tensor: Tensor, values: Array) -> Array:
    return dequantize(values, tensor.scale, tensor.zero_point) if tensor.type is T.UINT8 else values


@register("TFLite_Detection_PostProcess")
class DetectionPostProcess(Kernel):
    """Regular suppression treats each class apart. The fast kind ranks a box by its best class."""

    inputs = 3
    outputs = 4
    types = (T.FLOAT32, T.UINT8)

    def prepare(self, node: Node) -> None:
        self._read_options(node)
        encodings, scores, anchors = node.inputs
        require_rank(encodings, "the box encodings", 3)
        require_rank(scores, "the class scores", 3)
        require_same_type(encodings, anchors)
        require_type(scores, "the class scores", *self.types)
        batch, count, width = encodings.shape
        require(batch == 1, f"the batch must be 1, not {batch}")
        require(width >= 4, f"a box encoding needs 4 numbers, and has {width}")
        require(anchors.shape == (count, 4), f"the anchors must have the shape {[count, 4]}")
        require(
            scores.shape in [(1, count, self.classes), (1, count, self.classes + 1)],
            f"the class scores must have the shape {[1, count, self.classes]}, "
            "or one more column for the background",
        )
        slots = self.most * self.classes_per_box
        shapes = [(1, slots, 4), (1, slots), (1, slots), (1,)]
        for output, shape in zip(node.outputs, shapes, strict=True):
            require_type(output, "each output", T.FLOAT32)
            output.resize(shape)

    def _read_options(self, node: Node) -> None:
        self.is_regular = bool(node.options.get("use_regular_nms"))
        self.classes = integer_option(node, "num_classes", least=1)
        self.most = integer_option(node, "max_detections", least=0)
        self.classes_per_box = integer_option(node, "max_classes_per_detection", least=1)
        if self.is_regular:
            self.most_per_class = integer_option(node, "detections_per_class", least=1, default=100)
        self.least_score = real_option(node, "nms_score_threshold")
        self.most_overlap = real_option(node, "nms_iou_threshold")
        require(
            0 < self.most_overlap <= 1,
            f"nms_iou_threshold must be above 0 and at most 1, not {self.most_overlap}",
        )
        self.scales = np.array([real_option(node, f"{name}_scale") for name in "yxhw"])

    def eval(self, node: Node) -> None:
        encodings, scores, anchors = node.inputs
        boxes = decode_boxes(
            _real(encodings, encodings.data[0, :, :4]), _real(anchors, anchors.data), self.scales
        )
        require(not (boxes[:2] > boxes[2:]).any(), "an anchor has a negative height or width")
        table = _real(scores, scores.data[0, :, -self.classes :])
        if self.is_regular:
            chosen, classes = self._choose_in_each_class(boxes, table)
            slots = np.arange(len(chosen))[:, None]
        else:
            chosen = self._suppress(boxes, table.max(axis=1), self.most)
            classes = self._best_classes(table[chosen])
            firsts = np.arange(len(chosen))[:, None] * self.classes_per_box
            slots = firsts + np.arange(classes.shape[1])
        rows = chosen[:, None]
        *lists, count = node.outputs
        for output, found in zip(
            lists, (boxes.T[rows], classes, table[rows, classes]), strict=True
        ):
            output.data.fill(0)
            output.data[0, slots] = found
        count.data[0] = len(chosen)

    def _suppress(self, boxes: Array, scores: Array, most: int) -> Array:
        """The indices of the best boxes that no better one overlaps too much."""
        left = np.flatnonzero(scores >= self.least_score)
        left = left[best_first(scores[left])]
        chosen: list[int] = []
        while left.size and len(chosen) < most:
            best, left = left[0], left[1:]
            chosen.append(best)
            overlaps = intersection_over_union(boxes[:, best], boxes.take(left, axis=1))
            left = left[~(overlaps > self.most_overlap)]
        return np.array(chosen, np.intp)

    def _choose_in_each_class(self, boxes: Array, table: Array) -> tuple[Array, Array]:
        most = min(self.most_per_class, self.most)
        by_class = [self._suppress(boxes, scores, most) for scores in table.T]
        chosen = np.concatenate(by_class)
        classes = np.repeat(np.arange(self.classes), list(map(len, by_class)))
        best = best_first(table[chosen, classes])[: self.most]
        return chosen[best], classes[best, None]

    def _best_classes(self, table: Array) -> Array:
        count = min(self.classes_per_box, self.classes)
        if count == 1:
            return np.asarray(table.argmax(axis=1, keepdims=True))
        return np.array([best_by_heap(row, count) for row in table], np.intp).reshape(-1, count)

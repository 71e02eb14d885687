"""The class scores among the boxes that an Ultralytics detector gives."""

import numpy as np

from pytflite.arrays import Array
from pytflite.format.ultralytics import UltralyticsExport

_CORNERS = 4  # numbers that place a box, which come before its scores
_FINAL_FIELDS = 6  # those, a score and a class. Masks, key points or an angle may follow.


def best_class_scores(export: UltralyticsExport, output: Array) -> Array | None:
    """For each image, each class's best score in any box. None for another kind of output."""
    classes = len(export.names)
    if output.ndim != 3 or not output.size or not classes or export.task == "classify":
        return None
    _, rows, columns = output.shape
    is_by_box = rows > columns
    if export.task is None:  # YOLOv5: a row for each box, with a score for "any object" first
        if columns <= _CORNERS + classes:
            return None
        scores = output[..., _CORNERS + 1 :][..., :classes] * output[..., _CORNERS, None]
        return np.asarray(scores.max(1))
    is_final = export.has_final_boxes or (is_by_box and columns == _FINAL_FIELDS)
    if is_final and columns >= _FINAL_FIELDS:
        numbers, scores = np.rint(output[..., _CORNERS + 1]), output[..., _CORNERS]
        return np.stack([np.where(numbers == n, scores, 0).max(1) for n in range(classes)], 1)
    if rows < _CORNERS + classes:
        return None
    return np.asarray(output[:, _CORNERS : _CORNERS + classes].max(2))

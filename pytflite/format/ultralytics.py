"""What an Ultralytics (YOLO) export says of itself, in a dictionary inside its zip."""

import ast
import json
from dataclasses import dataclass

from pytflite.errors import BadValueError
from pytflite.format.attachments import attached_sizes, read_attached
from pytflite.format.records import Model

# Older exporters print a Python dictionary, and TFLITE_METADATA then calls it a file of labels.
_FILES = ("metadata.json", "temp_meta.txt", "meta.txt")
_LARGEST_FILE = 2**20  # parsing takes some hundred times a file's size in memory


@dataclass(frozen=True)
class UltralyticsExport:
    task: str | None  # such as "detect" or "classify". YOLOv5 does not say.
    names: dict[int, str]
    has_final_boxes: bool  # the model itself chooses among its boxes, and numbers their classes


def ultralytics_export(model: Model) -> UltralyticsExport | None:
    """None for any other model. Other exporters use the same file names."""
    try:
        sizes = attached_sizes(model)
        name = next((name for name in _FILES if 0 < sizes.get(name, 0) <= _LARGEST_FILE), None)
        if name is None:
            return None
        text = read_attached(model, name).decode()
        stated = json.loads(text) if name.endswith(".json") else ast.literal_eval(text)
        if not {"stride", "imgsz"} & set(stated):
            return None
        names = stated["names"]
        pairs = enumerate(names) if isinstance(names, list) else names.items()
        return UltralyticsExport(
            stated.get("task"),
            {int(index): str(label) for index, label in pairs},
            bool(stated.get("end2end") or stated.get("args", {}).get("nms")),
        )
    except (BadValueError, *_MISSHAPEN):
        return None


_MISSHAPEN = (
    *(ValueError, SyntaxError, RecursionError, MemoryError, OverflowError),
    *(TypeError, LookupError, AttributeError),
)

"""What a file shows, without saying it, of how images were prepared for an input.

Nearly every model is trained on one of a few scalings of pixels, and each gives another range of
real values. A quantised input was calibrated to that range, and a model that scales pixels itself
reaches it in its first nodes.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from pytflite.arrays import Array
from pytflite.errors import ModelError
from pytflite.format.packing import unpack
from pytflite.format.records import (
    ImageHints,
    Model,
    OperatorRecord,
    Scaling,
    SubgraphRecord,
    TensorRecord,
)
from pytflite.format.topology import consumers
from pytflite.format.ultralytics import ultralytics_export

AS_THEY_ARE = Scaling((0.0,), (1.0,))
ZERO_TO_ONE = Scaling((0.0,), (255.0,))
AROUND_ZERO = Scaling((127.5,), (127.5,))
IMAGENET = Scaling((123.675, 116.28, 103.53), (58.395, 57.12, 57.375))
_USUAL = (
    *(AS_THEY_ARE, ZERO_TO_ONE, AROUND_ZERO, IMAGENET),
    Scaling((128.0,), (1.0,)),
    Scaling((127.5,), (255.0,)),
    Scaling((33.33,), (78.57,)),  # MNIST's own mean and deviation
)
# Its channels are in another order, so it is recognised only where the model applies it.
_CAFFE = Scaling((103.939, 116.779, 123.68), (1.0,))

_TOLERANCE = 0.05  # of the range: calibration need not have met a black or a white pixel
_MOST_NODES = 8
_MOST_CHANNELS = 4
_KEEP_VALUES = {
    *("CAST", "QUANTIZE", "DEQUANTIZE", "RESHAPE", "TRANSPOSE", "EXPAND_DIMS", "SQUEEZE"),
    *("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR", "REVERSE_V2"),
}
_ARITHMETIC = {"ADD": np.add, "SUB": np.subtract, "MUL": np.multiply, "DIV": np.divide}


def with_image_hints(model: Model) -> Model:
    """The model, with hints on those inputs of its entry points that show any."""
    exported, subgraphs = _from_exporter(model), list(model.subgraphs)
    for index in {0, *(signature.subgraph for signature in model.signatures)}:
        graph = model.subgraph(index)
        tensors, readers = list(graph.tensors), consumers(graph.operators)
        for end in graph.inputs:
            if hints := exported or _from_first_nodes(graph, readers, end):
                tensors[end] = replace(tensors[end], image_hints=hints)
        subgraphs[index] = replace(graph, tensors=tuple(tensors))
    return replace(model, subgraphs=tuple(subgraphs))


def scaling_of_range(record: TensorRecord) -> Scaling | None:
    """The usual scaling that gives a quantised tensor's range, if just one does."""
    if (ends := quantized_range(record)) is None:
        return None
    fitting = []
    for scaling in _USUAL:
        low, high = scaling.range
        if record.type.dtype.itemsize > 1:  # 16 bits are symmetric, and hide the shorter end
            low, high = -max(-low, high), max(-low, high)
        if _is_near(ends, (low, high)):
            fitting.append(scaling)
    return fitting[0] if len(fitting) == 1 else None


def quantized_range(record: TensorRecord) -> tuple[float, float] | None:
    """The least and the greatest real value, if the tensor has one usable scale."""
    q = record.quantization
    if not (q and record.is_quantized and q.scales.size == q.zero_points.size == 1):
        return None
    scale, zero_point = float(q.scales[0]), int(q.zero_points[0])
    low, high = ((end - zero_point) * scale for end in record.type.limits)
    return (low, high) if 0 < scale < math.inf else None


def _from_exporter(model: Model) -> ImageHints | None:
    if not (export := ultralytics_export(model)):
        return None
    graph, source = model.subgraph(0), "as Ultralytics does"
    if export.task == "classify":
        return ImageHints(ZERO_TO_ONE, source, "crop")
    if export.task is None and all(len(graph.tensors[i].shape) < 3 for i in graph.outputs):
        return None  # YOLOv5 scales pixels in another way for its classifiers
    return ImageHints(ZERO_TO_ONE, source, "letterbox:114", antialias=False)


def _from_first_nodes(
    graph: SubgraphRecord, readers: Mapping[int, Sequence[int]], index: int
) -> ImageHints | None:
    """Follows pixels as they are, and from 0 to 1, until either becomes another usual scaling."""
    reached = {given: np.array(given.range)[:, None] for given in (AS_THEY_ARE, ZERO_TO_ONE)}
    is_changed = False
    for node in _first_nodes(graph, readers, index):
        if node.op in _ARITHMETIC:
            operands = [_small_constant(graph.tensors[i]) for i in node.inputs]
            if len(operands) != 2 or sum(operand is None for operand in operands) != 1:
                return None
            is_changed = True
            for given, ends in reached.items():
                try:
                    with np.errstate(all="ignore"):
                        ends = _ARITHMETIC[node.op](*(ends if o is None else o for o in operands))
                except ValueError:  # two constants differ in their channels
                    return None
                reached[given], span = ends, (ends.min(), ends.max())
                if any(_is_near(span, to.range) for to in (*_USUAL, _CAFFE) if to != given):
                    return ImageHints(given, "as the model's first nodes rescale them")
        elif node.op not in _KEEP_VALUES:
            return None
        elif not is_changed and (scaling := scaling_of_range(graph.tensors[node.outputs[0]])):
            return ImageHints(scaling, "by the range to which the model quantises them")
    return None


def _first_nodes(
    graph: SubgraphRecord, readers: Mapping[int, Sequence[int]], index: int
) -> Iterator[OperatorRecord]:
    """The chain of nodes through which all of the tensor's values pass."""
    for _ in range(_MOST_NODES):
        nodes = [graph.operators[node] for node in readers.get(index, ())]
        nodes = [node for node in nodes if node.op != "SHAPE"]
        if len(nodes) != 1 or len(nodes[0].outputs) != 1:
            return
        yield nodes[0]
        index = nodes[0].outputs[0]


def _small_constant(record: TensorRecord) -> Array | None:
    """The real values of a constant that has one, or one for each channel."""
    is_small = min(record.shape, default=1) > 0 and math.prod(record.shape) <= _MOST_CHANNELS
    if record.data is None or not is_small or record.type.dtype.kind not in "iuf":
        return None
    try:
        values, q = unpack(record, record.data).astype(float).ravel(), record.quantization
        return (values - q.zero_points) * q.scales if q and record.is_quantized else values
    except (ModelError, ValueError):  # which running the model will name
        return None


def _is_near(ends: Sequence[float], usual: Sequence[float]) -> bool:
    allowed = _TOLERANCE * (usual[1] - usual[0])
    return abs(ends[0] - usual[0]) <= allowed and abs(ends[1] - usual[1]) <= allowed

"""TFLITE_METADATA: a flatbuffer of its own, in which authors say what a model takes and gives."""

from collections.abc import Sequence
from dataclasses import replace

from pytflite.errors import ModelError
from pytflite.format.records import Model, ModelCard, SubgraphRecord, TensorCard
from pytflite.format.table import Flatbuffer, Table

ENTRY = "TFLITE_METADATA"
IDENTIFIER = b"M001"

# Members of the schema's unions and enumerations.
_IMAGE, _AUDIO = 2, 4
_CONTENTS = {1: "features", _IMAGE: "image", 3: "boxes", _AUDIO: "sound"}
_UNITS = {"NormalizationOptions": 1, "ScoreCalibrationOptions": 2}
_AXIS_LABELS, _VALUE_LABELS, _SCORE_CALIBRATION = 2, 3, 4
_TRANSFORMATIONS = {0: "identity", 1: "log", 2: "inverse logistic"}


def with_cards(model: Model) -> Model:
    """The model with what its metadata says. Damage is only noted: the model runs without it."""
    if not (content := model.metadata.get(ENTRY)):  # an empty one is written just to attach files
        return model
    if content[4:8] != IDENTIFIER:
        return _damaged(model, f"its identifier is {content[4:8]!r}, not {IDENTIFIER!r}")
    try:
        card, ends = _read(Flatbuffer(content).root("ModelMetadata"))
    except ModelError:
        return _damaged(model, f"its tables do not fit its {len(content):,} bytes")
    subgraphs = list(model.subgraphs)
    for index, (graph, sides) in enumerate(zip(model.subgraphs, ends, strict=False)):
        inputs, outputs = sides
        # Tensors are described by position, so with another count none is certain.
        if len(inputs) not in (0, len(graph.inputs)) or len(outputs) not in (0, len(graph.outputs)):
            return _damaged(
                model,
                f"it describes {len(inputs)} inputs and {len(outputs)} outputs, and subgraph "
                f"{index} has {len(graph.inputs)} and {len(graph.outputs)}",
            )
        subgraphs[index] = _described(graph, inputs, outputs)
    return replace(model, subgraphs=tuple(subgraphs), card=card)


def _damaged(model: Model, cause: str) -> Model:
    return replace(model, card_damage=f"the model's {ENTRY} is damaged, and is not used: {cause}")


def _described(
    graph: SubgraphRecord, inputs: Sequence[TensorCard], outputs: Sequence[TensorCard]
) -> SubgraphRecord:
    cards = dict(zip(graph.outputs, outputs, strict=False))
    cards.update(zip(graph.inputs, inputs, strict=False))
    tensors = (replace(t, card=cards[i]) if i in cards else t for i, t in enumerate(graph.tensors))
    return replace(graph, tensors=tuple(tensors))


def _read(root: Table) -> tuple[ModelCard, list[list[list[TensorCard]]]]:
    """The model's card, and those of each subgraph's inputs and outputs."""
    ends = [
        [
            list(map(_read_tensor, graph.tables(f"{side}_tensor_metadata", "TensorMetadata")))
            for side in ("input", "output")
        ]
        for graph in root.tables("subgraph_metadata", "SubGraphMetadata")
    ]
    texts = map(root.text, ("name", "description", "version", "author", "license"))
    return ModelCard(*texts), ends


def _read_tensor(stored: Table) -> TensorCard:
    content = stored.table("content", "Content")
    kind = content.number("content_properties_type") if content else 0
    audio = content and kind == _AUDIO and content.table("content_properties", "AudioProperties")
    image = content and kind == _IMAGE and content.table("content_properties", "ImageProperties")
    size = image and image.table("default_size", "ImageSize")
    width, height = (size.number("width"), size.number("height")) if size else (0, 0)
    scaling = _first_unit(stored, "NormalizationOptions")
    card = TensorCard(
        name=stored.text("name"),
        description=stored.text("description"),
        content=_CONTENTS.get(kind),
        mean=scaling.numbers("mean") if scaling else (),
        std=scaling.numbers("std") if scaling else (),
        sample_rate=(audio and audio.number("sample_rate")) or None,
        channels=(audio and audio.number("channels")) or None,
        axis_labels=_first_file(stored, _AXIS_LABELS),
        value_labels=_first_file(stored, _VALUE_LABELS),
        default_size=(width, height) if width and height else None,
    )
    if not (calibration := _first_unit(stored, "ScoreCalibrationOptions")):
        return card
    return replace(
        card,
        score_calibration=_first_file(stored, _SCORE_CALIBRATION),
        score_transformation=_TRANSFORMATIONS.get(calibration.number("score_transformation")),
        default_score=calibration.number("default_score"),
    )


def _first_unit(tensor: Table, kind: str) -> Table | None:
    units = tensor.tables("process_units", "ProcessUnit")
    found = (u.table("options", kind) for u in units if u.number("options_type") == _UNITS[kind])
    return next(found, None)


def _first_file(tensor: Table, kind: int) -> str | None:
    """Any others of its kind are translations."""
    files = tensor.tables("associated_files", "AssociatedFile")
    return next((file.text("name") for file in files if file.number("type") == kind), None)

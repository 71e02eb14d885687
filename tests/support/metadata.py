"""Writes TFLITE_METADATA and the attached zip, by the slots of the published schema."""

import io
import zipfile
from dataclasses import replace

import flatbuffers
import numpy as np

from pytflite.format.writer import write_model
from tests.support.build import vector_of_tables

AXIS_LABELS, VALUE_LABELS = 2, 3


def scaled(mean, std):
    return {4: [{0: np.uint8(1), 1: {0: np.float32(mean), 1: np.float32(std)}}]}


def sound(rate, channels=1):
    return {3: {0: np.uint8(4), 1: {0: np.uint32(rate), 1: np.uint32(channels)}}}


def image(width, height):
    return {3: {0: np.uint8(2), 1: {1: {0: np.uint32(width), 1: np.uint32(height)}}}}


def calibrated(name, transformation, default):
    options = {0: np.int8(transformation), 1: np.float32(default)}
    return {4: [{0: np.uint8(2), 1: options}], 6: [{0: name, 2: np.uint8(4)}]}


def labelled(name, kind=AXIS_LABELS):
    return {6: [{0: "readme.txt", 2: np.uint8(1)}, {0: name, 2: np.uint8(kind)}]}


def metadata(inputs, outputs, name="demo"):
    builder = flatbuffers.Builder()
    builder.Finish(_add(builder, {0: name, 3: [{2: inputs, 3: outputs}]}), b"M001")
    return bytes(builder.Output())


def described(model, content, files=None):
    """The model's file, with this metadata and these attached files."""
    entries = {"TFLITE_METADATA": content} if content else {}
    file = io.BytesIO(write_model(replace(model, metadata=entries)))
    if files:
        with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
            for name, text in files.items():
                archive.writestr(name, text)
    return file.getvalue()


def _add(builder, value):
    """A dict is a table by slot, and a list is a vector of tables."""
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, np.ndarray):
        return builder.CreateNumpyVector(value)
    if isinstance(value, list):
        return vector_of_tables(builder, [_add(builder, item) for item in value])
    offsets = {s: _add(builder, v) for s, v in value.items() if not isinstance(v, np.number)}
    builder.StartObject(max(value, default=-1) + 1)
    for slot, field in value.items():
        if slot in offsets:
            builder.PrependUOffsetTRelativeSlot(slot, offsets[slot], 0)
        else:
            getattr(builder, f"Prepend{field.dtype.name.title()}Slot")(slot, field.item(), 0)
    return builder.EndObject()

"""Where each field of the schema's tables lies, learnt from the `tflite` package's generated code.

That package stops at schema 2.18 and lacks the schemas of the metadata and of .litertlm, so what we
read of the rest is stated here.
"""

import functools
import importlib.machinery
import importlib.util
import re
from collections.abc import Callable
from types import ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

OFFSET = "UOffsetTRelative"  # the type of a field that is stored out of line


class Field(NamedTuple):
    slot: int
    type: str = OFFSET  # as the flatbuffers package names it, such as "Int32"
    default: Any = 0
    element: np.dtype[Any] | None = None  # of a vector of numbers


_NEWER_TABLES = {
    "BlockwiseQuantization": {
        "scales": Field(0, "Int32"),
        "zero_points": Field(1, "Int32"),
        "block_size": Field(2, "Int32"),
        "block_shape": Field(3, element=np.dtype(np.int32)),
    },
    "StablehloCaseOptions": {"branch_subgraph_indices": Field(0, element=np.dtype(np.int32))},
}
_FLOATS = np.dtype(np.float32)
_METADATA_TABLES = {
    "ModelMetadata": {
        "name": Field(0),
        "description": Field(1),
        "version": Field(2),
        "subgraph_metadata": Field(3),
        "author": Field(4),
        "license": Field(5),
    },
    "SubGraphMetadata": {"input_tensor_metadata": Field(2), "output_tensor_metadata": Field(3)},
    "TensorMetadata": {
        "name": Field(0),
        "description": Field(1),
        "content": Field(3),
        "process_units": Field(4),
        "associated_files": Field(6),
    },
    "Content": {"content_properties_type": Field(0, "Uint8"), "content_properties": Field(1)},
    "ImageProperties": {"color_space": Field(0, "Int8"), "default_size": Field(1)},
    "ImageSize": {"width": Field(0, "Uint32"), "height": Field(1, "Uint32")},
    "AudioProperties": {"sample_rate": Field(0, "Uint32"), "channels": Field(1, "Uint32")},
    "ProcessUnit": {"options_type": Field(0, "Uint8"), "options": Field(1)},
    "NormalizationOptions": {"mean": Field(0, element=_FLOATS), "std": Field(1, element=_FLOATS)},
    "ScoreCalibrationOptions": {
        "score_transformation": Field(0, "Int8"),
        "default_score": Field(1, "Float32", 0.0),
    },
    "AssociatedFile": {"name": Field(0), "type": Field(2, "Int8")},
}
_LITERTLM_TABLES = {
    "LiteRTLMMetaData": {"system_metadata": Field(0), "section_metadata": Field(1)},
    "SectionMetadata": {"objects": Field(0)},
    "SectionObject": {
        "items": Field(0),
        "begin_offset": Field(1, "Uint64"),
        "end_offset": Field(2, "Uint64"),
        "data_type": Field(3, "Uint8"),
    },
    "KeyValuePair": {"key": Field(0), "value_type": Field(1, "Uint8"), "value": Field(2)},
    "StringValue": {"value": Field(0)},
}
_NEWER_FIELDS = {
    "Tensor": {"external_buffer": Field(10, "Uint32")},
    "Model": {"external_buffer_groups": Field(8), "external_buffers": Field(9)},
}


@functools.cache
def layout(table: str) -> dict[str, Field]:
    """The table's fields by their schema names, in slot order."""
    if stated := (_NEWER_TABLES | _METADATA_TABLES | _LITERTLM_TABLES).get(table):
        return stated
    module, fields = _generated(table), {}
    for function, add in vars(module).items():
        if (accessor := function.removeprefix(f"{table}Add")) != function:
            read = getattr(getattr(module, table), f"{accessor}AsNumpy", None)
            name = re.sub(r"(?<!^)(?=[A-Z])", "_", accessor).lower()
            fields[name] = _field_added_by(add)._replace(element=read and _element_read_by(read))
    return fields | _NEWER_FIELDS.get(table, {})


@functools.cache
def slot_count(table: str) -> int:
    return max((field.slot + 1 for field in layout(table).values()), default=0)


def enumeration(name: str) -> dict[str, int]:
    members = vars(getattr(_generated(name), name))
    return {member: value for member, value in members.items() if not member.startswith("_")}


def _generated(name: str) -> ModuleType:
    """One module of the package. `import tflite` would run all 187, which is slow to start."""
    package = importlib.util.find_spec("tflite")
    spec = package and importlib.machinery.PathFinder.find_spec(
        name, package.submodule_search_locations
    )
    if not spec or not spec.loader:
        raise ModuleNotFoundError(f"No module named 'tflite.{name}'", name="tflite")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _field_added_by(add: Callable[[Any, int], None]) -> Field:
    """Each adder makes one call, such as `builder.PrependInt32Slot(slot, value, default)`."""
    added = []

    class Builder:
        def __getattr__(self, method: str) -> Callable[[int, Any, Any], None]:
            type_ = method.removeprefix("Prepend").removesuffix("Slot")
            return lambda slot, _, default: added.append(Field(slot, type_, default))

    add(Builder(), 0)
    return added[0]


def _element_read_by(read: Callable[[Any], Any]) -> np.dtype[Any]:
    """Each vector's accessor hands its element type to the table that it reads from."""
    stand_in = SimpleNamespace(Offset=lambda _: 1, GetVectorAsNumpy=lambda flags, _: flags)
    return np.dtype(str(read(SimpleNamespace(_tab=stand_in)).name))

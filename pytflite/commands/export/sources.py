"""Fills the C++ templates. Text from the model appears only in escaped string literals."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib import resources
from string import Template

import numpy as np

from pytflite import __version__
from pytflite.arrays import Array
from pytflite.commands.export.vectors import Vector
from pytflite.errors import UnsupportedError
from pytflite.format.enums import TensorType as T
from pytflite.format.records import Model, SubgraphRecord
from pytflite.micro.arena import resource_variables
from pytflite.micro.plan import tensor_bytes
from pytflite.micro.resolver import custom_operators, resolver_lines, string_literal

_TEMPLATES = (
    "tflite.h",
    "tflite.cpp",
    "interpreter.h",
    "interpreter.cpp",
    "vectors.cpp",
    "log.cpp",
)
_FLOAT_TOLERANCE = "1e-4"  # sums are taken in another order on the device
_C_TYPES = {
    T.BOOL: "bool",
    T.FLOAT32: "float",
    **{t: f"{t}_t" for t in (T.INT8, T.UINT8, T.INT16, T.INT32, T.UINT32, T.INT64, T.UINT64)},
}
_HEX = [f"0x{byte:02x}" for byte in range(256)]
_LONGEST_NAME = 48


@dataclass(frozen=True)
class Firmware:
    """All that the sources say."""

    name: str  # from `c_name`
    target: str
    numerics: str
    content: bytes
    model: Model
    arena_bytes: int
    arena_bytes_for_speed: int
    is_lower_bound: bool
    vectors: Sequence[Vector]


def c_name(text: str) -> str:
    """The start of a file's name and of an identifier, with nothing that either would mind."""
    name = "_".join(re.findall("[a-z0-9]+", text.lower()))[:_LONGEST_NAME].rstrip("_")
    return name if name[:1].isalpha() else f"model_{name}".rstrip("_")


def render_sources(firmware: Firmware) -> Iterator[tuple[str, str]]:
    """Each file's name and text."""
    fields = _fields(firmware)
    for name in _TEMPLATES:
        template = resources.files(__package__) / "templates" / f"{name}.in"
        yield f"{firmware.name}_{name}", Template(template.read_text("ascii")).substitute(fields)


def _fields(firmware: Firmware) -> dict[str, object]:
    name, model, main = firmware.name, firmware.model, firmware.model.subgraph(0)
    custom = {op: f"CustomOperator{i}()" for i, op in enumerate(custom_operators(model))}
    declaration, *calls = resolver_lines(model, custom)
    return {
        "version": __version__,
        "name": name,
        "namespace": f"{name}_tflite",
        "guard": name.upper(),
        "target": firmware.target,
        "numerics": firmware.numerics,
        "model": _rows([_HEX[byte] for byte in firmware.content], 16),
        "model_bytes": len(firmware.content),
        "arena": _arena_size(firmware),
        "input_count": len(main.inputs),
        "inputs": _tensor_table(main, main.inputs),
        "output_count": len(main.outputs),
        "outputs": _tensor_table(main, main.outputs),
        "tolerance": _FLOAT_TOLERANCE,
        "vector_count": len(firmware.vectors),
        "arrays": "".join(_vector_arrays(main, firmware.vectors)),
        "vectors": _rows([_vector_entry(*item) for item in enumerate(firmware.vectors)], 1),
        "registrations": "".join(
            f"\n// Define this to give your kernel for {string_literal(op)}.\n"
            f"const TFLMRegistration* {function};\n"
            for op, function in custom.items()
        ),
        "resolver_declaration": declaration,
        "resolver_calls": "\n".join(f"    {call}" for call in calls),
        "resource_variables": len(resource_variables(model)),
        "node_outputs": _rows(list(_node_outputs(main)), 1),
    }


def _arena_size(firmware: Firmware) -> str:
    def constant(size: int) -> str:
        return f"constexpr size_t kArenaBytes = {size} + {firmware.name.upper()}_EXTRA_ARENA_BYTES;"

    lines = [
        "// The least in which the model can be allocated and run, if it is aligned to 16 bytes."
    ]
    if firmware.is_lower_bound:
        lines = ["// This is only a lower bound: add to it until the tensors can be allocated."]
    least, for_speed = firmware.arena_bytes, firmware.arena_bytes_for_speed
    if for_speed <= least:
        return "\n".join([*lines, constant(least)])
    lines += "#ifdef KERNELS_OPTIMIZED_FOR_SIZE", constant(least)
    lines += (
        "#else  // TFLite Micro may be built for speed, as by its Makefile",
        constant(for_speed),
    )
    return "\n".join([*lines, "#endif"])


def _rows(items: Sequence[str], width: int) -> str:
    rows = (", ".join(items[start : start + width]) for start in range(0, len(items), width))
    return "\n".join(f"    {row}," for row in rows)


def _braces(items: Iterable[object]) -> str:
    return f"{{{', '.join(map(str, items))}}}"


def _type(type_: T) -> str:
    return f"Type::k{str(type_).capitalize()}"


def _tensor_table(subgraph: SubgraphRecord, indices: Sequence[int]) -> str:
    rows = []
    for index in indices:
        tensor = subgraph.tensors[index]
        if tensor.type not in _C_TYPES:
            raise UnsupportedError(f"cannot export {tensor.name!r}, which is {tensor.type}")
        scaling = ["0.0f", "0"]
        if tensor.quantization and tensor.is_quantized:
            q = tensor.quantization
            scaling = [*_literals(q.scales[:1]), *_literals(q.zero_points[:1])]
        sizes = math.prod(tensor.shape), tensor_bytes(tensor)
        fields = [string_literal(tensor.name), index, _type(tensor.type), *sizes, *scaling]
        rows.append(f"    {_braces(fields)},  // {list(tensor.shape)}")
    return "\n".join(rows) or "    {},"  # C++ has no empty array


def _node_outputs(subgraph: SubgraphRecord) -> Iterator[str]:
    for node, operator in enumerate(subgraph.operators):
        for position, index in enumerate(operator.outputs):
            tensor = subgraph.tensors[index]
            if tensor.type in _C_TYPES and (count := math.prod(tensor.shape)):
                yield _braces([node, position, index, _type(tensor.type), count])


def _vector_arrays(subgraph: SubgraphRecord, vectors: Sequence[Vector]) -> Iterator[str]:
    for number, vector in enumerate(vectors):
        for role, indices, arrays in (
            ("Input", subgraph.inputs, vector.inputs),
            ("Output", subgraph.outputs, vector.outputs or []),
        ):
            for position, (index, array) in enumerate(zip(indices, arrays, strict=False)):
                c_type = _C_TYPES[subgraph.tensors[index].type]
                values = _rows(_literals(array) or ["0"], 6 if c_type == "float" else 16)
                name = f"kVector{number}{role}{position}"
                yield f"static const {c_type} {name}[] = {{\n{values}\n}};\n"


def _vector_entry(number: int, vector: Vector) -> str:
    inputs, outputs = (
        _braces(f"kVector{number}{role}{position}" for position in range(len(arrays)))
        for role, arrays in (("Input", vector.inputs), ("Output", vector.outputs or []))
    )
    return _braces([inputs, outputs, "true" if vector.outputs is None else "false"])


def _literals(values: Array) -> list[str]:
    if values.dtype.kind == "f":
        special = {"nan": "NAN", "inf": "INFINITY", "-inf": "-INFINITY"}
        return [special.get(str(value), f"{value:.8e}f") for value in values.ravel().tolist()]
    least = np.iinfo(np.int64).min  # its digits alone would overflow
    numbers = map(int, values.ravel().tolist())
    return ["INT64_MIN" if v == least else f"{v}u" if v >= 2**63 else str(v) for v in numbers]

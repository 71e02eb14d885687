"""Bytes to records. Weights stay where they are: records hold views of the file."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from pytflite.arrays import Array
from pytflite.errors import ModelError
from pytflite.files import FilePath
from pytflite.format.containers.opening import model_bytes
from pytflite.format.enums import BUILTIN_CODES, TensorType
from pytflite.format.identify import require_tflite
from pytflite.format.metadata import with_cards
from pytflite.format.options import UNIONS, Options, decode_options, newer_option
from pytflite.format.records import (
    BlockQuantization,
    Model,
    OperatorRecord,
    Quantization,
    RealRange,
    Signature,
    SparseDimension,
    Sparsity,
    SubgraphRecord,
    TensorRecord,
    VariantElement,
)
from pytflite.format.table import Flatbuffer, Table

SCHEMA_VERSION = 3
BLOCKWISE = 2  # a member of the QuantizationDetails union
SPARSE_CSR = 1  # of DimensionType
INDEX_VECTORS = {1: "Int32Vector", 2: "Uint16Vector", 3: "Uint8Vector"}

_TYPES = list(TensorType)
_BUILTIN_NAMES = {code: name for name, code in BUILTIN_CODES.items()}
_OPTION_TABLES = {
    union: {code: name for name, code in tables.items() if code} for union, tables in UNIONS.items()
}
_OTHER_QUANTIZATION = {1: "custom quantisation", 3: "multi-axis quantisation"}
_ZIP_END, _ZIP_END_SIZE = b"PK\x05\x06", 22
_LONGEST_ZIP_COMMENT = 0xFFFF

T = TypeVar("T")


class _Buffer(NamedTuple):
    data: memoryview | None = None
    is_appended: bool = False


class _OperatorCode(NamedTuple):
    op: str
    version: int
    is_custom: bool


_UNKNOWN_CODE = _OperatorCode("UNKNOWN", 1, is_custom=False)
_NO_BUFFER = _Buffer()
_NO_OPTIONS = Options()


def load_model(source: FilePath | bytes) -> Model:
    """Read a model from a path or from the file's bytes."""
    model = salvage_model(source)
    for subgraph in model.subgraphs:
        damage = [tensor.damage for tensor in subgraph.tensors]
        damage += [operator.damage for operator in subgraph.operators]
        for cause in filter(None, damage):
            raise ModelError(cause)
    return model


def salvage_model(source: FilePath | bytes) -> Model:
    """The same, except that a record with a bad buffer, type or operator code notes its damage."""
    content = model_bytes(source)
    require_tflite(content)
    return _read_model(Flatbuffer(content).root("Model"), content)


def _read_model(root: Table, content: bytes) -> Model:
    if (version := root.number("version")) != SCHEMA_VERSION:
        raise ModelError(f"the model has schema version {version}, not {SCHEMA_VERSION}")
    buffers = [_read_buffer(buffer, content) for buffer in root.tables("buffers", "Buffer")]
    codes = [_read_operator_code(code) for code in root.tables("operator_codes", "OperatorCode")]
    subgraphs = tuple(
        SubgraphRecord(
            tensors=tuple(_read_tensor(t, buffers) for t in graph.tables("tensors", "Tensor")),
            operators=tuple(
                _read_operator(o, codes, content) for o in graph.tables("operators", "Operator")
            ),
            inputs=graph.numbers("inputs"),
            outputs=graph.numbers("outputs"),
            name=graph.text("name"),
            debug_metadata_index=graph.number("debug_metadata_index"),
        )
        for graph in root.tables("subgraphs", "SubGraph")
    )
    if not subgraphs:
        raise ModelError("the model has no subgraph")
    metadata = {
        name: root.copy(_pick(buffers, entry.number("buffer"), "buffer").data)
        for name, entry in _by_name(root.tables("metadata", "Metadata")).items()
    }
    if root.length("external_buffers") or root.length("external_buffer_groups"):
        root.file.losses.add("external buffers")
    model = Model(
        subgraphs,
        signatures=tuple(map(_read_signature, root.tables("signature_defs", "SignatureDef"))),
        metadata=metadata,
        description=root.text("description"),
        unnamed_metadata=_read_unnamed_metadata(root, buffers),
        attached_zip=content if _ends_in_zip(content, buffers) else b"",
        losses=tuple(sorted(root.file.losses)),  # last, once every table has been read
    )
    return with_cards(model).as_read_from(content)


def _read_unnamed_metadata(root: Table, buffers: Sequence[_Buffer]) -> tuple[bytes, ...]:
    """No runtime reads these, so a bad index does not keep the model from running."""
    indices = root.numbers("metadata_buffer")
    if not all(0 <= index < len(buffers) for index in indices):
        root.file.losses.add("a metadata_buffer that refers to no buffer")
        return ()
    return tuple(root.copy(buffers[index].data) for index in indices)


def _ends_in_zip(content: bytes, buffers: Sequence[_Buffer]) -> bool:
    """A zip closes with a marked record and a comment. Weights may hold that mark by chance."""
    last = len(content) - _ZIP_END_SIZE
    start = content.rfind(_ZIP_END, max(last - _LONGEST_ZIP_COMMENT, 0), last + len(_ZIP_END))
    if start < 0:
        return False
    mark = np.frombuffer(content, np.uint8, len(_ZIP_END), start)
    return not any(data and np.may_share_memory(mark, np.asarray(data)) for data, _ in buffers)


def _read_buffer(stored: Table, content: bytes) -> _Buffer:
    if stored.has("data") and (data := stored.view("data")).size:
        return _Buffer(data.data)
    appended = _appended(content, stored.number("offset"), stored.number("size"))
    return _Buffer(appended, is_appended=True) if appended else _NO_BUFFER


def _appended(content: bytes, offset: int, size: int) -> memoryview | None:
    """Bytes stored after the flatbuffer, as in files over 2 GB. Offsets 0 and 1 mean none."""
    if offset <= 1 or size == 0:
        return None
    if offset + size > len(content):
        raise ModelError(
            f"the model is truncated: a buffer ends at byte {offset + size:,} of {len(content):,}"
        )
    return memoryview(content)[offset : offset + size]


def _read_operator_code(stored: Table) -> _OperatorCode:
    # Writers fill the old one-byte field, the new one, or both.
    code = max(stored.number("deprecated_builtin_code"), stored.number("builtin_code"))
    name, version = _BUILTIN_NAMES.get(code, f"BUILTIN_{code}"), stored.number("version")
    if name == "CUSTOM":
        return _OperatorCode(stored.text("custom_code"), version, is_custom=True)
    return _OperatorCode(name, version, is_custom=False)


def _read_operator(stored: Table, codes: Sequence[_OperatorCode], content: bytes) -> OperatorRecord:
    position = stored.number("opcode_index")
    damage = _dangling(codes, position, "operator code")
    code = _UNKNOWN_CODE if damage else codes[position]
    options, unread_feature = _NO_OPTIONS, None
    for union, names in _OPTION_TABLES.items():
        if not stored.has(union):
            continue
        kind = stored.number(f"{union}_type")
        if kind in names and (table := stored.table(union, names[kind])):
            if options.table:
                stored.file.losses.add("an operator with two tables of options")
            options, unread_feature = decode_options(table), newer_option(table)
        elif kind:
            unread_feature = f"the options table {kind} of {union}"
    appended = _appended(
        content,
        stored.number("large_custom_options_offset"),
        stored.number("large_custom_options_size"),
    )
    return OperatorRecord(
        op=code.op,
        inputs=stored.numbers("inputs"),
        outputs=stored.numbers("outputs"),
        options=options,
        version=code.version,
        is_custom=code.is_custom,
        custom_options=stored.copy(appended) if appended else stored.string("custom_options"),
        intermediates=stored.numbers("intermediates"),
        custom_options_format=stored.number("custom_options_format"),
        has_appended_options=appended is not None,
        mutating_variable_inputs=stored.numbers("mutating_variable_inputs"),
        debug_metadata_index=stored.number("debug_metadata_index"),
        unread_feature=unread_feature,
        damage=damage,
    )


def _read_tensor(stored: Table, buffers: Sequence[_Buffer]) -> TensorRecord:
    name, code, buffer = stored.text("name"), stored.number("type"), stored.number("buffer")
    damage = _dangling(buffers, buffer, "buffer") if buffer else None
    if not 0 <= code < len(_TYPES):
        damage, code = f"tensor {name!r} has the unknown type code {code}", TensorType.FLOAT32
    quantization = stored.table("quantization", "QuantizationParameters")
    if quantization and not any(quantization.offsets):  # as converters give every float tensor
        quantization = None
    sparsity = stored.table("sparsity", "SparsityParameters")
    data, is_appended = buffers[buffer] if 0 < buffer < len(buffers) else _NO_BUFFER
    return TensorRecord(
        name=name,
        type=_TYPES[code],
        shape=stored.numbers("shape"),
        data=data,
        quantization=_read_quantization(quantization) if quantization else None,
        block_quantization=_read_block_quantization(quantization) if quantization else None,
        sparsity=_read_sparsity(sparsity) if sparsity else None,
        shape_signature=stored.numbers("shape_signature") or None,
        is_variable=stored.number("is_variable"),
        has_rank=stored.number("has_rank"),
        is_appended=is_appended,
        real_range=_read_real_range(quantization) if quantization else None,
        variant_elements=_read_variant_elements(stored) if stored.has("variant_tensors") else (),
        unread_feature=_newer_tensor_feature(stored, quantization),
        damage=damage,
    )


def _read_quantization(stored: Table) -> Quantization | None:
    scales = stored.array("scale")
    if not scales.size:  # converters leave empty tables, and tables with only a min and a max
        return None
    zero_points = stored.array("zero_point")
    if stores_one := zero_points.size == 1 < scales.size:
        zero_points = np.broadcast_to(zero_points, scales.shape)
    return Quantization(scales, zero_points, stored.number("quantized_dimension"), stores_one)


def _read_real_range(stored: Table) -> RealRange | None:
    if not (stored.has("min") or stored.has("max")):
        return None
    least, greatest = stored.array("min"), stored.array("max")
    return RealRange(least, greatest) if least.size or greatest.size else None


def _read_variant_elements(tensor: Table) -> tuple[VariantElement, ...]:
    return tuple(
        VariantElement(element.number("type"), element.numbers("shape"), element.number("has_rank"))
        for element in tensor.tables("variant_tensors", "VariantSubType")
    )


def _blockwise_details(quantization: Table) -> Table | None:
    is_blockwise = quantization.number("details_type") == BLOCKWISE
    return quantization.table("details", "BlockwiseQuantization") if is_blockwise else None


def _read_block_quantization(stored: Table) -> BlockQuantization | None:
    if not (details := _blockwise_details(stored)):
        return None
    scales, zero_points, size = map(details.number, ("scales", "zero_points", "block_size"))
    return BlockQuantization(scales, zero_points, size, stored.number("quantized_dimension"))


def _newer_tensor_feature(tensor: Table, quantization: Table | None) -> str | None:
    if tensor.number("external_buffer"):
        return "an external buffer"
    if not quantization or not quantization.has("details"):
        return None
    if details := _blockwise_details(quantization):
        return "a quantisation block_shape" if details.has("block_shape") else None
    kind = quantization.number("details_type")
    return _OTHER_QUANTIZATION.get(kind, f"quantisation of kind {kind}") if kind else None


def _read_sparsity(stored: Table) -> Sparsity:
    dimensions = tuple(
        SparseDimension(
            dense_size=dimension.number("dense_size"),
            segments=_read_indices(dimension, "array_segments"),
            indices=_read_indices(dimension, "array_indices"),
        )
        if dimension.number("format") == SPARSE_CSR
        else SparseDimension(dimension.number("dense_size"))
        for dimension in stored.tables("dim_metadata", "DimensionMetadata")
    )
    return Sparsity(stored.numbers("traversal_order"), stored.numbers("block_map"), dimensions)


def _read_indices(dimension: Table, union: str) -> Array:
    kind = INDEX_VECTORS.get(dimension.number(f"{union}_type"))
    if not kind or not (vector := dimension.table(union, kind)):
        raise ModelError("a sparse tensor has a compressed dimension without indices")
    return vector.array("values")


def _read_signature(stored: Table) -> Signature:
    inputs, outputs = (
        {
            name: entry.number("tensor_index")
            for name, entry in _by_name(stored.tables(side, "TensorMap")).items()
        }
        for side in ("inputs", "outputs")
    )
    return Signature(stored.text("signature_key"), stored.number("subgraph_index"), inputs, outputs)


def _by_name(tables: Iterable[Table]) -> dict[str, Table]:
    named: dict[str, Table] = {}
    for table in tables:
        if (name := table.text("name")) in named:
            table.file.losses.add(f"two {table.name} entries named {name!r}")
        named[name] = table
    return named


def _pick(items: Sequence[T], index: int, noun: str) -> T:
    if cause := _dangling(items, index, noun):
        raise ModelError(cause)
    return items[index]


def _dangling(items: Sequence[object], index: int, noun: str) -> str | None:
    if index < len(items):
        return None
    return f"the model refers to {noun} {index}, but has only {len(items)}"

"""Records to the bytes of a file that the native runtimes load.

Reading the file gives the same records again. Buffers and operator codes are numbered afresh, and
those that nothing uses are left out.
"""

import io
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import flatbuffers
import numpy as np

from pytflite.errors import LimitError, UnsupportedError
from pytflite.format.attachments import write_attached
from pytflite.format.enums import BUILTIN_CODES
from pytflite.format.identify import IDENTIFIER
from pytflite.format.layout import Field, layout, slot_count
from pytflite.format.options import UNIONS
from pytflite.format.reader import BLOCKWISE, INDEX_VECTORS, SCHEMA_VERSION, SPARSE_CSR
from pytflite.format.records import (
    Model,
    OperatorRecord,
    Signature,
    SparseDimension,
    SubgraphRecord,
    TensorRecord,
)

BUFFER_LOCATION = "buffer_location"  # the metadata by which tools know that buffers are appended

_BUFFER_ALIGNMENT = 16
_MOST_INLINE_BYTES = 2**31 - 2**27  # a flatbuffer ends at 2 GB, and its tables need room too
_LAST_ONE_BYTE_CODE = BUILTIN_CODES["PLACEHOLDER_FOR_GREATER_OP_CODES"]
_COMPRESSION = "COMPRESSION_METADATA"  # TFLite Micro's; it refers to buffers by their numbers


def write_model(model: Model) -> bytes:
    """The file: a flatbuffer, then any appended buffers, then any attached zip.

    A model too large for one flatbuffer has all its weights appended. One that cannot be written
    faithfully raises UnsupportedError.
    """
    require_writable(model)
    if appends_all := _payload_size(model) > _MOST_INLINE_BYTES:
        model = replace(model, metadata={**model.metadata, BUFFER_LOCATION: b"outside flatbuffers"})
    # Appended bytes start where the flatbuffer ends, which only a first pass can tell.
    writer = _Writer(appends_all, end=_BUFFER_ALIGNMENT)
    flatbuffer = writer.model(model)
    if writer.appended:
        writer = _Writer(appends_all, end=len(flatbuffer))
        flatbuffer = writer.model(model)
    file = io.BytesIO(flatbuffer)
    for offset, data in writer.appended:
        file.seek(offset)
        file.write(data)
    file.seek(0, io.SEEK_END)
    write_attached(model, file)
    return file.getvalue()


def require_writable(model: Model) -> None:
    for obstacle in _obstacles(model):
        raise UnsupportedError(f"cannot write a model that has {obstacle}")


def _obstacles(model: Model) -> Iterator[str]:
    for subgraph in model.subgraphs:
        records: list[TensorRecord | OperatorRecord] = [*subgraph.tensors, *subgraph.operators]
        for record in records:
            if record.unread_feature:
                yield record.unread_feature
            if record.damage:
                yield f"damage: {record.damage}"
    yield from model.losses
    if _COMPRESSION in model.metadata:
        yield f"compressed weights ({_COMPRESSION})"


def _payload_size(model: Model) -> int:
    """The bytes of weights and custom options. A shared buffer counts once."""
    shared = {id(t.data): len(t.data) for g in model.subgraphs for t in g.tensors if t.data}
    options = sum(len(o.custom_options) for g in model.subgraphs for o in g.operators)
    return sum(shared.values()) + options


class TableWriter:
    """Writes tables by the names that the schema gives them and their fields."""

    def __init__(self) -> None:
        self.builder = flatbuffers.Builder()

    def table(self, name: str, /, **fields: Any) -> int:
        present = {layout(name)[key]: value for key, value in fields.items() if value is not None}
        values = {field: self.value(field, value) for field, value in present.items()}
        self.builder.StartObject(slot_count(name))
        for field, value in values.items():
            getattr(self.builder, f"Prepend{field.type}Slot")(field.slot, value, field.default)
        return int(self.builder.EndObject())

    def value(self, field: Field, value: Any) -> Any:
        """Strings, vectors and lists of tables are written out of line. Scalars pass through."""
        if field.element is not None:
            numbers = memoryview(value) if isinstance(value, bytes) else value
            return self.builder.CreateNumpyVector(np.asarray(numbers, field.element))
        if isinstance(value, str | bytes):
            return self.builder.CreateString(value)
        if isinstance(value, list):
            self.builder.StartVector(4, len(value), 4)
            for offset in reversed(value):
                self.builder.PrependUOffsetTRelative(offset)
            return self.builder.EndVector()
        return value


class _Writer(TableWriter):
    """Each method writes one table, after its children, and returns the table's offset."""

    def __init__(self, appends_all: bool, end: int) -> None:
        super().__init__()
        self.appends_all = appends_all
        self.end = end  # of the flatbuffer and of what has been appended so far
        self.appended: list[tuple[int, bytes | memoryview]] = []  # with their offsets in the file
        self.buffers = [self.table("Buffer")]  # buffer 0 stands for "no data"
        self.buffer_indices: dict[tuple[int, bool], int] = {}
        self.code_indices: dict[tuple[str, int, bool], int] = {}
        self.vectors: dict[tuple[int, str], tuple[object, int]] = {}  # each array keeps its id

    def value(self, field: Field, value: Any) -> Any:
        """Like buffers, scales and zero points are shared if they are the very same object."""
        if not isinstance(value, np.ndarray):
            return super().value(field, value)
        if (key := (id(value), str(field.element))) not in self.vectors:
            self.vectors[key] = value, super().value(field, value)
        return self.vectors[key][1]

    def model(self, model: Model) -> bytes:
        try:
            self.builder.Finish(self.root(model), IDENTIFIER)
        except flatbuffers.builder.BuilderSizeError:
            raise LimitError("the model's tables and metadata do not fit in 2 GB") from None
        return bytes(self.builder.Output())

    def root(self, model: Model) -> int:
        subgraphs = [self.subgraph(subgraph) for subgraph in model.subgraphs]
        metadata = [
            self.table("Metadata", name=name, buffer=self.buffer_index(data))
            for name, data in model.metadata.items()
        ]
        unnamed_metadata = [self.buffer_index(data) for data in model.unnamed_metadata]
        return self.table(
            "Model",
            version=SCHEMA_VERSION,
            operator_codes=[self.operator_code(*code) for code in self.code_indices],
            subgraphs=subgraphs,
            description=model.description,
            buffers=self.buffers,
            metadata=metadata,
            metadata_buffer=unnamed_metadata or None,
            signature_defs=[self.signature(signature) for signature in model.signatures],
        )

    def buffer_index(self, data: bytes | memoryview | None, is_appended: bool = False) -> int:
        """Records share a buffer if they hold the very same object."""
        if not data:
            return 0
        if (key := (id(data), is_appended)) not in self.buffer_indices:
            self.buffer_indices[key] = len(self.buffers)
            if is_appended:
                self.buffers.append(self.table("Buffer", offset=self.append(data), size=len(data)))
            else:
                self.builder.Prep(_BUFFER_ALIGNMENT, len(data))
                self.buffers.append(self.table("Buffer", data=data))
        return self.buffer_indices[key]

    def append(self, data: bytes | memoryview) -> int:
        """Give the bytes a place after the flatbuffer, and return its offset in the file."""
        offset = self.end + -self.end % _BUFFER_ALIGNMENT
        self.appended.append((offset, data))
        self.end = offset + len(data)
        return offset

    def subgraph(self, subgraph: SubgraphRecord) -> int:
        return self.table(
            "SubGraph",
            tensors=[self.tensor(tensor) for tensor in subgraph.tensors],
            operators=[self.operator(operator) for operator in subgraph.operators],
            inputs=subgraph.inputs,
            outputs=subgraph.outputs,
            name=subgraph.name,
            debug_metadata_index=subgraph.debug_metadata_index,
        )

    def tensor(self, tensor: TensorRecord) -> int:
        sparsity = tensor.sparsity and self.table(
            "SparsityParameters",
            traversal_order=tensor.sparsity.traversal_order,
            block_map=tensor.sparsity.block_map,
            dim_metadata=[self.dimension(dimension) for dimension in tensor.sparsity.dimensions],
        )
        elements = [
            self.table("VariantSubType", type=e.type, shape=e.shape, has_rank=e.has_rank)
            for e in tensor.variant_elements
        ]
        return self.table(
            "Tensor",
            name=tensor.name or None,
            type=tensor.type,
            shape=tensor.shape,
            shape_signature=tensor.shape_signature,
            buffer=self.buffer_index(tensor.data, tensor.is_appended or self.appends_all),
            quantization=self.quantization(tensor),
            sparsity=sparsity,
            is_variable=tensor.is_variable,
            has_rank=tensor.has_rank,
            variant_tensors=elements or None,
        )

    def quantization(self, tensor: TensorRecord) -> int | None:
        fields: dict[str, Any] = {}
        if affine := tensor.quantization:
            fields["scale"] = affine.scales
            is_one = affine.stores_one_zero_point and len(set(affine.zero_points.tolist())) == 1
            fields["zero_point"] = affine.zero_points[:1] if is_one else affine.zero_points
            fields["quantized_dimension"] = affine.axis
        if real := tensor.real_range:
            fields["min"], fields["max"] = real.least, real.greatest
        if blocks := tensor.block_quantization:
            fields["details_type"] = BLOCKWISE
            fields["details"] = self.table(
                "BlockwiseQuantization",
                scales=blocks.scales_tensor,
                zero_points=blocks.zero_points_tensor,
                block_size=blocks.block_size,
            )
            fields.setdefault("quantized_dimension", blocks.axis)
        return self.table("QuantizationParameters", **fields) if fields else None

    def dimension(self, dimension: SparseDimension) -> int:
        if dimension.segments is None or dimension.indices is None:
            return self.table("DimensionMetadata", dense_size=dimension.dense_size)
        kinds = {name: kind for kind, name in INDEX_VECTORS.items()}
        fields = {"dense_size": dimension.dense_size}
        for field, values in ("segments", dimension.segments), ("indices", dimension.indices):
            vector = f"{values.dtype.name.capitalize()}Vector"
            fields[f"array_{field}"] = self.table(vector, values=values)
            fields[f"array_{field}_type"] = kinds[vector]
        return self.table("DimensionMetadata", format=SPARSE_CSR, **fields)

    def operator(self, operator: OperatorRecord) -> int:
        code = operator.op, operator.version, operator.is_custom
        fields: dict[str, Any] = {}
        for union, tables in UNIONS.items():
            if (name := operator.options.table) in tables:
                fields[union] = self.table(name, **operator.options)
                fields[f"{union}_type"] = tables[name]
        if (custom := operator.custom_options) and (
            operator.has_appended_options or self.appends_all
        ):
            fields["large_custom_options_offset"] = self.append(custom)
            fields["large_custom_options_size"] = len(custom)
        elif custom:
            fields["custom_options"] = custom
        return self.table(
            "Operator",
            opcode_index=self.code_indices.setdefault(code, len(self.code_indices)),
            inputs=operator.inputs,
            outputs=operator.outputs,
            custom_options_format=operator.custom_options_format,
            mutating_variable_inputs=operator.mutating_variable_inputs or None,
            debug_metadata_index=operator.debug_metadata_index,
            intermediates=operator.intermediates or None,
            **fields,
        )

    def operator_code(self, op: str, version: int, is_custom: bool) -> int:
        code = BUILTIN_CODES.get("CUSTOM" if is_custom else op)
        if code is None:
            raise UnsupportedError(f"cannot write the unknown operator {op!r}")
        return self.table(
            "OperatorCode",
            deprecated_builtin_code=min(code, _LAST_ONE_BYTE_CODE),
            builtin_code=code,
            custom_code=op if is_custom else None,
            version=version,
        )

    def signature(self, signature: Signature) -> int:
        inputs, outputs = (
            [self.table("TensorMap", name=name, tensor_index=index) for name, index in side.items()]
            for side in (signature.inputs, signature.outputs)
        )
        return self.table(
            "SignatureDef",
            signature_key=signature.key,
            subgraph_index=signature.subgraph,
            inputs=inputs,
            outputs=outputs,
        )

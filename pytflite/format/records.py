"""A model as plain data: what the file says, whether or not that makes sense.

Records never change. `format/edit` makes a changed model, and keeps its parts in step.
"""

from collections.abc import Mapping
from dataclasses import field, replace

from pytflite.arrays import Array, Shape
from pytflite.errors import ModelError
from pytflite.format.enums import TensorType
from pytflite.format.options import Options
from pytflite.plain_data import plain_data

ABSENT = -1  # the tensor index of an optional input that is left out
NO_DEBUG_METADATA = -1


@plain_data(eq=False, slots=True)
class Quantization:
    """real = scale * (stored - zero_point), with one pair per tensor or per index along `axis`."""

    scales: Array  # float32
    zero_points: Array  # int64
    axis: int = 0
    stores_one_zero_point: bool = False  # the file has one, where all channels have the same


@plain_data(eq=False, slots=True)
class RealRange:
    """The `min` and `max` that a converter noted beside the quantisation. No kernel reads them."""

    least: Array  # float32
    greatest: Array


@plain_data(slots=True)
class BlockQuantization:
    """One scale for each run of `block_size` weights. The scales are another tensor."""

    scales_tensor: int
    zero_points_tensor: int
    block_size: int
    axis: int = 0


@plain_data(eq=False, slots=True)
class SparseDimension:
    """Dense with `dense_size` entries or, if it has `segments`, compressed as in CSR."""

    dense_size: int = 0
    segments: Array | None = None
    indices: Array | None = None


@plain_data(slots=True)
class Sparsity:
    traversal_order: tuple[int, ...]
    block_map: tuple[int, ...]
    dimensions: tuple[SparseDimension, ...]


@plain_data(slots=True)
class VariantElement:
    """The form of what a variant tensor, such as a list, holds."""

    type: int  # a code of TensorType
    shape: Shape
    has_rank: bool


@plain_data(slots=True)
class ModelCard:
    """What TFLITE_METADATA says of the whole model."""

    name: str
    description: str
    version: str
    author: str
    license: str


@plain_data(slots=True)
class TensorCard:
    """What TFLITE_METADATA says of an input or an output."""

    name: str = ""
    description: str = ""
    content: str | None = None  # "features", "image", "boxes" or "sound"
    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()
    sample_rate: int | None = None
    channels: int | None = None  # of sound
    axis_labels: str | None = None  # the attached file that names the positions along an axis
    value_labels: str | None = None  # the one that names the values, which are class numbers
    default_size: tuple[int, int] | None = None  # an image's width and height, if they are open
    score_calibration: str | None = None  # the attached file with a sigmoid for each class
    score_transformation: str | None = None  # "identity", "log" or "inverse logistic"
    default_score: float | None = None  # where no sigmoid applies


NO_CARD = TensorCard()


@plain_data(slots=True)
class Scaling:
    """A model gets (x - mean) / std. Each has one number, or one for each channel."""

    mean: tuple[float, ...]
    std: tuple[float, ...]

    @property
    def range(self) -> tuple[float, float]:
        """The least and the greatest value that pixels from 0 to 255 become."""
        channels = max(len(self.mean), len(self.std))
        pairs = list(zip(self.mean * channels, self.std * channels, strict=False))
        ends = [(pixel - mean) / std for mean, std in pairs for pixel in (0, 255) if std]
        return min(ends, default=0.0), max(ends, default=0.0)


@plain_data(slots=True)
class ImageHints:
    """How an input takes images, as `format/image_hints` infers it. It is never written."""

    scaling: Scaling
    source: str  # the evidence, as the end of a sentence
    resize: str | None = None  # as `Inputs` takes it
    antialias: bool = True


@plain_data(eq=False, slots=True)
class TensorRecord:
    """A tensor as it is declared. It is a constant if it has `data`."""

    name: str
    type: TensorType
    shape: Shape
    data: memoryview | None = None  # a view of the file; tensors that share a buffer share it
    quantization: Quantization | None = None
    block_quantization: BlockQuantization | None = None
    sparsity: Sparsity | None = None
    shape_signature: Shape | None = None  # -1 marks a dimension that may be resized
    is_variable: bool = False
    has_rank: bool = False  # tells a scalar from a tensor of unknown rank, in newer files
    is_appended: bool = False  # its data lies after the flatbuffer, as it must in files over 2 GB
    real_range: RealRange | None = None
    variant_elements: tuple[VariantElement, ...] = ()
    unread_feature: str | None = None  # something from a newer schema, without which it is misread
    damage: str | None = None  # why it could not be read whole; only `salvage_model` leaves this
    card: TensorCard = NO_CARD
    image_hints: ImageHints | None = None

    @property
    def is_quantized(self) -> bool:
        """Whether it stores integers that stand for real numbers. A float may have scales too."""
        return self.quantization is not None and self.type.dtype.kind in "iu"

    def is_stored_like(self, other: "TensorRecord") -> bool:
        """Whether equal stored values stand for equal real ones in the two."""

        def form(record: TensorRecord) -> tuple[object, ...]:
            if not (record.quantization and record.is_quantized):
                return (record.type,)
            q = record.quantization
            return record.type, q.scales.tobytes(), q.zero_points.tolist()

        return form(self) == form(other)


@plain_data(slots=True)
class OperatorRecord:
    """One use of an operator. It names tensors by their indices in its subgraph."""

    op: str  # "CONV_2D", or a custom operator's own name
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    options: Options = field(default_factory=Options)
    version: int = 1
    is_custom: bool = False
    custom_options: bytes = b""
    intermediates: tuple[int, ...] = ()
    custom_options_format: int = 0  # a flexbuffer, which is the only format so far
    has_appended_options: bool = False  # `custom_options` lie after the flatbuffer
    mutating_variable_inputs: tuple[bool, ...] = ()  # empty, or one for each input
    debug_metadata_index: int = NO_DEBUG_METADATA
    unread_feature: str | None = None
    damage: str | None = None


@plain_data(slots=True)
class SubgraphRecord:
    """Operators in running order, and the tensors that they share."""

    tensors: tuple[TensorRecord, ...]
    operators: tuple[OperatorRecord, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    name: str = ""
    debug_metadata_index: int = NO_DEBUG_METADATA


@plain_data(slots=True)
class Signature:
    """A named entry point: a subgraph, with names for its input and output tensors."""

    key: str
    subgraph: int
    inputs: Mapping[str, int]
    outputs: Mapping[str, int]


@plain_data(slots=True)
class Model:
    """A whole file. Subgraph 0 is the one that runs when no signature is named."""

    subgraphs: tuple[SubgraphRecord, ...]
    signatures: tuple[Signature, ...] = ()
    metadata: Mapping[str, bytes] = field(default_factory=dict)
    description: str = ""
    card: ModelCard | None = None
    card_damage: str | None = None  # why TFLITE_METADATA gave no cards
    unnamed_metadata: tuple[bytes, ...] = ()  # the schema's deprecated `metadata_buffer`
    # Bytes that end in the zip of attached files, if there is one. See `format/attachments`.
    attached_zip: bytes = field(default=b"", repr=False)
    losses: tuple[str, ...] = ()  # what the file holds and these records do not
    # The file that it was read from, by which the JIT's cache knows it. `replace` leaves it empty.
    content: bytes = field(default=b"", init=False, repr=False, compare=False)

    def as_read_from(self, content: bytes) -> "Model":
        """The same model, noting that it computes just what this file does."""
        object.__setattr__(model := replace(self), "content", content)
        return model

    def subgraph(self, index: int) -> SubgraphRecord:
        """The subgraph that the file refers to by this index."""
        count = len(self.subgraphs)
        if not 0 <= index < count:
            raise ModelError(f"there is no subgraph {index}: the model has {count}")
        return self.subgraphs[index]

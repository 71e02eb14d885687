"""Pairs tensors by where they stand in their graphs.

Two nodes correspond if they do the same kind of work, give the same number of values, and descend
from the same paired tensors. Nodes that only one side has between them are skipped.
"""

from collections import defaultdict, deque
from collections.abc import Container, Iterator
from itertools import islice

from pytflite.commands.compare.pairing.first_sample import FirstSample
from pytflite.commands.compare.pairing.lookalikes import Lookalikes
from pytflite.commands.compare.pairing.names import Partners
from pytflite.commands.compare.sides.side import Side, SideTensor

# Operators of TFLite and of ONNX that a converter may turn into one another. ONNX's Reshape,
# Transpose and the like are left out: in another layout, their values come in another order.
_KINDS = {
    op: kinds[0]
    for kinds in (
        ("CONV_2D", "DEPTHWISE_CONV_2D", "CONV_3D", "Conv"),
        ("TRANSPOSE_CONV", "ConvTranspose"),
        ("FULLY_CONNECTED", "BATCH_MATMUL", "Gemm", "MatMul"),
        ("AVERAGE_POOL_2D", "MEAN", "AveragePool", "GlobalAveragePool", "ReduceMean"),
        ("MAX_POOL_2D", "MaxPool"),
        ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR", "Resize"),
        ("CONCATENATION", "Concat"),
        ("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "Relu", "Clip"),
        ("LEAKY_RELU", "LeakyRelu"),
        ("PRELU", "PRelu"),
        ("HARD_SWISH", "HardSwish"),
        ("LOGISTIC", "Sigmoid"),
        ("TANH", "Tanh"),
        ("GELU", "Gelu"),
        ("SOFTMAX", "Softmax"),
        ("ADD", "Add"),
        ("SUB", "Sub"),
        ("MUL", "Mul"),
        ("DIV", "Div"),
    )
    for op in kinds
}
_FUSED_INTO_A_LAYER = ("BatchNormalization", "ADD", "MUL", "RELU")
_FARTHEST = 12  # unpaired nodes between two paired ones
_MOST_SKIPPED = 256  # nodes that are searched beyond the readers of a tensor
_MOST_TWINS = 8


def pair_by_structure(sample: FirstSample, partners: Partners) -> Partners:
    """The further pairs that can be inferred from those in `partners`."""
    known, taken = dict(partners), set(partners.values())
    descendants = _Descendants(sample, taken)
    for tensor in sample.seen(sample.subject):
        if tensor in known or not tensor.reads:
            continue
        if tensor.is_conversion and tensor.reads[0] in known:
            source = known[tensor.reads[0]]
            alike = (
                (other, tensor)
                for other in sample.reference.readers[source]
                if (other.op, other.record.type) == (tensor.op, tensor.record.type)
                and other not in taken
            )
            twins = list(islice(alike, _MOST_TWINS))
            known[tensor] = sample.likeliest(twins)[0] if twins else source
            taken.add(known[tensor])
            continue
        sources = {known[source] for source in _paired_ancestors(tensor, known)}
        options = [
            pair
            for other in descendants.like(tensor, sources)
            if _converted_from(_paired_ancestors(other, taken)) == _converted_from(sources)
            for pair in _fusions(sample, other, tensor)
            if pair[0] not in taken and pair[1] not in known
        ]
        if options:
            theirs, ours = sample.likeliest(options)
            known[ours] = theirs
            taken.add(theirs)
    return {tensor: other for tensor, other in known.items() if tensor not in partners}


class _Descendants:
    """The reference's unpaired tensors below each paired one.

    Each is searched for once, so that a tensor with many readers costs no more for each of them.
    """

    def __init__(self, sample: FirstSample, taken: set[SideTensor]) -> None:
        self._sample, self._taken = sample, taken
        self._below: dict[SideTensor, dict[tuple[str, int, int], Lookalikes]] = {}

    def like(self, ours: SideTensor, sources: set[SideTensor]) -> list[SideTensor]:
        """Those that might be our tensor: of its kind and size, and the nearest first."""
        found: list[SideTensor] = []
        for source in sorted(sources, key=lambda source: source.index):
            if source not in self._below:
                self._below[source] = self._search(source)
            if group := self._below[source].get(self._form(ours)):
                found += group.nearest(ours, self._taken)
        return list(dict.fromkeys(found))

    def _search(self, source: SideTensor) -> dict[tuple[str, int, int], Lookalikes]:
        groups = defaultdict(list)
        for tensor in _unpaired_descendants(self._sample.reference, source, self._taken):
            if tensor in self._sample.values:
                groups[self._form(tensor)].append(tensor)
        return {form: Lookalikes(self._sample, group) for form, group in groups.items()}

    def _form(self, tensor: SideTensor) -> tuple[str, int, int]:
        return _kind(tensor), tensor.position, self._sample.values[tensor].size


def _kind(tensor: SideTensor) -> str:
    return _KINDS.get(tensor.op, tensor.op)


def _paired_ancestors(tensor: SideTensor, paired: Container[SideTensor]) -> set[SideTensor]:
    """The nearest along each path."""
    seen, pending = set(), list(tensor.reads)
    while pending:
        if (source := pending.pop()) not in seen:
            seen.add(source)
            pending += () if source in paired else source.reads
    return {source for source in seen if source in paired}


def _converted_from(tensors: set[SideTensor]) -> set[SideTensor]:
    def origin(tensor: SideTensor) -> SideTensor:
        return origin(tensor.reads[0]) if tensor.is_conversion and tensor.reads else tensor

    return set(map(origin, tensors))


def _unpaired_descendants(
    side: Side, start: SideTensor, paired: set[SideTensor]
) -> Iterator[SideTensor]:
    """The nearest first."""
    seen, pending, spare = {start}, deque([(start, 0)]), _MOST_SKIPPED
    while pending:
        source, distance = pending.popleft()
        readers = side.readers[source] if distance < _FARTHEST else []
        if source is start or (source.is_conversion and distance == 1):
            spare += _FARTHEST * len(readers)
        readers = readers[:spare]
        spare -= len(readers)
        for reader in readers:
            if reader not in seen and (reader not in paired or reader.is_conversion):
                seen.add(reader)
                pending.append((reader, distance + 1))
                yield reader


def _fusions(
    sample: FirstSample, theirs: SideTensor, ours: SideTensor
) -> list[tuple[SideTensor, SideTensor]]:
    """Either side may have fused into one node what the other does in several."""
    their_run = _followers(sample.reference, theirs, sample.subject.readers[ours])
    our_run = _followers(sample.subject, ours, sample.reference.readers[theirs])
    options = [(end, ours) for end in reversed(their_run)]
    options += [(theirs, end) for end in reversed(our_run)]
    return [pair for pair in (*options, (theirs, ours)) if sample.have_one_size(*pair)]


def _followers(side: Side, tensor: SideTensor, other_readers: list[SideTensor]) -> list[SideTensor]:
    """The chain of nodes after this one that the other side may have fused into its layer."""
    unfused = {_kind(reader) for reader in other_readers if len(reader.reads) == 1}
    run: list[SideTensor] = []
    while len(side.readers[tensor]) == 1 and _kind(tensor) != "RELU":
        (tensor,) = side.readers[tensor]
        if (
            len(tensor.reads) != 1
            or _kind(tensor) not in _FUSED_INTO_A_LAYER
            or _kind(tensor) in unfused
        ):
            break
        run.append(tensor)
    return run

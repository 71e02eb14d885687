"""Pairs tensors by where they stand in their graphs.

Two nodes correspond if they do the same kind of work, give the same number of values, and descend
from the same paired tensors. Nodes that only one side has between them are skipped.
"""

from collections import deque
from collections.abc import Container, Iterator

from pytflite.commands.compare.first_sample import Glimpse
from pytflite.commands.compare.names import Partners
from pytflite.commands.compare.side import Side, Slot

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


def pair_by_structure(glimpse: Glimpse, partners: Partners) -> Partners:
    """The further pairs that can be inferred from those in `partners`."""
    known, taken = dict(partners), set(partners.values())
    for slot in glimpse.seen(glimpse.subject):
        if slot in known or not slot.reads:
            continue
        if slot.is_conversion and slot.reads[0] in known:
            source = known[slot.reads[0]]
            twins = [
                (other, slot)
                for other in glimpse.reference.readers[source]
                if (other.op, other.record.type) == (slot.op, slot.record.type)
                and other not in taken
            ]
            known[slot] = glimpse.likeliest(twins)[0] if twins else source
            taken.add(known[slot])
            continue
        sources = {known[source] for source in _paired_ancestors(slot, known)}
        options = [
            pair
            for other in _unpaired_descendants(glimpse.reference, sources, taken)
            if (_kind(other), other.position) == (_kind(slot), slot.position)
            and glimpse.have_one_size(other, slot)
            and _converted_from(_paired_ancestors(other, taken)) == _converted_from(sources)
            for pair in _fusions(glimpse, other, slot)
            if pair[0] not in taken and pair[1] not in known
        ]
        if options:
            theirs, ours = glimpse.likeliest(options)
            known[ours] = theirs
            taken.add(theirs)
    return {slot: other for slot, other in known.items() if slot not in partners}


def _kind(slot: Slot) -> str:
    return _KINDS.get(slot.op, slot.op)


def _paired_ancestors(slot: Slot, paired: Container[Slot]) -> set[Slot]:
    """The nearest along each path."""
    seen, pending = set(), list(slot.reads)
    while pending:
        if (source := pending.pop()) not in seen:
            seen.add(source)
            pending += () if source in paired else source.reads
    return {source for source in seen if source in paired}


def _converted_from(slots: set[Slot]) -> set[Slot]:
    def origin(slot: Slot) -> Slot:
        return origin(slot.reads[0]) if slot.is_conversion and slot.reads else slot

    return set(map(origin, slots))


def _unpaired_descendants(side: Side, sources: set[Slot], paired: set[Slot]) -> Iterator[Slot]:
    """The nearest first."""
    seen, pending = set(sources), deque((s, 0) for s in sorted(sources, key=lambda s: s.index))
    while pending:
        source, distance = pending.popleft()
        for reader in side.readers[source] if distance < _FARTHEST else ():
            if reader not in seen and (reader not in paired or reader.is_conversion):
                seen.add(reader)
                pending.append((reader, distance + 1))
                yield reader


def _fusions(glimpse: Glimpse, theirs: Slot, ours: Slot) -> list[tuple[Slot, Slot]]:
    """Either side may have fused into one node what the other does in several."""
    their_run = _followers(glimpse.reference, theirs, glimpse.subject.readers[ours])
    our_run = _followers(glimpse.subject, ours, glimpse.reference.readers[theirs])
    options = [(end, ours) for end in reversed(their_run)]
    options += [(theirs, end) for end in reversed(our_run)]
    return [pair for pair in (*options, (theirs, ours)) if glimpse.have_one_size(*pair)]


def _followers(side: Side, slot: Slot, other_readers: list[Slot]) -> list[Slot]:
    """The chain of nodes after this one that the other side may have fused into its layer."""
    unfused = {_kind(reader) for reader in other_readers if len(reader.reads) == 1}
    run: list[Slot] = []
    while len(side.readers[slot]) == 1 and _kind(slot) != "RELU":
        (slot,) = side.readers[slot]
        if len(slot.reads) != 1 or _kind(slot) not in _FUSED_INTO_A_LAYER or _kind(slot) in unfused:
            break
        run.append(slot)
    return run

"""Shows that a smaller file computes what the original does. None of this trusts the edits."""

import logging
from collections.abc import Iterator, Sequence

from pytflite.arrays import Array
from pytflite.errors import Error, ModelError
from pytflite.format.records import ABSENT, Model, OperatorRecord, TensorRecord
from pytflite.format.topology import CALLEE_OPTIONS, callees
from pytflite.inputs.load import load_sample
from pytflite.inputs.ports import ports_of
from pytflite.inputs.request import Inputs
from pytflite.inputs.samples import list_samples
from pytflite.micro.overlaps import harmful_overlaps
from pytflite.micro.plan import plan_head
from pytflite.runtime.entry import Entry
from pytflite.runtime.graph import Graph
from pytflite.runtime.options import RunOptions

log = logging.getLogger(__name__)

_INVOKES = 3


def require_same_program(original: Model, smaller: Model) -> None:
    """The same operators and options on the same tensors, which holds for every input."""
    if list(_program(original)) != list(_program(smaller)):
        raise _refusal("its operators or tensors would differ")


def require_sound_plan(model: Model) -> None:
    """Only fixed offsets can clash: the device finds a free place for everything else."""
    for first, second in harmful_overlaps(model, plan_head(model)):
        raise _refusal(f"its plan would put tensor {second.tensor} over tensor {first.tensor}")


def require_same_answers(original: Model, smaller: Model, options: RunOptions) -> int:
    """Invoke both on random inputs, carrying state. Gives 0 if the original cannot run on those."""
    try:
        entry = _open(original, options)
        ports = ports_of(entry.inputs)
        samples = list_samples(Inputs(random=True), ports, _INVOKES)
        loaded = [load_sample(sample, ports) for sample in samples]
        feeds = [[arrays[tensor].values for tensor in entry.subgraph.inputs] for arrays in loaded]
        expected = list(_answers(entry, feeds))
    except ModelError:  # a damaged model has no answers to keep
        raise
    except Error as error:
        log.info("the two files were compared, but not run: %s", error)
        return 0
    if list(_answers(_open(smaller, options), feeds)) != expected:
        raise _refusal("its outputs would differ")
    return len(feeds)


def _refusal(reason: str) -> ModelError:
    return ModelError(f"the model cannot be shrunk, because {reason}")


def _open(model: Model, options: RunOptions) -> Entry:
    graph = Graph(model, options)
    graph.require_runnable()
    return Entry(graph)


def _answers(entry: Entry, feeds: Sequence[Sequence[Array]]) -> Iterator[object]:
    for feed in feeds:
        entry.feed_tensors(dict(zip(entry.subgraph.inputs, feed, strict=True)))
        yield entry.subgraph.invoke()
        for tensor in entry.subgraph.outputs:
            values = tensor.data
            yield values.shape, values.tolist() if values.dtype.hasobject else values.tobytes()


def _program(model: Model) -> Iterator[object]:
    """All that the device reads, with subgraphs and tensors numbered as they are first met."""
    order = [0]
    for position in order:
        subgraph, numbers = model.subgraph(position), {ABSENT: 0}
        uses = [subgraph.inputs, subgraph.outputs]
        for operator in subgraph.operators:
            called = callees(operator.options)
            order += [callee for callee in dict.fromkeys(called) if callee not in order]
            uses += operator.inputs, operator.outputs, operator.intermediates
            yield _operation(operator), [order.index(callee) for callee in called]
        yield [[numbers.setdefault(index, len(numbers)) for index in use] for use in uses]
        yield from (_contents(subgraph.tensors[index]) for index in numbers if index != ABSENT)


def _operation(operator: OperatorRecord) -> object:
    table = operator.options.table
    options = {k: v for k, v in operator.options.items() if k not in CALLEE_OPTIONS.get(table, ())}
    # As text, a NaN equals itself.
    return operator.op, operator.version, operator.custom_options, table, repr(options)


def _contents(tensor: TensorRecord) -> object:
    q = tensor.quantization
    scaling = q and (q.scales.tobytes(), q.zero_points.tobytes(), q.axis)
    return tensor.type, tensor.shape, tensor.is_variable, tensor.data, scaling

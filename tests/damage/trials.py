"""What a damaged file is put through. Each trial must return, or raise a pytflite.Error."""

import math
import warnings
from functools import cache, partial

import numpy as np

import pytflite
from pytflite.format.writer import write_model
from tests.damage.mutations import change_values, damage_records, number, values_of
from tests.kernels.cases import collect
from tests.support.build import Net

# Small, so that a model that keeps within them is also quick.
LIMITS = pytflite.Limits(memory=8 * 2**20, iterations=200)


@cache
def cases_by_operator():
    """Drawn by operator, so that one with few cases is tried as often as the others."""
    found = {}
    for case in collect("CASES").values():
        net = Net()
        model = case.build(net)
        for op in {operator.op for graph in model.subgraphs for operator in graph.operators}:
            found.setdefault(op, []).append((model, net.feeds(1)[0]))
    return dict(sorted(found.items()))


def damaged_case(rng, op):
    """A damaged file that had this operator, and the inputs that suited it before."""
    model, feed = rng.choice(cases_by_operator()[op])
    given = dict(zip(model.subgraphs[0].inputs, feed, strict=True))
    # An input that was a constant keeps its values, or nearly.
    for index, tensor in enumerate(model.subgraphs[0].tensors):
        if tensor.data and tensor.data.nbytes < 100:
            with np.errstate(all="ignore"):
                given[index] = values_of(rng.choice([tensor, change_values(rng, tensor)]))
    return write_model(damage_records(rng, model)), given


def case_with_stray_values(rng, op):
    """A sound file, and inputs with some extreme values: indices out of range, NaN and so on."""
    model, feed = rng.choice(cases_by_operator()[op])
    given = {index: x.copy() for index, x in zip(model.subgraphs[0].inputs, feed, strict=True)}
    for x in given.values():
        for _ in range(rng.randrange(3) if x.size and x.dtype.kind in "iuf" else 0):
            at = rng.randrange(x.size)
            with np.errstate(all="ignore"):
                x.flat[at] = number(rng, x.flat[at].item(), x.dtype)
    return write_model(model), given


def fill(tensor, given, seed):
    if given is not None and given.size and given.dtype == tensor.dtype:
        tensor.data[...] = np.resize(given, math.prod(tensor.shape)).reshape(tensor.shape)
    elif tensor.dtype.kind in "iufbc":
        tensor.data[...] = np.random.default_rng(seed).integers(0, 3, tensor.shape)


def invoke(content, given, **settings):
    interpreter = pytflite.Interpreter(model_content=content, **settings)
    interpreter.get_tensor_details()
    interpreter.allocate_tensors()
    for seed in range(2):
        for tensor in interpreter._main.inputs:
            fill(tensor, given.get(tensor.index), seed)
        interpreter.invoke()
        for details in interpreter.get_output_details():
            interpreter.get_tensor(details["index"])
    interpreter.reset_all_variables()


def trials(content, given):
    """By name."""
    return {
        **{
            f"{backend} {numerics}": partial(
                invoke, content, given, backend=backend, numerics=numerics
            )
            for backend in ("numpy", "jit")
            for numerics in ("litert", "micro")
        },
        "info": partial(pytflite.info, content),
        "check": partial(pytflite.check, content),
        "check micro": partial(pytflite.check, content, target="micro"),
        "memory": partial(pytflite.memory, content),
        "memory micro": partial(pytflite.memory, content, target="micro"),
    }


def is_accepted(trial):
    """False after a proper refusal. A warning, or any other failure, is raised."""
    try:
        with LIMITS, warnings.catch_warnings(action="error"):
            warnings.filterwarnings("ignore", "BATCH_MATMUL has a scale")  # said on purpose
            trial()
    except pytflite.Error as error:
        if isinstance(error, pytflite.LimitError) and error.__cause__:
            raise AssertionError("memory ran out before a limit refused the model") from error
        return False
    return True

"""Runs small models on the wheels, and says whether each gave the true answer."""

import importlib
import warnings
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

import pytflite
from pytflite.format.enums import TensorType as T
from pytflite.format.packing import pack, unpack
from pytflite.format.reader import salvage_model
from pytflite.format.records import Model
from pytflite.format.writer import write_model
from pytflite.runtime.registry import REGISTRY
from tests.commands.check.deviant import DEVIANT
from tests.commands.check.planted import requantized
from tests.kernels.cases import collect
from tests.micro.probes import TYPES, probes_by_op
from tests.support.build import Net
from tests.support.cases import FLOAT_TOLERANCE
from tests.support.forks import in_forks
from tests.support.wheels import RESOLVERS, drive, run_litert, run_micro

_MOST_INVOKES = 6
_MODULES = {
    "micro": ("ai_edge_litert.schema_py_generated", "tflite_micro.python.tflite_micro.runtime")
}


@dataclass
class Trial:
    name: str
    model: Model  # with its shapes stored, as a converter writes it
    content: bytes
    feeds: list
    truth: list | None  # None if pytflite refuses
    is_loaded: bool  # so that a refusal comes from the values that are fed

    @property
    def has_nan(self):
        return any(np.isnan(values).any() for values in self._floats())

    @property
    def has_infinity(self):
        return any(np.isinf(values).any() for values in self._floats())

    def _floats(self):
        invokes = *self.feeds, *(self.truth or ())
        return (values for invoke in invokes for values in invoke if values.dtype.kind in "fc")


def trial(name, model, feeds):
    """The truth is pytflite's default, which the kernels' tests hold against wheels and maths."""
    main, *callees = model.subgraphs
    if any(main.tensors[i].type is T.BFLOAT16 for i in (*main.inputs, *main.outputs)):
        return None  # the wheels' Python API cannot pass it
    content, truth, shapes = write_model(model), None, None
    try:
        interpreter = pytflite.Interpreter(model_content=content, backend="numpy")
        interpreter.allocate_tensors()
        shapes = [tensor.shape for tensor in interpreter._main.tensors]
        truth = drive(interpreter, feeds)
    except pytflite.LimitError:
        return None  # the limits are pytflite's own, and such a model keeps a wheel busy for long
    except pytflite.Error:
        pass
    if shapes:
        tensors = tuple(map(_with_shape, main.tensors, shapes))
        model = replace(model, subgraphs=(replace(main, tensors=tensors), *callees))
        content = write_model(model)
    return Trial(name, salvage_model(content), content, feeds, truth, shapes is not None)


def _with_shape(record, shape):
    """LiteRT needs the stored size of a workspace, which pytflite leaves empty."""
    return record if record.shape and shape == (0,) else replace(record, shape=shape)


def _in_other_types():
    """A plain use of each operator, with its data in every type and with its indices in int64."""
    for op, probes in probes_by_op().items():
        for probe in [p for p in probes if p.type in (T.FLOAT32, T.INT8)][:1]:
            covered = {p.type for p in probes}
            takes = REGISTRY[op].kernel.types or TYPES
            for type_ in (t for t in TYPES if t in takes and t not in covered):
                twin = probe.retyped(type_)
                yield f"{op}-as-{type_}", twin.model, [twin.feed]
            wide = tuple(map(_in_int64, probe.graph.tensors))
            if wide != probe.graph.tensors:
                graph = replace(probe.graph, tensors=wide)
                yield f"{op}-int64-indices", replace(probe.model, subgraphs=(graph,)), [probe.feed]


def _in_int64(record):
    if record.type is not T.INT32 or not record.data or record.quantization:
        return record
    values = unpack(record, record.data).astype(np.int64)
    return replace(record, type=T.INT64, data=pack(values, T.INT64))


def _with_a_nudged_output():
    """Each operator that does not rescale, with an output scale that is nearly its input's."""
    for op, probes in probes_by_op().items():
        for type_ in (T.INT8, T.UINT8, T.INT16) if REGISTRY[op].kernel.same_scale_inputs else ():
            for probe in [p for p in probes if p.type is type_][:1]:
                index = probe.operator.outputs[0]
                if probe.graph.tensors[index].is_quantized:
                    times = 1 + 2.0 ** (-8 * type_.dtype.itemsize)
                    yield (
                        f"{op}-nudged-{type_}",
                        requantized(probe.model, index, times),
                        [probe.feed],
                    )


def _models():
    deviant = {f"deviant.{position}-{case.name}": case for position, case in enumerate(DEVIANT)}
    for name, case in (collect("CASES") | deviant).items():
        model, feeds = case.built
        # Only state, a choice of branch and weights that change need more than one invoke.
        yield (
            name,
            model,
            feeds[: 1 if case.invokes == 2 and name not in deviant else _MOST_INVOKES],
        )
    for name, refusal in collect("REFUSALS").items():
        net = Net()
        yield f"refused.{name}", refusal.build(net), net.feeds(1)
    yield from _in_other_types()
    yield from _with_a_nudged_output()


@cache
def trials():
    with warnings.catch_warnings(action="ignore"):
        return list(filter(None, (trial(*each) for each in _models())))


def are_right(wheel, some_trials, slack):
    """For each, whether the wheel runs it and gives the truth, to a share of an output's range."""
    for module in _MODULES.get(wheel, ["ai_edge_litert.interpreter"]):
        importlib.import_module(module)
    answerable = [(each,) for each in some_trials if each.truth is not None]
    verdicts = iter(in_forks(partial(_is_right, wheel, slack), answerable))
    return [each.truth is not None and next(verdicts) for each in some_trials]


def _is_right(wheel, slack, trial):
    try:
        if wheel == "micro":
            size = (1 << 17) + 16 * sum(a.nbytes for a in (*trial.feeds[0], *trial.truth[0]))
            # It pads with memory that it never set, and only a large arena starts zeroed.
            size = 1 << 25 if "SPACE_TO_BATCH_ND" in trial.name else size
            results = run_micro(trial.content, trial.feeds, size)
        else:
            results = run_litert(trial.content, trial.feeds, RESOLVERS[wheel])
    except (RuntimeError, ValueError):
        return False
    main = trial.model.subgraphs[0]
    return all(
        _agree(got, true, main.tensors[index].is_quantized, slack)
        for outputs, truths in zip(results, trial.truth, strict=True)
        for got, true, index in zip(outputs, truths, main.outputs, strict=True)
    )


@np.errstate(all="ignore")
def _agree(got, true, is_quantized, slack):
    if (got.shape, got.dtype) != (true.shape, true.dtype):
        return False
    if true.dtype.kind in "fc":
        share = max(slack, FLOAT_TOLERANCE[true.real.dtype.itemsize])
        room = share * float(np.abs(true[np.isfinite(true)]).max(initial=0))
        return np.allclose(got, true, rtol=0, atol=room, equal_nan=True)
    if is_quantized and true.dtype.itemsize <= 2:
        return np.allclose(got, true, rtol=0, atol=slack * 256**true.dtype.itemsize)
    return np.array_equal(got, true)

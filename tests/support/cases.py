"""A case is a small model, inputs for it, and the wheels that say what its outputs must be."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pytest

import pytflite
from pytflite.format.writer import write_model
from tests.support.build import Net, Spec
from tests.support.compiled import assert_compiled_as_stated
from tests.support.wheels import drive, has_wheel, run_wheel

BOTH, LITERT, MICRO = ("litert", "micro"), ("litert",), ("micro",)
POISON = 0xA5
# Of an output's largest magnitude. Sums are taken in another order than in the wheels.
FLOAT_TOLERANCE = {2: 2e-3, 4: 2e-5, 8: 1e-12}


@dataclass
class Case:
    name: str
    build: object  # takes a Net, and returns a Model
    wheels: tuple = BOTH  # each must run the case: a refusal fails it
    expected: object = None  # where no wheel is right: takes one invoke's inputs, gives outputs
    invokes: int = 2

    @cached_property
    def built(self):
        net = Net()
        return self.build(net), net.feeds(self.invokes)

    @cached_property
    def answers(self):
        return list(expectations(self))


def one_node(op, inputs, outputs, **options):
    def build(net):
        indices = net.op(op, inputs, outputs, **options)
        return net.model(*(indices if isinstance(outputs, list) else [indices]))

    return build


def case(op, inputs, outputs, /, *, wheels=BOTH, expected=None, invokes=2, note="", **options):
    """A model of one node. Other keywords are the operator's options."""
    first = [f"{s.type}{list(s.shape)}" for s in inputs if isinstance(s, Spec)][:2]
    name = "-".join(filter(None, [op, *first, note])).replace(" ", "")
    return Case(name, one_node(op, inputs, outputs, **options), wheels, expected, invokes)


@dataclass
class Refusal:
    """A model that must raise a pytflite.Error whose message matches a pattern."""

    name: str
    build: object
    match: str


def refusal(op, inputs, outputs, /, *, match, **options):
    return Refusal(f"{op}-{match}", one_node(op, inputs, outputs, **options), match)


class Poisoned(pytflite.Interpreter):
    """Fills the arena's head with garbage before each invoke, inputs aside."""

    def invoke(self):
        inputs = [(tensor, tensor.data.copy()) for tensor in self._main.inputs]
        self._main.arena.memory[: self._main.arena.head_size] = POISON
        for tensor, data in inputs:
            tensor.data[...] = data
        super().invoke()


def run_ours(content, feeds, **settings):
    return drive(Poisoned(model_content=content, **settings), feeds)


def run_compiled(content, feeds, **settings):
    """On the JIT, which must compile just the nodes that `compiled.py` says it does."""
    interpreter = Poisoned(model_content=content, backend="jit", **settings)
    results = drive(interpreter, feeds[:1])
    assert_compiled_as_stated(interpreter._graph)  # now, as a resize puts it back on NumPy
    return results + drive(interpreter, feeds[1:])


def compiled_program(content, feed):
    """The main subgraph's, after one invoke on the JIT."""
    interpreter = pytflite.Interpreter(model_content=content, backend="jit")
    drive(interpreter, [feed])
    return interpreter._graph.backend.programs[0]


def with_inferred_shapes(model, numerics):
    """TFLite Micro trusts stored shapes, so it is given ours. LiteRT checks those."""
    interpreter = pytflite.Interpreter(
        model_content=write_model(model), numerics=numerics, backend="numpy"
    )
    interpreter.allocate_tensors()
    main, *callees = model.subgraphs
    tensors = tuple(
        replace(record, shape=tuple(details["shape"].tolist()))
        for record, details in zip(main.tensors, interpreter.get_tensor_details(), strict=True)
    )
    return replace(model, subgraphs=(replace(main, tensors=tensors), *callees))


def assert_same(got, want):
    """Integers must be identical, and floats within FLOAT_TOLERANCE."""
    for ours, theirs in zip(got, want, strict=True):
        for a, b in zip(ours, theirs, strict=True):
            assert (a.shape, a.dtype) == (b.shape, b.dtype)
            if b.dtype.kind in "fc":
                tolerance = FLOAT_TOLERANCE[b.real.dtype.itemsize]
                largest = float(np.abs(b[np.isfinite(b)]).max(initial=0))
                np.testing.assert_allclose(a, b, rtol=0, atol=tolerance * largest)
            else:
                np.testing.assert_array_equal(a, b)


def expectations(case):
    """For each of the case's oracles, the numerics to run with and the outputs of each invoke."""
    model, feeds = case.built
    assert case.wheels or case.expected, "a case needs an oracle"
    if not case.wheels:
        yield "litert", [case.expected(*feed) for feed in feeds]
    for wheel in case.wheels:
        numerics = "micro" if wheel == "micro" else "litert"
        shaped = with_inferred_shapes(model, numerics) if wheel == "micro" else model
        yield numerics, run_wheel(wheel, write_model(shaped), feeds)


def check(case, backends=("numpy", "jit"), **settings):
    """Hold each back end against each of the case's oracles."""
    content, feeds = write_model(case.built[0]), case.built[1]
    runners = {"numpy": partial(run_ours, backend="numpy"), "jit": run_compiled}

    def results(numerics):
        return [runners[b](content, feeds, numerics=numerics, **settings) for b in backends]

    if not all(map(has_wheel, case.wheels)):  # the back ends must agree even so
        ours = results("micro" if case.wheels == MICRO else "litert")
        assert_same(ours[-1], ours[0])
    for numerics, want in case.answers:
        for got in results(numerics):
            assert_same(got, want)


def check_refusal(refusal, backend):
    net = Net()
    content = write_model(refusal.build(net))
    with pytest.raises(pytflite.Error, match=refusal.match):
        run_ours(content, net.feeds(1), backend=backend)

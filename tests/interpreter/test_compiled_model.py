"""The same programs, run on pytflite's CompiledModel and on the LiteRT wheel's."""

import inspect
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import pytflite
from pytflite import compiled_model
from pytflite.format.records import Signature
from pytflite.format.writer import write_model
from tests.interpreter.examples import DENSE, PARTS, SPLIT, TWO_SIGNATURES, UNKNOWN_OP, X, Y
from tests.interpreter.test_litert_api import assert_identical
from tests.support.build import Net, out, rand
from tests.support.wheels import in_child, needs_wheel

DIGITS = str(Path(__file__).parents[2] / "models" / "digits_int8.tflite")


def load(api, content=DENSE):
    return api.CompiledModel.from_buffer(content)


def infer(model, *values, signature=0):
    inputs, outputs = model.create_input_buffers(signature), model.create_output_buffers(signature)
    for buffer, value in zip(inputs, values, strict=True):
        buffer.write(value)
    model.run_by_index(signature, inputs, outputs)
    details = [buffer.get_tensor_details() for buffer in outputs]
    return [
        b.read(int(np.prod(d["shape"])), d["dtype"]) for b, d in zip(outputs, details, strict=True)
    ]


def describe(model):
    return [
        model.get_signature_list(),
        model.get_num_signatures(),
        model.get_signature_index("absent"),
        model.is_fully_accelerated(),
        *(
            (
                model.get_signature_index(key),
                model.get_signature_by_index(number),
                model.get_input_tensor_details(key),
                model.get_output_tensor_details(key),
                model.get_input_buffer_requirements(0, number),
                model.get_output_buffer_requirements(0, number),
                [buffer.get_tensor_details() for buffer in model.create_input_buffers(number)],
            )
            for number, key in enumerate(model.get_signature_list())
        ),
    ]


def unlike_orders():
    """The signature, the subgraph and the alphabet each order the tensors in another way."""
    net = Net()
    x, y = (net.input(rand("float32", (1, 3))) for _ in range(2))
    a, b, c = (net.op(op, [x, y], out("float32", (1, 3))) for op in ("ADD", "SUB", "MUL"))
    signature = Signature("key", 0, {"a": y, "b": x}, {"c": c, "a": a, "b": b})
    return write_model(replace(net.model(b, c, a), signatures=(signature,)))


def digits(api, mode=None):
    options = api.Options.create()
    options.cpu_options.num_threads = 2
    options.cpu_options.kernel_mode = mode and api.CpuKernelMode[mode]
    images = np.random.default_rng(0).integers(-128, 128, (200, 1, 8, 8, 1), np.int8)
    with (
        api.Environment.create() as environment,
        api.CompiledModel.from_file(DIGITS, environment=environment, options=options) as model,
    ):
        return np.array([infer(model, image)[0] for image in images])


def by_name(api, inputs=("x",), outputs=("y",), key="dense"):
    model = load(api, TWO_SIGNATURES)
    x, y = model.create_input_buffer_by_name(key, "x"), model.create_output_buffer_by_name(key, "y")
    x.write(np.float32([[1, 0, -2, 0, 4, 0]])[:, ::2])
    model.run_by_name(key, dict.fromkeys(inputs, x), dict.fromkeys(outputs, y))
    return y.read(2, np.float32)


def resized(api):
    model = load(api)
    model.resize_input_tensor_by_name("dense", "x", [3, 3])
    [x], y = model.create_input_buffers(0), host(api, np.zeros(8, np.float32))
    x.write(np.concatenate([X, -X, X * 2]))
    model.run_by_index(0, [x], [y])
    return x.get_tensor_details(), y.read(8, np.float32)


def host(api, array):
    return api.TensorBuffer.create_from_host_memory(array)


def as_bytes(api):
    buffer = host(api, np.float32([[1, 2], [3, 4]]))
    buffer.write(np.int32([7]))
    return buffer.get_tensor_details(), buffer.read(16, np.uint8)


def destroyed(api, use):
    model = load(api)
    [buffer] = model.create_input_buffers(0)
    buffer.destroy()
    use(model, buffer)


def run_with(api, inputs=None, outputs=None):
    model = load(api)
    inputs = model.create_input_buffers(0) if inputs is None else inputs
    model.run_by_index(0, inputs, model.create_output_buffers(0) if outputs is None else outputs)


RESULTS = {
    "details": lambda api: describe(api.CompiledModel.from_file(DIGITS)),
    "details of a delegated model": lambda api: describe(load(api)),
    "details of two signatures": lambda api: describe(load(api, TWO_SIGNATURES)),
    "details with no signature": lambda api: describe(load(api, SPLIT)),
    "xnnpack's integers": digits,
    "reference kernels": lambda api: digits(api, "REFERENCE"),
    "optimised kernels": lambda api: digits(api, "BUILTIN"),
    "positions": lambda api: infer(load(api, unlike_orders()), X, X * 5),
    "by name": by_name,
    "a name too many": lambda api: by_name(api, inputs=("x", "z")),
    "resized": resized,
    "buffers are bytes": as_bytes,
}

ERRORS = {
    "missing file": lambda api: api.CompiledModel.from_file(DIGITS + ".missing"),
    "garbage": lambda api: load(api, b"garbage" * 9),
    "bytearray": lambda api: load(api, bytearray(DENSE)),
    "unknown operator": lambda api: infer(load(api, UNKNOWN_OP), X),
    "no CPU": lambda api: api.CompiledModel.from_file(DIGITS, api.HardwareAccelerator.NPU),
    "options twice": lambda api: api.CompiledModel.from_file(
        DIGITS, api.HardwareAccelerator.CPU, options=api.Options()
    ),
    "unknown signature": lambda api: by_name(api, key="absent"),
    "signature out of range": lambda api: load(api).create_input_buffers(1),
    "unknown input": lambda api: load(api).create_input_buffer_by_name("dense", "z"),
    "input out of range": lambda api: load(api).get_input_buffer_requirements(1),
    "missing output": lambda api: by_name(api, outputs=()),
    "too few buffers": lambda api: run_with(api, inputs=[]),
    "small input": lambda api: run_with(api, inputs=[host(api, np.zeros(2, np.float32))]),
    "strict resize": lambda api: load(api).resize_input_tensor(0, [1, 4]),
    "resize of an unknown input": lambda api: load(api).resize_input_tensor_by_name(
        "dense", "z", [1]
    ),
    "long write": lambda api: host(api, X.copy()).write(np.zeros(4, np.float32)),
    "long read": lambda api: host(api, X.copy()).read(4, np.float32),
    "write of a list": lambda api: host(api, X.copy()).write([1.0]),
    "write of float64": lambda api: host(api, X.copy()).write(np.zeros(1)),
    "strided host memory": lambda api: host(api, np.zeros(8, np.float32)[::2]),
    "read when destroyed": lambda api: destroyed(api, lambda _, x: x.read(1, np.float32)),
    "run when destroyed": lambda api: destroyed(
        api, lambda model, x: model.run_by_index(0, [x], model.create_output_buffers(0))
    ),
}


def on_litert(name):
    from ai_edge_litert import compiled_model

    if name in RESULTS:
        return RESULTS[name](compiled_model)
    with pytest.raises((ValueError, TypeError, RuntimeError)) as caught:
        ERRORS[name](compiled_model)
    return caught.type


@needs_wheel("litert")
@pytest.mark.parametrize("name", RESULTS)
def test_same_result(name):
    assert_identical(RESULTS[name](compiled_model), in_child(on_litert, name))


@needs_wheel("litert")
@pytest.mark.parametrize("name", ERRORS)
def test_same_error_type(name):
    with pytest.raises(in_child(on_litert, name)) as caught:
        ERRORS[name](compiled_model)
    assert isinstance(caught.value, pytflite.Error)


def methods(api=None):
    """The parameters of each public method that spells them out."""
    if api is None:
        from ai_edge_litert import compiled_model as api
    return {
        name: [(p.name, p.default) for p in inspect.signature(method).parameters.values()]
        for kind in (api.CompiledModel, api.TensorBuffer)
        for name, method in inspect.getmembers(kind, callable)
        if not name.startswith(("_", "from_"))
    }


@needs_wheel("litert")
def test_same_methods():
    assert methods(compiled_model) == in_child(methods)


def test_the_digits_tell_the_kernels_apart():
    assert not np.array_equal(digits(compiled_model), digits(compiled_model, "REFERENCE"))


def test_output_buffers_follow_a_resize(backend):
    model = compiled_model.CompiledModel.from_buffer(DENSE, backend=backend)
    model.resize_input_tensor(0, [2, 3])
    assert infer(model, np.concatenate([X, -X]))[0].tolist() == [*Y[0], *-Y[0]]


def test_host_memory_is_shared_and_may_be_both_input_and_output():
    net = Net()
    negation = net.model(net.op("NEG", [rand("float32", (1, 3))], out("float32")))
    model, memory = load(compiled_model, write_model(negation)), X.copy()
    model.run_by_index(0, [buffer := host(compiled_model, memory)], [buffer])
    assert np.array_equal(memory, -X)


def test_a_misspelt_input_is_refused():
    with pytest.raises(pytflite.UsageError, match="no input 'X'"):
        by_name(compiled_model, inputs=("X",))


def test_an_output_buffer_that_is_too_small_is_refused():
    with pytest.raises(pytflite.UsageError, match="4 bytes cannot hold"):
        run_with(compiled_model, outputs=[host(compiled_model, np.zeros(1, np.float32))])


def test_an_output_whose_size_depends_on_values():
    model = load(compiled_model, SPLIT)
    inputs = [host(compiled_model, values) for values in PARTS.values()]
    head, tail = np.zeros((2, 4), np.int32)
    model.run_by_index(0, inputs, [host(compiled_model, head), host(compiled_model, tail)])
    assert (head.tolist(), tail.tolist()) == ([1, 0, 0, 0], [2, 3, 4, 0])

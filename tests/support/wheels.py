"""Runs the native wheels, in a child process because they crash on some models."""

import importlib.util
import multiprocessing
import platform
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache

import numpy as np
import pytest

RESOLVERS = {
    "litert": "BUILTIN_REF",
    "litert-default": "AUTO",
    "litert-undelegated": "BUILTIN_WITHOUT_DEFAULT_DELEGATES",
}
# The profile that stands for "litert-default" on this machine.
XNNPACK = "xnnpack-arm64" if platform.machine() in ("aarch64", "arm64") else "xnnpack"
PACKAGES = dict.fromkeys(RESOLVERS, "ai_edge_litert") | {
    "micro": "tflite_micro",
    "onnx": "onnxruntime",
}


def has_wheel(wheel):
    return importlib.util.find_spec(PACKAGES[wheel]) is not None


def needs_wheel(wheel):
    return pytest.mark.skipif(not has_wheel(wheel), reason=f"no {wheel} wheel on this platform")


def drive(interpreter, feeds):
    """The outputs of each invoke, from anything that has LiteRT's interface."""
    results = []
    for feed in feeds:
        inputs = list(zip(interpreter.get_input_details(), feed, strict=True))
        for details, value in inputs:
            if tuple(details["shape"]) != value.shape:
                interpreter.resize_tensor_input(details["index"], value.shape)
        interpreter.allocate_tensors()
        for details, value in inputs:
            interpreter.set_tensor(details["index"], value)
        interpreter.invoke()
        outputs = interpreter.get_output_details()
        results.append([np.asarray(interpreter.get_tensor(d["index"])) for d in outputs])
    return results


def _open_litert(content, resolver):
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    class ReadsEmpty(Interpreter):
        """LiteRT gives an empty dynamic tensor a shape and no memory, then refuses to read it."""

        def get_tensor(self, index):
            details = next(d for d in self.get_output_details() if d["index"] == index)
            if 0 in details["shape"]:
                is_string = details["dtype"] is np.bytes_
                return np.empty(details["shape"], object if is_string else details["dtype"])
            return super().get_tensor(index)

    return ReadsEmpty(model_content=content, experimental_op_resolver_type=OpResolverType[resolver])


def run_litert(content, feeds, resolver):
    return drive(_open_litert(content, resolver), feeds)


def run_with_delegate(content, feeds):
    """In this process: the outputs of LiteRT with no options, and whether XNNPACK took any node."""
    interpreter = _open_litert(content, "AUTO")
    results = drive(interpreter, feeds)
    native = interpreter._interpreter  # `_get_ops_details` fails on a model that has bfloat16
    return results, "DELEGATE" in map(native.NodeName, range(native.NumNodes()))


# Micro's SPACE_TO_BATCH_ND pads with whatever its arena held. One this large never comes from freed
# memory, so it starts zeroed, as a firmware's does.
def run_micro(content, feeds, arena_size=1 << 30):
    from ai_edge_litert.schema_py_generated import Model
    from tflite_micro import runtime

    count = Model.GetRootAs(content).Subgraphs(0).OutputsLength()
    interpreter, results = runtime.Interpreter.from_bytes(content, arena_size=arena_size), []
    for feed in feeds:
        for position, value in enumerate(feed):
            interpreter.set_input(value, position)
        interpreter.invoke()
        results.append([np.array(interpreter.get_output(i)) for i in range(count)])
    return results


@cache
def _child():
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def in_child(function, *arguments):
    """Call a module-level function in the child. A crash raises BrokenProcessPool."""
    try:
        return _child().submit(function, *arguments).result()
    except BrokenProcessPool:
        _child.cache_clear()
        raise


def run_wheel(wheel, content, feeds):
    """ "litert" is LiteRT's reference kernels, and "litert-default" what it runs unasked."""
    if not has_wheel(wheel):
        pytest.skip(f"no {wheel} wheel on this platform")
    if wheel == "micro":
        return in_child(run_micro, content, feeds)
    return in_child(run_litert, content, feeds, RESOLVERS[wheel])

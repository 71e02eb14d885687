"""A program that runs a native wheel, so that the wheel's crash does not end its parent.

It reads a job, then one list of inputs after another, and answers each. It imports nothing of
pytflite. The parent imports it for `NATIVE_RUNTIMES`, the one table of the wheels' runtimes.
"""

import os
import pickle
import sys
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

Job = dict[str, Any]
Arrays = dict[int, Any]

_opened: dict[int, Any] = {}  # an interpreter for each of the job's models, kept through a stream


def _litert(job: Job, feed: Arrays) -> Arrays:
    from ai_edge_litert.interpreter import OpResolverType

    kernels = OpResolverType.BUILTIN_REF
    return _run_litert(job, job["content"], feed, job["tensors"], kernels, preserve=True)


def _xnnpack(job: Job, feed: Arrays) -> Arrays:
    """The delegate keeps only outputs, so a copy of the model makes every tensor one.

    That can change how it fuses nodes, so the real outputs come from the file as it is.
    """
    from ai_edge_litert.interpreter import OpResolverType

    kernels = OpResolverType.AUTO
    outputs = _run_litert(job, job["content"], feed, job["outputs"], kernels, preserve=False)
    return _run_litert(job, job["exposed"], feed, job["inner"], kernels, preserve=False) | outputs


def _run_litert(
    job: Job, content: bytes, feed: Arrays, wanted: list[int], kernels: object, preserve: bool
) -> Arrays:
    from ai_edge_litert.interpreter import Interpreter

    is_new = id(content) not in _opened
    interpreter = _opened[id(content)] = _opened.get(id(content)) or Interpreter(
        model_content=content,
        num_threads=job["threads"],
        experimental_op_resolver_type=kernels,
        experimental_preserve_all_tensors=preserve,
    )
    if job["subgraph"]:
        runner = interpreter.get_signature_runner(job["signature"])
        runner(**{name: feed[d["index"]] for name, d in runner.get_input_details().items()})
    else:
        for details in interpreter.get_input_details():
            if tuple(details["shape"]) != (shape := feed[details["index"]].shape):
                interpreter.resize_tensor_input(details["index"], shape)
                is_new = True
        if is_new:
            interpreter.allocate_tensors()
        for index, values in feed.items():
            if values.size:
                interpreter.set_tensor(index, values)
        interpreter.invoke()
    arrays = {}
    for index in wanted:
        try:
            arrays[index] = np.array(interpreter.get_tensor(index, job["subgraph"]))
        except ValueError:  # an empty tensor has no memory, and a packed type has no dtype
            continue
    return arrays


def _micro(job: Job, feed: Arrays) -> Arrays:
    """Micro cannot both follow an offline plan and keep every tensor.

    So the outputs of such a model come from the file as it is, and the rest from a copy.
    """
    keeping = _run_micro(job, job["unplanned"] or job["content"], feed, preserve=True)
    arrays = {i: np.array(keeping.GetTensor(i, 0)["tensor_data"]) for i in job["tensors"]}
    if job["unplanned"]:
        planned = _run_micro(job, job["content"], feed, preserve=False)
        arrays |= {i: np.array(planned.get_output(at)) for at, i in enumerate(job["graph_outputs"])}
    return arrays


def _run_micro(job: Job, content: bytes, feed: Arrays, preserve: bool) -> Any:
    from tflite_micro import runtime

    modes = runtime.InterpreterConfig
    interpreter = _opened[id(content)] = _opened.get(id(content)) or runtime.Interpreter.from_bytes(
        content,
        arena_size=job["arena_size"],
        intrepreter_config=modes.kPreserveAllTensors if preserve else modes.kAllocationRecording,
    )
    for position, index in enumerate(job["inputs"]):
        interpreter.set_input(np.array(feed[index], order="C"), position)
    interpreter.invoke()
    return interpreter


class NativeRuntime(NamedTuple):
    package: str
    run: Callable[[Job, Arrays], Arrays]
    numerics: str  # the profile under which pytflite stands in for it
    has_signatures: bool = True  # if not, it runs only the first subgraph
    reads_offline_plan: bool = False  # so its job has a copy of the model without one
    keeps_only_outputs: bool = False  # so its job has a copy of the model with more of them


NATIVE_RUNTIMES = {
    "native-litert": NativeRuntime("ai_edge_litert", _litert, "litert"),
    "native-xnnpack": NativeRuntime("ai_edge_litert", _xnnpack, "xnnpack", keeps_only_outputs=True),
    "native-micro": NativeRuntime(
        "tflite_micro", _micro, "micro", has_signatures=False, reads_offline_plan=True
    ),
}


def main() -> None:
    # The wheels print from native code, which must not mix with the answers.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    warnings.simplefilter("ignore")
    job = pickle.load(sys.stdin.buffer)
    run = NATIVE_RUNTIMES[job["runtime"]].run
    while True:
        feed, carries_state = pickle.load(sys.stdin.buffer)
        if not carries_state:
            _opened.clear()
        answer: Arrays | str
        try:
            answer = run(job, feed)
        except Exception as error:  # noqa: BLE001  (whatever a wheel raises is the result)
            answer = f"{type(error).__name__}: {error}"
        pickle.dump(answer, answers)
        answers.flush()


if __name__ == "__main__":
    main()

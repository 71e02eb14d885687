"""A .tflite interpreter that you can see inside."""

from typing import TYPE_CHECKING

from pytflite.errors import (
    Error,
    LimitError,
    ModelError,
    OperatorError,
    UnsupportedError,
    UsageError,
)
from pytflite.host import import_late as _import_late
from pytflite.limits import Limits

if TYPE_CHECKING:
    from pytflite.commands.bench.bench import bench
    from pytflite.commands.check.check import check
    from pytflite.commands.compare.compare import compare
    from pytflite.commands.debug.explain import explain
    from pytflite.commands.debug.extract.extract import extract
    from pytflite.commands.debug.trace.manifest import load_trace
    from pytflite.commands.debug.trace.trace import trace
    from pytflite.commands.evaluate.evaluate import evaluate
    from pytflite.commands.export.export import export
    from pytflite.commands.info.info import info
    from pytflite.commands.memory.memory import memory
    from pytflite.commands.repair.repair import repair
    from pytflite.commands.run.run import run
    from pytflite.commands.shrink.shrink import shrink
    from pytflite.inputs.request import Inputs
    from pytflite.interpreter import Interpreter
    from pytflite.interpreter.custom import Kernel
    from pytflite.interpreter.views import Node

__version__ = "0.2.0"

__all__ = [
    "Error",
    "Inputs",
    "Interpreter",
    "Kernel",
    "LimitError",
    "Limits",
    "ModelError",
    "Node",
    "OperatorError",
    "UnsupportedError",
    "UsageError",
    "bench",
    "check",
    "compare",
    "evaluate",
    "explain",
    "export",
    "extract",
    "info",
    "load_trace",
    "memory",
    "repair",
    "run",
    "shrink",
    "trace",
]

# Imported on first use, so that a program pays only for what it uses, and the command line is
# ready for Ctrl-C before NumPy loads.
_LAZY = {
    "Inputs": "inputs.request",
    "Interpreter": "interpreter",
    "Kernel": "interpreter.custom",
    "Node": "interpreter.views",
    "bench": "commands.bench.bench",
    "check": "commands.check.check",
    "compare": "commands.compare.compare",
    "explain": "commands.debug.explain",
    "extract": "commands.debug.extract.extract",
    "evaluate": "commands.evaluate.evaluate",
    "export": "commands.export.export",
    "info": "commands.info.info",
    "load_trace": "commands.debug.trace.manifest",
    "memory": "commands.memory.memory",
    "repair": "commands.repair.repair",
    "run": "commands.run.run",
    "shrink": "commands.shrink.shrink",
    "trace": "commands.debug.trace.trace",
}

if not TYPE_CHECKING:  # or type checkers would accept any name

    def __getattr__(name: str) -> object:
        if name == "interpreter":
            return _import_late(f"{__name__}.{name}")
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(_import_late(f"{__name__}.{_LAZY[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *_LAZY})

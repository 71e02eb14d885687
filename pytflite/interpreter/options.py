"""From the keywords of a public function to its `RunOptions`."""

import importlib.util
from collections.abc import Callable
from functools import partial
from numbers import Integral

import pytflite.kernels  # noqa: F401  (registers the built-in operators)
from pytflite.errors import BadTypeError, BadValueError, import_extra
from pytflite.interpreter.custom import OpsSource, runtime_kernels
from pytflite.limits import Limits, current_limits
from pytflite.numerics.profile import profile_named
from pytflite.runtime.backend import Backend
from pytflite.runtime.options import RunOptions

BACKENDS = ("auto", "numpy", "jit")


def run_options(
    numerics: str | None = None,
    backend: str = "auto",
    threads: int | None = 1,
    signature: str | None = None,
    custom_ops: OpsSource | None = None,
    *,
    preserve_all: bool = False,
    arena_size: int | None = None,
    scratch_limit: int | None = None,
    limits: Limits | None = None,
) -> RunOptions:
    """Check each keyword, and turn names and files into what they stand for."""
    if not isinstance(limits, Limits | None):
        raise BadTypeError(f"limits takes a pytflite.Limits, not {type(limits).__name__}")
    return RunOptions(
        profile=profile_named(numerics),
        backend=_backend_named(backend),
        threads=_positive("num_threads", threads) or 1,
        signature=signature,
        custom_ops=runtime_kernels(custom_ops),
        preserve_all=preserve_all,
        arena_size=_positive("arena_size", arena_size),
        scratch_limit=_positive("scratch_limit", scratch_limit),
        limits=limits or current_limits(),
    )


def _backend_named(name: str) -> Callable[[int], Backend]:
    if name not in BACKENDS:
        raise BadValueError(f"backend must be one of {', '.join(BACKENDS)}, not {name!r}")
    if name == "numpy" or (name == "auto" and importlib.util.find_spec("llvmlite") is None):
        return Backend
    import_extra("llvmlite", "jit")
    from pytflite.jit.backend import JitBackend

    return partial(JitBackend, falls_back=name == "auto")


def _positive(name: str, value: int | None) -> int | None:
    if value is not None and not (isinstance(value, Integral) and value >= 1):
        raise BadValueError(f"{name} must be a whole number of at least 1, not {value!r}")
    return None if value is None else int(value)

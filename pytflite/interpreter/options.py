"""From the keywords of a public function to its `RunOptions`."""

from collections.abc import Callable
from functools import partial
from numbers import Integral

from pytflite.errors import BadTypeError, BadValueError, MissingExtraError
from pytflite.host import import_late
from pytflite.interpreter.custom import OpsSource, runtime_kernels
from pytflite.jit.availability import obstacle
from pytflite.limits import Limits, current_limits
from pytflite.numerics.profile import profile_named
from pytflite.runtime.backend import Backend
from pytflite.runtime.options import RunOptions, numpy_backend

BACKENDS = ("auto", "numpy", "jit")


def run_options(
    numerics: str | None = None,
    backend: str = "auto",
    threads: int | None = 1,
    signature: str | None = None,
    custom_ops: OpsSource | None = None,
    *,
    invokes: int | None = None,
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
        invokes=invokes,
        threads=_positive("num_threads", threads) or 1,
        signature=signature,
        custom_ops=runtime_kernels(custom_ops),
        preserve_all=preserve_all,
        arena_size=_positive("arena_size", arena_size),
        scratch_limit=_positive("scratch_limit", scratch_limit),
        limits=limits or current_limits(),
    )


def _backend_named(name: str) -> Callable[[RunOptions], Backend]:
    if name not in BACKENDS:
        raise BadValueError(f"backend must be one of {', '.join(BACKENDS)}, not {name!r}")
    return numpy_backend if name == "numpy" else partial(_jit_backend, is_auto=name == "auto")


def _jit_backend(options: RunOptions, is_auto: bool) -> Backend:
    """Chosen for each graph, as a cluster's workers may not have what their client has."""
    if (error := obstacle()) is None:
        backend: Backend = import_late("pytflite.jit.backend").JitBackend(options, is_auto)
        return backend
    if not is_auto:
        raise type(error)(*error.args)
    if not isinstance(error, MissingExtraError):
        import_late("logging").getLogger(__name__).info("running on NumPy: %s", error)
    return Backend()


def _positive(name: str, value: int | None) -> int | None:
    if value is not None and not (isinstance(value, Integral) and value >= 1):
        raise BadValueError(f"{name} must be a whole number of at least 1, not {value!r}")
    return None if value is None else int(value)

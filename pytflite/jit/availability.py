"""Whether this process can use the JIT. It imports nothing that may be missing."""

import functools
import sys
from importlib.util import find_spec

from pytflite.errors import Error, MissingExtraError, UnsupportedError, import_extra
from pytflite.host import fork_waits, import_late

LLVMLITE_SERIES = "0.50."  # as in the "jit" extra. Numba may have brought another.


@functools.cache
def obstacle() -> Error | None:
    """The error that says why nothing can be compiled here, if that is so."""
    if sys.maxsize < 2**32:
        return UnsupportedError("the jit back end needs a 64-bit Python")
    try:
        version = import_extra("llvmlite", "jit").__version__
        if not version.startswith(LLVMLITE_SERIES):
            return MissingExtraError(
                f"the jit back end needs llvmlite {LLVMLITE_SERIES}*, not {version}: "
                'install pytflite with its "jit" extra'
            )
        if not find_spec("platformdirs"):  # which is imported only if the cache needs it
            import_extra("platformdirs", "jit")
        with fork_waits():
            import_late("pytflite.jit.native.library").require_executable_memory()
    except (MissingExtraError, UnsupportedError) as error:
        return error.with_traceback(None)
    return None

"""Machine code into this process. LLVM is imported only on systems that `elf.py` does not know."""

from collections.abc import Iterable, Sequence
from types import ModuleType

from pytflite.errors import UnsupportedError, import_extra
from pytflite.host import import_late
from pytflite.jit.native import elf


class Library:
    """The `addresses` of some functions of object files. Dropping it unloads the code."""

    def __init__(self, object_files: Sequence[bytes], names: Iterable[str]) -> None:
        require_executable_memory()  # a process may give that up at any time
        self._memory: object
        self.addresses: list[int]
        if elf.IS_SUPPORTED:
            self._memory, symbols = elf.load(object_files)
            self.addresses = [symbols[name] for name in names]
        else:
            self._memory = engine = import_compiler().Engine(object_files, names)
            self.addresses = engine.addresses


def import_compiler() -> ModuleType:
    import_extra("llvmlite.binding", "jit")
    return import_late("pytflite.jit.native.compiler")


def require_executable_memory() -> None:
    """LLVM does not report that its code could not be made executable, and a call would crash."""
    try:
        if elf.IS_SUPPORTED:
            elf.executable(b"\0")
        else:
            import_extra("llvmlite.binding", "jit").check_jit_execution()
    except OSError as error:
        raise UnsupportedError(
            "the system does not let this process make memory executable, as the jit back end must"
        ) from error

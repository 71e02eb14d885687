"""LLVM IR to machine code, and machine code into this process."""

import functools
import threading
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import llvmlite
import llvmlite.binding as llvm
import numpy as np

from pytflite.errors import UnsupportedError
from pytflite.host import fork_waits, uninterrupted
from pytflite.jit.codegen.module import function_name, module_text
from pytflite.jit.codegen.routine import Routine
from pytflite.jit.codegen.target import Target
from pytflite.jit.native.cache import cached
from pytflite.jit.plan.program import Program

T = TypeVar("T")

_LLVM_LOCK = threading.Lock()  # LLVM's global context serves one thread at a time


@functools.cache
def _native_target() -> llvm.Target:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(llvm.get_process_triple())


def target_machine(target: Target) -> llvm.TargetMachine:
    features = ",".join(f"+{feature}" for feature in target.features)
    return _native_target().create_target_machine(
        features=features, opt=2, reloc="pic", codemodel="small", jit=True
    )


def _in_llvm(work: Callable[[], T]) -> T:
    """Do `work`, which calls llvmlite. Half done, it could leave a lock held or free twice."""

    def alone() -> T:
        with fork_waits(), _LLVM_LOCK:
            return work()

    return uninterrupted(alone)


def require_executable_memory() -> None:
    """LLVM does not report that its code could not be made executable, and a call would crash."""
    try:
        llvm.check_jit_execution()
    except OSError as error:
        raise UnsupportedError(
            "the system does not let this process make memory executable, as the jit back end must"
        ) from error


def compile_text(text: str, target: Target) -> bytes:
    """An object file. The IR is already vector code, so no optimiser runs over it."""

    def compile_() -> bytes:
        with (
            llvm.create_context() as context,
            llvm.parse_assembly(text, context) as module,
            target_machine(target) as machine,
        ):
            module.verify()
            return bytes(machine.emit_object(module))

    return _in_llvm(compile_)


class Library:
    """An object file's code, loaded into this process. Dropping it unloads the code."""

    def __init__(self, object_file: bytes, names: Iterable[str], target: Target) -> None:
        self.addresses = _in_llvm(lambda: self._load(object_file, names, target))

    def _load(self, object_file: bytes, names: Iterable[str], target: Target) -> list[int]:
        require_executable_memory()  # a process may give that up at any time
        # llvmlite's memory manager keeps constants within reach of the code.
        engine = llvm.create_mcjit_compiler(
            llvm.parse_assembly(""), target_machine(target), use_lmm=True
        )
        # Not at exit, when the host's own handlers and threads may still run the code.
        weakref.finalize(self, fork_waits()(engine.close)).atexit = False
        engine.add_object_file(llvm.ObjectFileRef.from_data(object_file))
        engine.finalize_object()
        return [engine.get_function_address(name) for name in names]


def compile_cached(key: Iterable[str], text: Callable[[], str], target: Target) -> bytes:
    """The object file of `text()`, which may depend only on `key`, the target and our source."""
    toolchain = llvmlite.__version__, llvm.llvm_version_info, np.__version__
    whole_key = repr(toolchain), llvm.get_process_triple(), repr(target), *key
    return cached(whole_key, lambda: compile_text(text(), target))


def load_routines(program: Program, routines: Sequence[Routine], target: Target) -> Library:
    """The code of a program. Its `routines` are looked at only if the cache does not have it."""
    object_file = compile_cached(program.routines, lambda: module_text(routines, target), target)
    return Library(object_file, map(function_name, range(len(program.routines))), target)

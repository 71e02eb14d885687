"""All that calls LLVM: IR to machine code, and the loading of that where we cannot."""

import ctypes
import functools
import threading
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import llvmlite.binding as llvm
from llvmlite.binding import ffi

from pytflite.host import fork_waits, map_on_threads, uninterrupted
from pytflite.jit.codegen.module import module_text
from pytflite.jit.codegen.routine import Routine
from pytflite.jit.codegen.target import Target

T = TypeVar("T")

_LLVM_LOCK = threading.Lock()  # LLVM's global context serves one thread at a time
_ROUTINES_IN_A_MODULE = 5  # a module costs about as much as a small routine does
_MOST_THREADS = 4  # writing the IR holds the GIL, and is a fifth of the work


@functools.cache
def _native_target() -> llvm.Target:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(llvm.get_process_triple())


def target_machine(features: Iterable[str]) -> llvm.TargetMachine:
    listed = ",".join(f"+{feature}" for feature in features)
    return _native_target().create_target_machine(
        features=listed, opt=2, reloc="pic", codemodel="small", jit=True
    )


def _in_llvm(work: Callable[[], T]) -> T:
    """Do `work`, which calls llvmlite. Half done, it could leave a lock held or free twice."""

    def alone() -> T:
        with fork_waits(), _LLVM_LOCK:
            _native_target()
            return work()

    return uninterrupted(alone)


def compile_routines(routines: Sequence[Routine], target: Target) -> list[bytes]:
    """Object files, which are made side by side."""

    def compile_from(first: int) -> bytes:
        some = routines[first : first + _ROUTINES_IN_A_MODULE]
        return _compile(module_text(some, target, first), target.features)

    firsts = range(0, len(routines), _ROUTINES_IN_A_MODULE)
    return _in_llvm(lambda: map_on_threads(compile_from, firsts, _MOST_THREADS))


def compile_text(text: str) -> bytes:
    """An object file for any processor of this architecture."""
    return _in_llvm(lambda: _compile(text, ()))


def _compile(text: str, features: Iterable[str]) -> bytes:
    """The IR is already vector code, so no optimiser runs over it."""
    with (
        llvm.create_context() as context,
        llvm.parse_assembly(text, context) as module,
        target_machine(features) as machine,
    ):
        module.verify()
        return _emit_object(machine, module)


def _emit_object(machine: llvm.TargetMachine, module: llvm.ModuleRef) -> bytes:
    """`machine.emit_object` without llvmlite's global lock, which a private context can spare."""
    with ffi.OutputString() as error:
        buffer = ffi.lib.LLVMPY_TargetMachineEmitToMemory._cfn(machine, module, 1, error)
        if not buffer:
            raise RuntimeError(str(error))
    start, size = ffi.lib.LLVMPY_GetBufferStart(buffer), ffi.lib.LLVMPY_GetBufferSize(buffer)
    object_file = ctypes.string_at(start, size)
    ffi.lib.LLVMPY_DisposeMemoryBuffer(buffer)
    return object_file


class Engine:
    """Object files that LLVM has loaded. Dropping it unloads them."""

    def __init__(self, object_files: Iterable[bytes], names: Iterable[str]) -> None:
        self.addresses = _in_llvm(lambda: self._load(object_files, names))

    def _load(self, object_files: Iterable[bytes], names: Iterable[str]) -> list[int]:
        # llvmlite's memory manager keeps constants within reach of the code.
        engine = llvm.create_mcjit_compiler(
            llvm.parse_assembly(""), target_machine(()), use_lmm=True
        )
        # Not at exit, when the host's own handlers and threads may still run the code.
        weakref.finalize(self, fork_waits()(engine.close)).atexit = False
        for object_file in object_files:
            engine.add_object_file(llvm.ObjectFileRef.from_data(object_file))
        engine.finalize_object()
        return [engine.get_function_address(name) for name in names]

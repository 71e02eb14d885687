"""LLVM IR to machine code, and machine code into this process."""

import functools
import threading
from collections.abc import Callable, Iterable, Sequence

import llvmlite
import llvmlite.binding as llvm
import numpy as np

from pytflite.jit.codegen.module import function_name, module_text
from pytflite.jit.codegen.routine import Routine
from pytflite.jit.codegen.target import Target
from pytflite.jit.native.cache import cached
from pytflite.jit.plan.program import Program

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


def compile_text(text: str, target: Target) -> bytes:
    """An object file. The IR is already vector code, so no optimiser runs over it."""
    with _LLVM_LOCK, llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        module.verify()
        return bytes(target_machine(target).emit_object(module))


class Library:
    """An object file's code, loaded into this process. Dropping it unloads the code."""

    def __init__(self, object_file: bytes, names: Iterable[str], target: Target) -> None:
        with _LLVM_LOCK:
            # llvmlite's memory manager keeps constants within reach of the code.
            self._engine = llvm.create_mcjit_compiler(
                llvm.parse_assembly(""), target_machine(target), use_lmm=True
            )
            self._engine.add_object_file(llvm.ObjectFileRef.from_data(object_file))
            self._engine.finalize_object()
        self.addresses: list[int] = [self._engine.get_function_address(name) for name in names]


def compile_cached(key: Iterable[str], text: Callable[[], str], target: Target) -> bytes:
    """The object file of `text()`, which may depend only on `key`, the target and our source."""
    toolchain = llvmlite.__version__, llvm.llvm_version_info, np.__version__
    whole_key = repr(toolchain), llvm.get_process_triple(), repr(target), *key
    return cached(whole_key, lambda: compile_text(text(), target))


def load_routines(program: Program, routines: Sequence[Routine], target: Target) -> Library:
    """The code of a program. Its `routines` are looked at only if the cache does not have it."""
    object_file = compile_cached(program.routines, lambda: module_text(routines, target), target)
    return Library(object_file, map(function_name, range(len(program.routines))), target)

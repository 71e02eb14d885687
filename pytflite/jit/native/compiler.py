"""Routines to machine code."""

import functools
import threading
from collections.abc import Callable, Mapping, Sequence

import llvmlite.binding as llvm

from pytflite.jit.codegen.ir import I64, Function, Index, Value
from pytflite.jit.codegen.routine import Routine
from pytflite.jit.native.cache import cached
from pytflite.jit.native.targets import Target

_LLVM_LOCK = threading.Lock()  # LLVM's global context serves one thread at a time


def module_text(routines: Sequence[Routine], target: Target) -> str:
    """Each routine becomes a function that runs its parts from `begin` up to `end`."""
    definitions, declarations = [], set()
    for number, routine in enumerate(routines):
        f = Function(target)
        begin, end = (Index.of(Value(f, name, I64, 1)) for name in ("%begin", "%end"))
        for part in f.loop(end, start=begin):
            assert isinstance(part, Index)
            routine.emit(f, part)
        header = f"define void @routine{number}(ptr %arguments, i64 %begin, i64 %end) #0 {{"
        definitions += [header, *f.lines, "ret void", "}"]
        declarations |= f.declarations
    # Without this, LLVM splits 512-bit vectors in two on some processors.
    attributes = f'attributes #0 = {{ nounwind "min-legal-vector-width"="{32 * target.lanes}" }}'
    return "\n".join([*sorted(declarations), *definitions, attributes])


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


class Library(dict[str, int]):
    """The addresses of functions, by key. Dropping it unloads the code.

    `names` gives each key's function in the IR, which must depend on the keys and target alone.
    """

    def __init__(self, names: Mapping[str, str], text: Callable[[], str], target: Target) -> None:
        key = llvm.get_process_triple(), target.name, *names
        object_file = cached(key, lambda: compile_text(text(), target))
        with _LLVM_LOCK:
            # llvmlite's memory manager keeps constants within reach of the code.
            self._engine = llvm.create_mcjit_compiler(
                llvm.parse_assembly(""), target_machine(target), use_lmm=True
            )
            self._engine.add_object_file(llvm.ObjectFileRef.from_data(object_file))
            self._engine.finalize_object()
        self.update({key: self._engine.get_function_address(name) for key, name in names.items()})

    @classmethod
    def of(cls, routines: Mapping[str, Routine], target: Target) -> "Library":
        names = {key: f"routine{number}" for number, key in enumerate(routines)}
        return cls(names, lambda: module_text(list(routines.values()), target), target)

"""Routines to the text of one LLVM module."""

from collections.abc import Sequence

from pytflite.jit.codegen.ir import I64, Function, Index, Value
from pytflite.jit.codegen.routine import Routine
from pytflite.jit.codegen.target import Target


def function_name(number: int) -> str:
    return f"routine{number}"


def module_text(routines: Sequence[Routine], target: Target, first: int = 0) -> str:
    """Each routine becomes a function that runs its parts from `begin` up to `end`.

    The functions are numbered from `first`.
    """
    definitions, declarations = [], set()
    for number, routine in enumerate(routines, first):
        f = Function(target.lanes, target.features)
        begin, end = (Index.of(Value(f, name, I64, 1)) for name in ("%begin", "%end"))
        for part in f.long_loop(end, start=begin):
            assert isinstance(part, Index)
            routine.emit(f, part)
        header = f"define void @{function_name(number)}(ptr %arguments, i64 %begin, i64 %end) #0 {{"
        definitions += [header, *f.lines, "ret void", "}"]
        declarations |= f.declarations
    # Without this, LLVM splits 512-bit vectors in two on some processors.
    attributes = f'attributes #0 = {{ nounwind "min-legal-vector-width"="{32 * target.lanes}" }}'
    return "\n".join([*sorted(declarations), *definitions, attributes])

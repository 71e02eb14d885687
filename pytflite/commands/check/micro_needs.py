"""What firmware must provide for a model: an arena, and a resolver with its operators."""

import string
from dataclasses import dataclass

from pytflite.commands.check.checked_model import Subject
from pytflite.errors import Error
from pytflite.format.records import Model
from pytflite.micro.operators import micro_has, resolver_method

_PLAIN = f"{string.ascii_letters}{string.digits}_-.:> ".encode()


@dataclass(frozen=True)
class MicroNeeds:
    head_bytes: int | None
    resolver: list[str]  # lines of C++


def micro_needs(subject: Subject) -> MicroNeeds:
    head = subject.micro_head  # if it is an error, the rule micro-arena reports it
    return MicroNeeds(
        None if isinstance(head, Error) else head.size, _resolver_lines(subject.model)
    )


def _resolver_lines(model: Model) -> list[str]:
    kinds = {(o.op, o.is_custom): o for subgraph in model.subgraphs for o in subgraph.operators}
    registered, missing = [], []
    for (op, is_custom), operator in sorted(kinds.items()):
        if micro_has(operator):
            registered.append(f"resolver.{resolver_method(op)}();")
        elif is_custom:
            registered.append(f'resolver.AddCustom("{_escaped(op)}", /* your registration */);')
        else:
            missing.append(f"// {op} has no kernel in TFLite Micro")
    declaration = f"tflite::MicroMutableOpResolver<{max(len(registered), 1)}> resolver;"
    return [declaration, *registered, *missing]


def _escaped(name: str) -> str:
    """For a C++ string. Unlike a hexadecimal escape, an octal one ends after three digits."""
    return "".join(chr(byte) if byte in _PLAIN else f"\\{byte:03o}" for byte in name.encode())

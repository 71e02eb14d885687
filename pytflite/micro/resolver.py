"""The C++ that registers a model's operators with a MicroMutableOpResolver."""

import string
from collections.abc import Mapping

from pytflite.format.records import Model
from pytflite.micro.operators import micro_has

_PLAIN = f"{string.ascii_letters}{string.digits}_-.:> ".encode()
_IRREGULAR_METHODS = {
    "BATCH_MATMUL": "BatchMatMul",
    "BasicClassifier": "BasicClassifier",
    "CUMSUM": "CumSum",
    "PADV2": "PadV2",
    "TFLM_DECODE": "Decode",
    "TFLite_Detection_PostProcess": "DetectionPostprocess",
    "UNIDIRECTIONAL_SEQUENCE_LSTM": "UnidirectionalSequenceLSTM",
    "ethos-u": "EthosU",
}


def resolver_method(op: str) -> str:
    """The method that registers an operator which Micro has."""
    if op.startswith("Signal"):
        return f"Add{op.removeprefix('Signal')}"
    return f"Add{_IRREGULAR_METHODS.get(op) or op.title().replace('_', '')}"


def custom_operators(model: Model) -> list[str]:
    """Those for which the firmware must bring its own kernel."""
    operators = (operator for subgraph in model.subgraphs for operator in subgraph.operators)
    return sorted({o.op for o in operators if o.is_custom and not micro_has(o)})


def resolver_lines(model: Model, registrations: Mapping[str, str] | None = None) -> list[str]:
    """A declaration, and then a call for each operator. `registrations` has C++ for custom ones."""
    kinds = {(o.op, o.is_custom): o for subgraph in model.subgraphs for o in subgraph.operators}
    registered, missing = [], []
    for (op, is_custom), operator in sorted(kinds.items()):
        if micro_has(operator):
            registered.append(f"resolver.{resolver_method(op)}();")
        elif is_custom:
            kernel = registrations[op] if registrations else "/* your registration */"
            registered.append(f"resolver.AddCustom({string_literal(op)}, {kernel});")
        else:
            missing.append(f"// {op} has no kernel in TFLite Micro")
    declaration = f"tflite::MicroMutableOpResolver<{max(len(registered), 1)}> resolver;"
    return [declaration, *registered, *missing]


def string_literal(text: str) -> str:
    """For C++. Unlike a hexadecimal escape, an octal one ends after three digits."""
    escaped = "".join(chr(byte) if byte in _PLAIN else f"\\{byte:03o}" for byte in text.encode())
    return f'"{escaped}"'

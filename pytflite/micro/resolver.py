"""The C++ that registers a model's operators with a MicroMutableOpResolver."""

import string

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


def resolver_lines(model: Model) -> list[str]:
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

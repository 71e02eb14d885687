"""What Tab offers after a command of the stepper."""

import glob
from pathlib import Path

from pytflite.commands.debug.stepper.session import Session


def completions(session: Session, command: str | None, typed: str, text: str) -> list[str]:
    """Readline breaks words at "/" and ":" too, so `text` may be only the end of the last word."""
    _, *arguments = words = typed.split(" ")
    typable = (c for c in _candidates(session, command, arguments) if c.isprintable())
    cut = len(words[-1]) - len(text)
    return sorted({c[cut:] for c in typable if c.startswith(words[-1]) and " " not in c})


def _candidates(session: Session, command: str | None, arguments: list[str]) -> list[str]:
    if command == "break":
        subgraphs = session.entry.graph.model.subgraphs
        outputs = [g.tensors[i].name for g in subgraphs for o in g.operators for i in o.outputs]
        return ["nan", *outputs, *(o.op for subgraph in subgraphs for o in subgraph.operators)]
    if command in ("set", "save") and len(arguments) > 1:
        found = glob.glob(f"{glob.escape(arguments[-1])}*")  # noqa: PTH207  (may be absolute)
        return [f"{path}/" if Path(path).is_dir() else path for path in found]
    if command in ("print", "raw", "stats", "histogram", "set", "save"):
        names = [tensor.name for tensor in session.subgraph_of]
        return ["in", "out", *names, *session.entry.inputs, *session.entry.outputs]
    return []

"""The commands of `pytflite debug`."""

import itertools
import os
import re
import sys
from collections.abc import Container, Iterable
from pathlib import Path
from typing import ClassVar

import numpy as np

from pytflite.arrays import Array
from pytflite.commands.debug.explain import explain
from pytflite.commands.debug.notation import parse_nodes, parse_subscript
from pytflite.commands.debug.stepper.breakpoints import Breakpoint, parse_breakpoint
from pytflite.commands.debug.stepper.completion import completions
from pytflite.commands.debug.stepper.session import Session
from pytflite.commands.debug.stepper.shell import Shell, deferred_interrupt
from pytflite.commands.debug.stepper.tables import (
    explanation_report,
    histogram_table,
    options_table,
)
from pytflite.commands.debug.trace.report import statistics_table
from pytflite.commands.debug.trace.trace import describe
from pytflite.errors import BadValueError
from pytflite.files import FilePath, write_whole
from pytflite.format.records import ABSENT
from pytflite.format.tensor_names import short_name
from pytflite.numerics.affine import real_units
from pytflite.render.report import Name, Table
from pytflite.render.terminal import say, show
from pytflite.render.text import array_lines, duration_text, place_text, shape_text
from pytflite.runtime.node import Node
from pytflite.runtime.tensor import Tensor
from pytflite.saved_arrays import write_npy, write_npz

_SUBSCRIPTED = re.compile(r"(.*?)\s*\[([^\[\]]*)\]")
_ABBREVIATED = ("break", "continue", "help", "list", "next", "print", "quit", "step")
_NODES_AROUND = 5
_MOST_VALUES = 1000


class Stepper(Shell):
    """Turns typed commands into calls on a `Session`, and prints what they find.

    `save` refuses to write over `protected_files`, and over any file that `set` has read.
    """

    intro = "Stopped before the first node. `help` lists the commands, and Tab completes."
    prompt = "(pytflite) "
    aliases: ClassVar = {name[0]: name for name in _ABBREVIATED}
    repeatable = ("step", "next", "continue")

    def __init__(self, session: Session, protected_files: Iterable[FilePath | None]) -> None:
        super().__init__()
        self.session = session
        self.protected_files = list(protected_files)
        self.home = session.entry.subgraph.index
        self.breakpoints: dict[int, Breakpoint] = {}
        self.breakpoint_numbers = itertools.count(1)

    # Moving.

    def do_step(self, arg: str) -> None:
        """step [N]
        Run the next node, or the next N.
        It goes inside IF and WHILE, which come after the nodes that they ran."""
        self._run(_count(arg) if arg else 1)

    def do_next(self, arg: str) -> None:
        """next [N]
        Step, but pass over IF and WHILE bodies.
        Breakpoints inside them still stop it."""
        self._run(_count(arg) if arg else 1, self.session.called_subgraphs())

    def do_continue(self, arg: str) -> None:
        """continue
        Run to a breakpoint, Ctrl-C or the end."""
        if arg:
            raise BadValueError("`continue` takes nothing: `break` says where to stop")
        self._run(sys.maxsize)

    def do_restart(self, arg: str) -> None:
        """restart
        Go back to before the first node.
        Breakpoints stay. The model's state is reset, and whatever `set` changed is undone."""
        self.session.restart()
        say("stopped before the first node")

    def do_break(self, arg: str) -> None:
        """break [WHERE]
        Add a breakpoint, or list them.
        WHERE is a node (3, or 1/3 in subgraph 1), an operator, part of an output's
        name, or nan for any NaN or Inf. The stop comes just after the node has run."""
        listed = self.breakpoints
        if arg:
            added = parse_breakpoint(arg, self.session)
            listed = {next(self.breakpoint_numbers): added}
            self.breakpoints |= listed
        for number, each in listed.items():
            say(f"breakpoint {number}: {each.description}")
        if not listed:
            say("there are no breakpoints")

    def do_delete(self, arg: str) -> None:
        """delete [N]
        Remove breakpoint N, or all of them."""
        if not arg:
            self.breakpoints.clear()
        elif not self.breakpoints.pop(_count(arg), None):
            raise BadValueError(f"there is no breakpoint {arg}")

    # Looking.

    def do_list(self, arg: str) -> None:
        """list [A:B]
        List the nearby nodes, or A up to B.
        1/A:B lists those of subgraph 1. An arrow marks the last node that ran."""
        node = self.session.node
        index, at = (node.subgraph_index, node.index) if node else (self.home, 0)
        span = slice(max(at - _NODES_AROUND, 0), max(at, _NODES_AROUND) + _NODES_AROUND + 1)
        if arg:
            named, span = parse_nodes(arg)
            index = self.home if named is None else named
        subgraph = self.session.subgraph(index)
        rows = [
            (
                "->" if node and (node.subgraph_index, node.index) == (index, position) else "",
                place_text(index, position, self.home),
                operator.op,
                self._places(index, operator.inputs),
                self._places(index, operator.outputs),
                Name(", ".join(short_name(subgraph.tensors[i].name) for i in operator.outputs)),
            )
            for position, operator in list(enumerate(subgraph.record.operators))[span]
        ]
        if not rows:
            raise BadValueError(
                f"subgraph {index} has the nodes 0:{len(subgraph.record.operators)}"
            )
        show([Table(("", ">node", "operator", "inputs", "outputs", "name"), rows)])

    def do_node(self, arg: str) -> None:
        """node
        Show the last node's tensors and options."""
        step = self.session.require_step()
        self._show_node(step._node, with_inputs=True)
        show([options_table(step.options), f"time: {duration_text(step.seconds)}"])

    def do_print(self, arg: str) -> None:
        """print [TENSOR][SLICE]
        Print a tensor's values, dequantised.
        TENSOR is an index (12, or 1/12 in subgraph 1), a name or a unique part of one,
        or one of the last node's in, in1, in2, ... and out, out1, ... It is out by
        default. SLICE is as in NumPy: print out[0, 2:4, ..., -1]"""
        show(array_lines(self._values(arg, is_real=True), _MOST_VALUES))

    def do_raw(self, arg: str) -> None:
        """raw [TENSOR][SLICE]
        Print a tensor's values as they are stored."""
        show(array_lines(self._values(arg, is_real=False), _MOST_VALUES))

    def do_stats(self, arg: str) -> None:
        """stats [TENSOR]
        Show a tensor's statistics and scale."""
        tensor = self.session.find(arg or "out")
        self._show_tensor(tensor)
        say(f"name: {tensor.name}")
        if q := tensor.quantization:
            axis = f" along axis {q.axis}" if q.scales.size > 1 else ""
            for title, values in ("scale", q.scales), ("zero point", q.zero_points):
                shown = np.array2string(values.squeeze(), threshold=4, edgeitems=2)
                say(f"{title}{axis}: {shown}")

    def do_histogram(self, arg: str) -> None:
        """histogram [TENSOR][SLICE]
        Draw how a tensor's values are spread."""
        values = self._values(arg, is_real=True)
        if values.dtype.kind not in "biufc" or not values.size:
            raise BadValueError("there are no numbers to count")
        show([histogram_table(values)])

    def do_explain(self, arg: str) -> None:
        """explain [ELEMENT]
        Work out one output under each profile.
        ELEMENT is a position in the last node's output, such as 0,3,3,7, or a flat
        index. By default it is the first on which the profiles differ."""
        element = None
        if arg:
            parts = parse_subscript(arg.removeprefix("[").removesuffix("]"))
            element = [part for part in parts if isinstance(part, int)]
            if len(element) != len(parts):
                raise BadValueError("`explain` takes one element, not a slice")
        step = self.session.require_step()
        explanation = explain(step, element[0] if element and len(element) == 1 else element)
        show(explanation_report(explanation))

    # Files.

    def do_set(self, arg: str) -> None:
        """set TENSOR FILE
        Replace a tensor's values, weights too.
        FILE is any input file with one array in it. Integers are stored as they
        are, and floats are quantised if the tensor is. Later nodes see the change."""
        name, path = _tensor_and_path(arg)
        tensor = self.session.find(name)
        self.session.write(tensor, path)
        self.protected_files.append(path)
        self._show_tensor(tensor)

    def do_save(self, arg: str) -> None:
        """save TENSOR|all FILE
        Save a .npy, or all so far as a .npz.
        Values are saved as they are stored. In a .npz they go by their tensors' names."""
        name, path = _tensor_and_path(arg)
        suffix = ".npz" if name == "all" else ".npy"
        with write_whole(path, suffix, inputs=self.protected_files, flag=f"`save {name}`") as file:
            if name == "all":
                write_npz(file, self.session.computed_by_name())
            else:
                write_npy(file, self.session.storable(self.session.find(name)))
        say(f"saved {path}")

    def completedefault(self, *typed: str | int) -> list[str]:
        text, line, end = str(typed[0]), str(typed[1]), int(typed[3])
        return completions(self.session, self.parseline(line)[0], line[:end], text)

    def _run(self, count: int, uncounted_subgraphs: Container[int] = ()) -> None:
        with deferred_interrupt() as interrupted:
            while count and not interrupted.is_set():
                if (node := self.session.advance()) is None:
                    say("the invoke is over")
                    self._show_tensors(self.session.entry.outputs.items())
                    return
                count -= node.subgraph_index not in uncounted_subgraphs
                for number, each in self.breakpoints.items():
                    if each.is_hit(node):
                        say(f"stopped at breakpoint {number}: {each.description}")
                        count = 0
        if interrupted.is_set():
            say(" interrupted")  # after the terminal's echo of ^C
        self._show_node(self.session.require_step()._node, with_inputs=False)

    def _show_node(self, node: Node, with_inputs: bool) -> None:
        say(f"node {place_text(node.subgraph_index, node.index, self.home)}: {node.op}", "bold")
        sides = {"in": node.inputs if with_inputs else [], "out": node.outputs}
        self._show_tensors(
            (f"{side}{position}", tensor)
            for side, tensors in sides.items()
            for position, tensor in enumerate(tensors)
            if tensor.index != ABSENT
        )

    def _show_tensor(self, tensor: Tensor) -> None:
        self._show_tensors([("constant" if tensor.is_constant else "value", tensor)])

    def _show_tensors(self, roles: Iterable[tuple[str, Tensor]]) -> None:
        session = self.session
        items = [(session.label(t), role, describe(t, session.read(t))) for role, t in roles]
        show([statistics_table(("tensor", "name"), items)])

    def _places(self, subgraph: int, indices: Iterable[int]) -> str:
        return " ".join("-" if i == ABSENT else place_text(subgraph, i, self.home) for i in indices)

    def _values(self, text: str, is_real: bool) -> Array:
        match = _SUBSCRIPTED.fullmatch(text)
        subscript = parse_subscript(match[2]) if match else ...
        tensor = self.session.find((match[1] if match else text) or "out")
        values = self.session.storable(tensor)
        values = real_units(tensor.record, values) if is_real else values
        try:
            return np.asarray(values[subscript], values.dtype)
        except (IndexError, ValueError) as error:
            raise BadValueError(f"the shape is {shape_text(values.shape)}: {error}") from error


def _count(text: str) -> int:
    if not re.fullmatch("[1-9][0-9]{0,17}", text):
        raise BadValueError(f"{text!r} is not a positive whole number")
    return int(text)


def _tensor_and_path(text: str) -> tuple[str, Path]:
    name, _, path = text.partition(" ")
    if not path or "\0" in path:
        raise BadValueError("give a tensor, then a file")
    return name, Path(os.path.expanduser(path.strip().strip("'\"")))  # noqa: PTH111  (never raises)

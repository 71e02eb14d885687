"""A command loop that outlasts mistakes and Ctrl-C. Subclasses add the `do_` methods."""

import cmd
import inspect
import signal
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import ClassVar

from pytflite.errors import BadValueError, Error
from pytflite.render.report import Table
from pytflite.render.terminal import complain, say, show


class Shell(cmd.Cmd):
    """A command's docstring is its help: its usage, a summary, and then any details."""

    aliases: ClassVar[Mapping[str, str]] = {}
    repeatable: ClassVar[tuple[str, ...]] = ()  # by an empty line
    has_failed = False

    def converse(self) -> None:
        while True:
            try:
                self.cmdloop()
                return
            except KeyboardInterrupt:
                self.intro = ""
                say()

    def run_script(self, lines: Iterable[bytes]) -> bool:
        """Echo and run each line. Returns whether all of them worked."""
        for stored in lines:
            line = stored.decode("utf-8-sig", "replace").strip()
            if line and not line.startswith("#"):
                say(self.prompt + line, "dim")
                if self.onecmd(line):
                    break
        return not self.has_failed

    def parseline(self, line: str) -> tuple[str | None, str | None, str]:
        name, argument, line = super().parseline(line)
        return name and self.aliases.get(name, name), argument, line

    def onecmd(self, line: str) -> bool:
        if line == "EOF":  # how `cmd` reports Ctrl-D
            say()
            return True
        try:
            return super().onecmd(line)
        except (Error, OSError) as error:
            self.has_failed = True
            complain(str(error))
            return False

    def emptyline(self) -> bool:
        return self.parseline(self.lastcmd)[0] in self.repeatable and self.onecmd(self.lastcmd)

    def default(self, line: str) -> None:
        raise BadValueError(f"there is no command {line.split()[0]!r}: `help` lists them")

    def do_help(self, arg: str) -> None:
        """help [COMMAND]
        List the commands, or describe one."""
        helps = {
            name: inspect.cleandoc(getattr(self, f"do_{name}").__doc__).splitlines()
            for name in self.completenames("")
        }
        if not arg:
            short = {name: alias for alias, name in self.aliases.items()}
            rows = [(short.get(name, ""), *lines[:2]) for name, lines in sorted(helps.items())]
            show([Table(("", "command", "what it does"), rows)])
        elif lines := helps.get(self.aliases.get(arg, arg)):
            show(lines)
        else:
            self.default(arg)

    def do_quit(self, arg: str) -> bool:
        """quit
        Leave, as Ctrl-D does."""
        return True


@contextmanager
def deferred_interrupt() -> Iterator[threading.Event]:
    """Within the block, Ctrl-C only sets the event, so that work can stop at a safe point."""
    interrupted = threading.Event()
    previous = signal.signal(signal.SIGINT, lambda *_: interrupted.set())
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, previous)

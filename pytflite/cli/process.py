"""The command line as a process: its signals, its standard streams and its exit status."""

import io
import os
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

import typer

from pytflite.errors import Error
from pytflite.render.terminal import complain, to_standard_error

FAILED = 2
# As a shell reports the signals SIGINT and SIGPIPE.
INTERRUPTED, PIPE_CLOSED = 130, 141


def open_standard_streams() -> None:
    """A closed one becomes the null device, or the next file to be opened would take its place."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            null = os.open(os.devnull, os.O_RDWR)  # the lowest free number, which is this one's
            os.set_inheritable(null, True)
            setattr(sys, name, os.fdopen(null, "w" if number else "r"))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


@contextmanager
def orderly_termination() -> Iterator[None]:
    """Ctrl-C, `kill` and a closed terminal unwind the stack, which removes draft files."""
    fatal = [
        ending
        for ending in signal.Signals
        if ending.name in ("SIGINT", "SIGTERM", "SIGHUP")
        and signal.getsignal(ending) == signal.SIG_DFL
        and threading.current_thread() is threading.main_thread()
    ]
    for ending in fatal:
        signal.signal(ending, signal.default_int_handler if ending == signal.SIGINT else _unwind)
    try:
        yield
    finally:
        for ending in fatal:
            signal.signal(ending, signal.SIG_DFL)


def _unwind(number: int, frame: object) -> NoReturn:
    sys.exit(128 + number)


def exit_after(ending: BaseException) -> NoReturn:
    """Exit as befits what ended the command. Only a finding or a difference has the status 1."""
    status = _status_after(ending)
    try:
        sys.stdout.flush()
    except OSError as error:
        _discard(sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            status = PIPE_CLOSED
        elif status != FAILED:
            complain(f"could not write standard output: {error.strerror}")
            status = FAILED
    try:
        sys.stderr.flush()
    except OSError:
        _discard(sys.stderr.fileno())
    sys.exit(status)


def _status_after(ending: BaseException) -> str | int | None:
    match ending:
        # Typer and rich exit with 1 after these.
        case SystemExit(code=1, __context__=BrokenPipeError()) | BrokenPipeError():
            return PIPE_CLOSED
        case SystemExit(code=1, __context__=typer.Abort()):
            return FAILED
        case SystemExit():
            return ending.code
        case KeyboardInterrupt():
            return INTERRUPTED
        case Error():
            complain(str(ending))
        case MemoryError():
            complain(f"out of memory. {ending}")
        case _ if hasattr(ending, "__notes__"):  # it names the node or the file that raised it
            complain("".join(traceback.format_exception(ending)).rstrip())
        case OSError():
            complain(str(ending))
        case _:  # a bug of ours
            to_standard_error("".join(traceback.format_exception(ending)).rstrip())
    return FAILED


def _discard(descriptor: int) -> None:
    """Python flushes again as it exits, and would change the status."""
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)

"""The command line: parsing, and nothing else. Each command's report is in commands/."""

import importlib
import io
import logging
import signal
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated

import typer

from pytflite import Error, __version__
from pytflite.cli import options
from pytflite.cli.groups import with_groups_spelt_out
from pytflite.render.terminal import Notes, fail

# Each is a module here, with a function called `command`.
COMMANDS = (
    "run",
    "info",
    "memory",
    "bench",
    "trace",
    "debug",
    "extract",
    "check",
    "compare",
    "eval",
)


def main(arguments: Sequence[str] | None = None) -> None:
    """Exit with 0, with 1 for a finding or a difference, or with 2 if the job could not be done."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    log = logging.getLogger("pytflite")
    notes, level = Notes(), log.level
    log.addHandler(notes)
    log.setLevel(logging.INFO)
    try:
        with _orderly_termination():
            _app(sys.argv[1:] if arguments is None else arguments)(arguments, prog_name="pytflite")
    except Error as error:
        fail(str(error))
    except MemoryError as error:
        fail(f"out of memory. {error}")
    except Exception as error:
        if hasattr(error, "__notes__"):  # it names the node or the file whose code raised it
            fail("".join(traceback.format_exception(error)).rstrip())
        if isinstance(error, OSError):
            fail(str(error))
        raise
    finally:
        log.removeHandler(notes)
        log.setLevel(level)


@contextmanager
def _orderly_termination() -> Iterator[None]:
    """`kill` and a closed terminal unwind the stack as Ctrl-C does, which removes draft files."""
    endings = [ending for ending in signal.Signals if ending.name in ("SIGTERM", "SIGHUP")]
    fatal = [ending for ending in endings if signal.getsignal(ending) == signal.SIG_DFL]
    for ending in fatal:
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        for ending in fatal:
            signal.signal(ending, signal.SIG_DFL)


def _app(arguments: Sequence[str]) -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    # Only the command that is asked for is imported. Nothing but --limit NAME=N goes before it.
    asked = next((word for word in arguments if word != "--limit" and "=" not in word), "")
    for name in [asked] if asked in COMMANDS else COMMANDS:
        module = importlib.import_module(f"{__name__}.{name}")
        app.command(name)(with_groups_spelt_out(module.command))
    return app


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"pytflite {__version__}")
        raise typer.Exit


def _root(
    context: typer.Context,
    limit: options.Limit = None,
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Run, debug and validate .tflite models without TensorFlow."""
    context.with_resource(options.parse_limits(limit))

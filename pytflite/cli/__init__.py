"""The command line: parsing, and nothing else. Each command's report is in commands/."""

import importlib
import logging
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from pytflite import __version__
from pytflite.cli import options
from pytflite.cli.groups import with_groups_spelt_out
from pytflite.cli.process import exit_after, open_standard_streams, orderly_termination
from pytflite.render.terminal import Notes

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
    "repair",
    "eval",
    "shrink",
    "export",
)


def main(arguments: Sequence[str] | None = None) -> None:
    """Exit with 0, with 1 for a finding or a difference, or with 2 if the job could not be done."""
    open_standard_streams()
    log = logging.getLogger("pytflite")
    notes, level = Notes(), log.level
    log.addHandler(notes)
    log.setLevel(logging.INFO)
    try:
        app = _app(sys.argv[1:] if arguments is None else arguments)
        with orderly_termination():
            app(arguments, prog_name="pytflite")
    except BaseException as ending:  # noqa: BLE001  (Typer always ends by raising)
        exit_after(ending)
    finally:
        log.removeHandler(notes)
        log.setLevel(level)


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

"""Everything that pytflite raises on purpose.

Each class also derives from the built-in type that the native runtimes raise for the same case, so
`except ValueError` in a program written for them keeps working.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

from pytflite.host import import_late


class Error(Exception):
    """The base of all pytflite errors."""


class ModelError(Error, ValueError):
    """The file is missing, damaged, inconsistent, or not a .tflite model."""


class UnsupportedError(Error, RuntimeError):
    """The model may be sound, but needs an operator, type or option that pytflite lacks."""


class OperatorError(Error, RuntimeError):
    """A node cannot be prepared or run with the shapes, options or values that it was given."""


class LimitError(Error, RuntimeError):
    """The job needs more than a stated limit allows."""


class UsageError(Error):
    """A wrong call."""


class BadValueError(UsageError, ValueError):
    """An argument has the right type and a wrong value."""


class WriteError(BadValueError, OSError):
    """A file cannot be written, or must not be."""


class BadTypeError(UsageError, TypeError):
    """An argument has the wrong type."""


class BadIndexError(UsageError, IndexError):
    """A position lies past the end."""


class BadStateError(UsageError, RuntimeError):
    """The call is not possible in the interpreter's present state."""


class MissingExtraError(UsageError, ImportError):
    """An optional dependency is not installed."""


@contextmanager
def labelling_errors(label: str) -> Iterator[None]:
    """Says which of a job's models or sides an error is about."""
    try:
        yield
    except Error as error:
        error.args = (f"{label}: {error}",)
        raise


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra provides it."""
    try:
        return import_late(module)
    except (ImportError, OSError) as error:  # the second is for a library that does not load
        raise MissingExtraError(
            f"this needs {module}, which could not be imported ({error}): "
            f'install pytflite with its "{extra}" extra'
        ) from error

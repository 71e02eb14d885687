"""Assertions for users' own test suites."""

from pytflite.commands.compare.compare import GivenInputs, compare
from pytflite.commands.compare.records import Comparison
from pytflite.commands.compare.report.text import text_report, verdict
from pytflite.commands.compare.sides.open_sides import SideSource
from pytflite.files import FilePath
from pytflite.interpreter.custom import OpsSource
from pytflite.render.terminal import plain_text

__all__ = ["assert_equivalent"]


def assert_equivalent(
    a: SideSource,
    b: SideSource,
    inputs: GivenInputs = None,
    *,
    samples: int | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    min_sqnr: float | None = None,
    allow_rearranged: bool = False,
    html: FilePath | None = None,
    numerics: str | None = None,
    backend: str = "auto",
    threads: int = 1,
    signature: str | None = None,
    custom_ops: OpsSource | None = None,
) -> Comparison:
    """Raise AssertionError, with the table of layers, unless `pytflite.compare` passes."""
    __tracebackhide__ = True  # pytest then shows the caller's line
    result = compare(
        a,
        b,
        inputs,
        samples=samples,
        atol=atol,
        rtol=rtol,
        min_sqnr=min_sqnr,
        allow_rearranged=allow_rearranged,
        html=html,
        numerics=numerics,
        backend=backend,
        threads=threads,
        signature=signature,
        custom_ops=custom_ops,
    )
    if not result.passed:
        # Test runners' summaries keep only the first line.
        raise AssertionError(plain_text([verdict(result)[0], "", *text_report(result)]))
    return result

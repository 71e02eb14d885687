"""Assertions and recordings for users' own test suites."""

from pytflite.commands.compare.compare import GivenInputs, Ignored, compare
from pytflite.commands.compare.records import Comparison
from pytflite.commands.compare.report.text import text_report
from pytflite.commands.compare.report.verdict import verdict
from pytflite.commands.compare.sides.open_sides import SideSource
from pytflite.commands.compare.sides.torch_module import record_module
from pytflite.files import FilePath
from pytflite.interpreter.custom import OpsSource
from pytflite.render.terminal import plain_text
from pytflite.runtime.entry import ModelSource

__all__ = ["assert_equivalent", "record_module"]


def assert_equivalent(
    a: SideSource,
    b: SideSource,
    inputs: GivenInputs = None,
    *,
    samples: int | None = None,
    stream: bool | None = None,
    front_end: ModelSource | None = None,
    hop: int | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    min_sqnr: float | None = None,
    allow_rearranged: bool = False,
    outputs_only: bool = False,
    ignore: Ignored = (),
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
        stream=stream,
        front_end=front_end,
        hop=hop,
        atol=atol,
        rtol=rtol,
        min_sqnr=min_sqnr,
        allow_rearranged=allow_rearranged,
        outputs_only=outputs_only,
        ignore=ignore,
        html=html,
        numerics=numerics,
        backend=backend,
        threads=threads,
        signature=signature,
        custom_ops=custom_ops,
    )
    if not result.passed:
        # Test runners' summaries keep only the first line.
        lines, first = list(text_report(result)), verdict(result)[0]
        raise AssertionError(plain_text(lines if lines[0] == first else [first, "", *lines]))
    return result

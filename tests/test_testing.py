import pytest

from pytflite import ModelError
from pytflite.testing import assert_equivalent
from tests.commands.compare.examples import FLOAT, IMAGES, INT8, scrambled


def test_a_pass_returns_the_comparison():
    assert assert_equivalent(FLOAT, INT8, IMAGES, min_sqnr=25, backend="numpy").samples == 4


def test_a_failure_says_where_and_then_shows_the_table(tmp_path):
    with pytest.raises(AssertionError) as failure:
        assert_equivalent(
            INT8, scrambled(INT8, 2), IMAGES, html=tmp_path / "r.html", backend="numpy"
        )
    first, *rest = str(failure.value).splitlines()
    assert first.startswith("First divergence: node 2 (CONV_2D): ")
    rows = [line.split() for line in rest]
    assert ["1", "DEPTHWISE_CONV_2D", "0", "0", "0", "inf", "inf", "1.0000"] in [
        r[:8] for r in rows
    ]
    assert [row[0] for row in rows if row[-1:] == ["!"]] == list("2345678")
    assert "node 2 (CONV_2D)" in (tmp_path / "r.html").read_text("utf-8")


def test_a_job_that_cannot_be_done_is_an_error_and_not_a_failure():
    with pytest.raises(ModelError):
        assert_equivalent(FLOAT, "absent.tflite", IMAGES)

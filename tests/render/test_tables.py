from xml.etree import ElementTree

import pytest
from rich.cells import cell_len

import pytflite
from pytflite.render.chart import Axis, Chart
from pytflite.render.columns import table_lines
from pytflite.render.notebook import notebook_html
from pytflite.render.page import page, table_html, table_section
from pytflite.render.report import Name, Table
from pytflite.render.terminal import plain_text, show
from pytflite.render.text import number_text, share_text

HOSTILE, SPELT_OUT = '</td><b a="&">[bold]\x1b[2J\ud800', r'</td><b a="&">[bold]\x1b[2J\ud800'


def lines(table, width=80):
    return [line.text for line in table_lines(table, width)]


def test_columns_align_and_a_faulty_row_is_marked():
    table = Table(
        ("name", ">count"), [("a", 1), ("longer", 1000), ("c",)], faults=[None, "x", None]
    )
    assert lines(table) == ["name    count", "a           1", "longer   1000  !", "c"]


def test_a_name_loses_its_middle_and_other_text_folds():
    assert lines(Table([""], [[Name("abcdefghijklmnop")]]), 9) == ["ab...mnop"]
    assert lines(Table(["", ""], [["x", "one two three"]]), 10) == ["x  one two", "   three"]


@pytest.mark.parametrize("width", [12, 13, 40])
def test_wide_characters_and_endless_names_fit(width):
    table = Table(("a", "b"), [(Name("層" * 100_000), "名前" * 30)])
    assert max(map(cell_len, lines(table, width))) <= width


def test_a_dense_table_drops_empty_columns_and_never_folds():
    table = Table(("a", "unused", ">b"), [("long text", "", 1)], is_dense=True)
    assert lines(table, 5) == ["a         b", "long text 1"]


def test_rows_that_are_left_out_are_counted_in_every_medium():
    table = Table(["n"], [[n] for n in range(1002)], most_rows=2)
    assert lines(table) == ["n", "0", "1", "and 1,000 more, which --json lists"]
    assert "and 1,000 more" in table_html(table)
    assert "and 2 more" in notebook_html(table)


def test_a_table_without_rows_is_not_shown():
    table = Table(["n"], [], "Title")
    assert plain_text([table]) == table_section(table) == ""


def test_text_stays_text_in_every_medium(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    table = Table([HOSTILE], [[HOSTILE]], HOSTILE, faults=[HOSTILE])
    show([table])
    assert capsys.readouterr().out == plain_text([table]) + "\n"
    assert plain_text([table]).count(SPELT_OUT) == 3
    root = ElementTree.fromstring(table_html(table, HOSTILE))
    assert list(root.itertext()) == [SPELT_OUT] * 3
    assert root.find("tbody/tr").get("title") == SPELT_OUT
    assert b"<b " not in page(HOSTILE, [table_section(table, HOSTILE)])
    chart = Chart(HOSTILE, 10, 10, Axis(0, 1, 0, 10), Axis(0, 1, 10, 0))
    chart.tick(0, HOSTILE)
    chart.add("rect", HOSTILE)
    assert list(ElementTree.fromstring(chart.file()).itertext()) == [SPELT_OUT] * 2


def test_a_share_never_rounds_to_none_or_all():
    shares = 0, 0.0004, 0.004, 0.5, 0.996, 0.9996, 1
    assert [share_text(s) for s in shares] == ["0%", "<1%", "<1%", "50%", ">99%", ">99%", "100%"]
    finer = ["0%", "<0.1%", "0.4%", "50.0%", "99.6%", ">99%", "100%"]
    assert [share_text(s, decimals=1) for s in shares] == finer


def test_numbers_have_an_exponent_only_where_it_is_shorter():
    values = 0.012345, -1234.4, 2_500_000, 2.5e7, None
    assert [number_text(v, "-") for v in values] == ["0.0123", "-1234", "2500000", "2.5e+07", "-"]


def test_a_model_shows_its_nodes_in_a_notebook(models):
    path = models / "digits_int8.tflite"
    for shown in pytflite.Interpreter(path), pytflite.info(path):
        assert "<caption>Subgraph 0</caption>" in shown._repr_html_()
        assert ">DEPTHWISE_CONV_2D</td>" in shown._repr_html_()

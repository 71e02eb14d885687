import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.commands.repair.planted import rescaled
from tests.support.manual import blocks

pytestmark = pytest.mark.usefixtures("beside_models")

FLOAT, DAMAGED = "models/damaged/digits_float32.tflite", "models/damaged/digits_int8.tflite"
SOUND = "models/digits_float32.tflite", "models/digits_int8.tflite"
FIGURE = re.compile(r"\d+\.\d+")
REST = "models/digits_test.npz", "--samples", 24, "-o", "out.tflite"


def test_the_json_follows_its_schema_and_the_chart_has_two_bars_for_each_layer(cli):
    result = cli.json("repair", FLOAT, DAMAGED, *REST, "--chart", "chart.svg")
    assert (result["output"], result["passed"]) == ("out.tflite", True)
    tips = [tip.text for tip in ElementTree.parse("chart.svg").iterfind(".//{*}rect/{*}title")]
    assert len(tips) == 18 and tips[1].startswith("node 1 DEPTHWISE_CONV_2D, before")


def test_a_missed_aim_exits_with_1_and_still_writes_what_helped(cli):
    outcome = cli("repair", FLOAT, DAMAGED, *REST, "--min-sqnr", 90, "--no-float")
    assert outcome.status == 1 and "misses the aim of 90 dB" in outcome.out
    assert Path("out.tflite").exists()


def test_if_nothing_helps_an_earlier_file_stays(cli):
    Path("out.tflite").write_bytes(b"earlier")
    outcome = cli("repair", *SOUND, *REST)
    assert outcome.status == 0 and outcome.out.startswith("Nothing helps")
    assert Path("out.tflite").read_bytes() == b"earlier"


def test_the_report_leads_with_a_new_scale(cli):
    Path("dark.tflite").write_bytes(rescaled(Path(SOUND[1]).read_bytes(), 0.25, {0}))
    arguments = "repair", SOUND[0], "dark.tflite", *REST
    assert cli(*arguments).out.startswith("The input 'image' now has the scale 0.003921569 and")
    assert cli.json(*arguments)["signatures"][0]["rescaled"][0]["role"] == "input"


def test_a_folder_of_images_is_samples(cli):
    result = cli.json("repair", FLOAT, DAMAGED, "models/samples", "-o", "out.tflite")
    assert result["signatures"][0]["held_out_samples"] == 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", DAMAGED], "one of the inputs"),
        (["-o", "out.bin"], "writes a .tflite file"),
        (["-o", "out.tflite", "--target", "gpu"], "the target must be one of"),
        (["-o", "out.tflite", "--samples", 2], "at least 8"),
        (["-o", "out.tflite", "--min-sqnr", "nan"], "must be finite"),
    ],
)
def test_mistakes_get_one_message(cli, arguments, message):
    assert message in cli.refusal("repair", FLOAT, DAMAGED, "models/digits_test.npz", *arguments)


def test_the_manual_shows_what_its_examples_print(cli, capsys):
    command = blocks("docs/repairing.md", "sh")[0].split()[1:]
    # The last digits follow the machine's floats.
    shown, printed = blocks("docs/repairing.md", "text")[0], cli(*command).out
    assert FIGURE.sub("", printed).split() == FIGURE.sub("", shown).split()
    figures = [list(map(float, FIGURE.findall(text))) for text in (printed, shown)]
    assert figures[0] == pytest.approx(figures[1], abs=1)
    exec(blocks("docs/repairing.md", "python")[0], {})
    assert capsys.readouterr().out.split() == ["equalization", "[1,", "2]"]

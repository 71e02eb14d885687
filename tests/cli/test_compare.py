import json
import re
import shlex
import shutil
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest

from pytflite.format.reader import load_model
from tests.commands.compare.examples import FLOAT, INT8, KERAS, edited, scrambled, unary
from tests.support.build import Net, out, rand
from tests.support.manual import blocks, page_text
from tests.support.wheels import has_wheel, needs_wheel

PAGE = "docs/validating.md"
HOSTILE = '</td><script>alert(1)</script>"[bold]\x1b[31m'
QUICK = ("--backend", "numpy", "--samples", 4)


@pytest.fixture
def broken(tmp_path):
    """Node 2 has scrambled weights and a hostile name."""
    tensor = load_model(INT8).subgraphs[0].tensors[14]
    path = tmp_path / "mod èle@v=1.tflite"
    path.write_bytes(edited(scrambled(INT8, 2), {14: replace(tensor, name=HOSTILE)}))
    return path


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes |= dict(attrs).keys()

    def handle_data(self, data):
        self.text += data


def test_json_of_a_pass_and_of_a_divergence(cli, broken):
    assert cli.json("compare", INT8, INT8, "--random", *QUICK)["first_divergence"] is None
    document = cli.json("compare", FLOAT, f"{broken}@micro", f"image={KERAS}", *QUICK, status=1)
    first = document["first_divergence"]
    assert (first["node"], first["op"], first["name"]) == (2, "CONV_2D", HOSTILE)
    assert document["worst"][0] == first


def test_json_is_strict_about_infinities_and_lists_the_unpaired(cli, tmp_path):
    np.savez(tmp_path / "y.npz", scores=np.full((1, 10), np.nan))
    document = cli.json("compare", tmp_path / "y.npz", FLOAT, "--random", status=1)
    assert document["layers"][0]["error"]["sqnr"] == "-Infinity"
    assert len(document["unpaired"]) == 8


@needs_wheel("micro")
def test_a_wheels_refusal_is_a_finding(cli, tmp_path):
    (model := tmp_path / "m.tflite").write_bytes(unary("SIGN"))
    arguments = model, f"{model}@native-micro", "--random", "--html", tmp_path / "r.html"
    assert cli.json("compare", *arguments, status=1)["failure"]["side"] == "reference"
    assert "native-micro refused the model" in Page(tmp_path / "r.html").text


def test_text_fits_80_columns_and_keeps_names_plain(cli, broken):
    outcome = cli("compare", FLOAT, broken, KERAS, *QUICK)
    assert outcome.status == 1
    assert "First divergence: node 2 (CONV_2D): on its own, the SQNR is" in outcome.out
    assert "\x1b" not in outcome.out
    assert "[bold]\\x1b[31m" in outcome.out
    assert max(map(len, outcome.out.split("\n\n")[1].splitlines())) <= 80


def test_the_page_stands_alone_and_keeps_names_plain(cli, broken, tmp_path):
    assert cli("compare", FLOAT, broken, KERAS, *QUICK, "--html", tmp_path / "r.html").status == 1
    page = Page(tmp_path / "r.html")
    assert not {"script", "link", "img"} & set(page.tags)
    assert not {"src", "href"} & page.attributes
    assert page.tags.count("svg") == 1 + 3 * 2
    assert '</td><script>alert(1)</script>"[bold]\\x1b[31m' in page.text


def test_node_data_is_keyed_by_tensor_name_or_else_by_node(cli, tmp_path):
    tensor = load_model(INT8).subgraphs[0].tensors[14]
    model, data = tmp_path / "m.tflite", tmp_path / "nodes.json"
    model.write_bytes(edited(scrambled(INT8, 2), {14: replace(tensor, name="")}))
    cli("compare", INT8, model, KERAS, *QUICK, "--model-explorer", data)
    document = json.loads(data.read_text(), parse_constant=pytest.fail)
    values = {key: result["value"] for key, result in document["results"].items()}
    assert values.pop("2") < 5
    assert values["digits/residual/Add"] == 120
    assert (len(values), set(values.values())) == (8, {120})
    tops = [threshold["value"] for threshold in document["thresholds"]]
    assert (tops, tops[-1]) == (sorted(tops), 120)


def test_no_input_is_overwritten_and_a_refusal_leaves_no_file(cli, models, tmp_path):
    model = shutil.copy(INT8, tmp_path / "m.tflite")
    (folder := tmp_path / "images").mkdir()
    image = shutil.copy(models / "samples/one.png", folder)
    for flag, target in (("--html", model), ("--model-explorer", image)):
        message = cli.refusal("compare", FLOAT, f"{model}@micro", folder, flag, target)
        assert "is one of the inputs" in message
    report = tmp_path / "r.html"
    assert "nothing is given" in cli.refusal("compare", FLOAT, model, "--html", report)
    both = "--html", report, "--model-explorer", report
    assert "the same file" in cli.refusal("compare", FLOAT, model, folder, *both)
    assert "from 1 to" in cli.refusal("compare", FLOAT, model, "--random", "--samples", 10**9)
    assert model.read_bytes() == INT8.read_bytes()
    assert {path.name for path in tmp_path.iterdir()} == {"m.tflite", "images"}


def test_custom_operators(cli, save, tmp_path):
    net = Net()
    model = save(net.model(net.op("Flip", [rand("float32", (1, 6))], out("float32"))))
    (tmp_path / "neg.tflite").write_bytes(unary("NEG"))
    (tmp_path / "ops.py").write_text('CUSTOM_OPS = {"Flip": lambda x: -x}')
    arguments = "compare", tmp_path / "neg.tflite", model, "--random"
    assert "model.tflite@default: " in cli.refusal(*arguments)
    assert cli(*arguments, "--ops", tmp_path / "ops.py").status == 0


def test_the_manuals_commands_print_what_it_shows(cli, beside_models):
    sessions = re.findall(r"```sh\n(.*?)```\s*(?:```text\n(.*?)```)?", page_text(PAGE), re.DOTALL)
    assert len(sessions) >= 4
    for commands, shown in sessions:
        printed = []
        for line in commands.splitlines():
            if "native-micro" not in line or has_wheel("micro"):
                outcome = cli(
                    *shlex.split(line)[1:], *["--backend", "numpy"] * (" check " not in line)
                )
                assert outcome.status == ("First divergence" in shown), outcome.out + outcome.err
                printed += outcome.out.splitlines()
        assert set(shown.splitlines()) <= set(printed)
    for code in blocks(PAGE, "python"):
        exec(code, {})

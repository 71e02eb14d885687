"""The manual's links, names and examples. Pages that show output have tests beside their topic."""

import importlib
import re
import shlex

import numpy as np
import pytest

from tests.support.manual import ROOT, blocks, opening_example, page_text, python
from tests.support.wheels import needs_wheel

DOCS = sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))
PAGES = ["README.md", "models/README.md", *DOCS]
COMMANDS = {
    line
    for page in PAGES
    for line in "".join(blocks(page, "sh")).splitlines()
    if line.startswith("pytflite ") and " models/" in line and page != "docs/validating.md"
} | {opening_example("docs/validating.md")[1].strip()}  # test_compare.py runs its other ones

pytestmark = pytest.mark.usefixtures("beside_models")


def run_examples(page):
    names = {}
    for code in blocks(page, "python"):
        exec(code, names)
    return names


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page_text(page)):
        path = (ROOT / page).parent / name if name else ROOT / page
        assert path.exists()
        assert not anchor or anchor in anchors(path)


def test_the_readme_lists_every_page():
    assert [page for page in DOCS if f"]({page}) |" not in page_text("README.md")] == []


def test_the_api_page_lists_the_public_names():
    table = page_text("docs/api.md").partition("## Public names")[2].partition("##")[0]
    listed, names = {}, set()
    for module, cell in re.findall(r"^\| (?:`([\w.]+)` )?\| (`.*?) \|", table, re.MULTILINE):
        names = listed.setdefault(module, set()) if module else names
        names.update(re.findall(r"`(\w+)`", cell))
    assert "pytflite" in listed
    assert listed == {module: set(importlib.import_module(module).__all__) for module in listed}


def test_the_readmes_first_command_says_seven():
    _, *arguments = shlex.split(blocks("README.md", "sh")[0].partition("&&")[2])
    assert python(*arguments).splitlines()[2].split()[-1] == "seven"


def test_ci_runs_the_readmes_second_command():
    assert blocks("README.md", "sh")[1].replace(" && ", "\n") in page_text(".ci/run")


@pytest.mark.parametrize("line", sorted(COMMANDS))
def test_the_commands_on_the_demo_models_work(cli, line):
    outcome = cli(*shlex.split(line)[1:])
    assert outcome.status == 0, outcome.err


@pytest.mark.parametrize("page", sorted(set(PAGES) - {"README.md"}))
def test_a_page_opens_with_an_example_that_runs(page):
    language, code = opening_example(page)
    if language == "python":
        exec(code, {})
    else:  # the test above runs these, so they need not run twice
        assert set(code.splitlines()) <= COMMANDS


def test_the_python_examples_classify(capsys):
    run_examples("README.md")
    run_examples("docs/inputs.md")
    first = np.load("models/digits_test.npz")["labels"][0]
    assert capsys.readouterr().out.split() == [str(first), "two"]


def test_the_api_pages_examples_give_probabilities():
    assert run_examples("docs/api.md")["scores"].sum() == pytest.approx(1)


def test_the_limits_pages_example_runs_within_its_limits():
    assert run_examples("docs/limits.md")["limits"].memory == 64 * 2**20


def test_the_evaluating_pages_example_prints_two_accuracies(capsys):
    run_examples("docs/evaluating.md")
    top1, top2 = map(float, capsys.readouterr().out.split())
    assert 0.9 < top1 <= top2 <= 1


@needs_wheel("litert")
def test_the_migrating_pages_example_opens_the_model():
    assert run_examples("docs/migrating.md")["reference"].get_input_details()
